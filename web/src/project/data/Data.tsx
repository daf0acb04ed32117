// The Data tab: whose data, how much of it, and the four ways to look at it.
import { Globe } from "lucide-react";
import { Fragment, useEffect, useRef } from "react";
import { useRunningTask } from "../../api/queries";
import type { ProjectDetails } from "../../api/types";
import { size } from "../../format";
import { Switch, Tabs } from "../../ui/Choices";
import { Output } from "../../ui/Progress";
import { Notice } from "../../ui/States";
import { endOf, FixButton } from "../preview/ErrorTray";
import { usePreviewStatus } from "../preview/usePreview";
import { useApp } from "../published/queries";
import { useRights } from "../role";
import { DataFiles } from "./DataFiles";
import { DataNotices } from "./DataNotices";
import { dataLink, refreshData, useDataStatus, type Whose } from "./queries";
import { Snapshots } from "./Snapshots";
import { Sql } from "./Sql";
import { Tables } from "./Tables";

const VIEWS = Object.entries({ tables: "Tables", sql: "SQL", files: "Files", snapshots: "Snapshots" });

function Usage(whose: Whose) {
  const status = useDataStatus(whose).data;
  if (!status) return null;
  const share = Math.min(1, status.bytes / status.cap_bytes);
  return (
    <div title="Space that the files and the database use" className="shrink-0 text-[11px] text-faint tabular-nums">
      {size(status.bytes)} of {size(status.cap_bytes)}
      <div className="mt-0.5 h-1 overflow-hidden rounded-full bg-ink/10">
        <div
          style={{ width: `${share * 100}%` }}
          className={`h-full min-w-0.5 ${status.full ? "bg-bad" : share > 0.8 ? "bg-warn" : "bg-good"}`}
        />
      </div>
    </div>
  );
}

function FailedMigration({ project }: { project: string }) {
  const preview = usePreviewStatus(project).data;
  if (preview?.cause !== "migration") return null;
  const { failure } = preview;
  const fix = <FixButton project={project} prompt="The app's migrations fail. Fix them." errors={[endOf(failure)]} />;
  return (
    <div className="flex shrink-0 flex-col gap-1.5 border-t p-1.5">
      <Notice tone="bad" action={fix}>
        A change to the database failed, so the preview has stopped. The data is as it was before.
      </Notice>
      <Output text={failure} />
    </div>
  );
}

/** A start of the preview runs its migrations, and a task may have added some. */
function useNewTables(project: string) {
  const moment = `${usePreviewStatus(project).data?.state} ${useRunningTask(project)?.id}`;
  const seen = useRef(moment);
  useEffect(() => {
    if (seen.current !== moment) void refreshData({ project, published: false });
    seen.current = moment;
  }, [project, moment]);
}

/** `item` is `[published/]VIEW[/WHAT IT SHOWS]`. */
export function Data({ project, item }: { project: ProjectDetails; item: string }) {
  const [, prefix, named, shown = ""] = /^(published(?:\/|$))?([^/]*)(?:\/(.*))?$/s.exec(item) ?? [];
  const { isOwner } = useRights(project.id);
  const whose = { project: project.id, published: isOwner && prefix !== undefined };
  const view = VIEWS.find(([name]) => name === named)?.[0] ?? "tables";
  useNewTables(project.id);
  const wasPublished = useApp(project.id).data?.was_published;
  const hasTwo = isOwner && (wasPublished || whose.published);
  const views = VIEWS.map(([name, label]) => ({ label, href: dataLink(whose, name), isCurrent: name === view }));
  const sides = [false, true].map((published) => ({
    label: published ? "Published data" : "Preview data",
    href: dataLink({ ...whose, published }, view),
    isCurrent: published === whose.published,
  }));
  return (
    <Fragment key={String(whose.published)}>
      <div className="@container shrink-0 border-b">
        <div className="flex flex-wrap items-center gap-x-4 px-4">
          <div className="flex-1">
            <Tabs label="Data" pages={views} />
          </div>
          <Usage {...whose} />
          {hasTwo && (
            <div className="@max-xl:order-first @max-xl:w-full @max-xl:pt-2">
              <Switch label="Whose data" pages={sides} />
            </div>
          )}
        </div>
      </div>
      {whose.published && (
        <p className="flex shrink-0 items-center gap-2 border-b border-warn/25 bg-warn/10 px-4 py-1.5 text-xs font-medium text-warn">
          <Globe className="size-3.5" /> This is the published app's real data. Its users see your changes at once.
        </p>
      )}
      <div className="flex min-h-0 flex-1 flex-col">
        {view === "tables" && <Tables whose={whose} chosen={shown} />}
        {view === "sql" && <Sql whose={whose} />}
        {view === "files" && <DataFiles whose={whose} folder={shown} />}
        {view === "snapshots" && <Snapshots whose={whose} projectName={project.name} />}
      </div>
      {/* They come unasked, and down here they push no row from under the pointer. */}
      <DataNotices {...whose} />
      {!whose.published && <FailedMigration project={project.id} />}
    </Fragment>
  );
}

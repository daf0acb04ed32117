// A published app's releases, what each changed, and the way back to one.
import { useMutation } from "@tanstack/react-query";
import { CircleDashed, Package, Trash2, Undo2 } from "lucide-react";
import { useState, type ReactNode } from "react";
import { api, AS_EVENTS, at, resultOf } from "../../api/client";
import type { App, Published, Release } from "../../api/types";
import { plain, count, dateAndTime, relative } from "../../format";
import { links } from "../../route";
import { Badge, Time } from "../../ui/Bits";
import { Button, IconButton } from "../../ui/Button";
import { Check } from "../../ui/Choices";
import { confirm } from "../../ui/Confirm";
import { FormDialog } from "../../ui/Dialog";
import { Steps, useProgress } from "../../ui/Progress";
import { DetailBar, Split } from "../../ui/Split";
import { Loaded, Notice } from "../../ui/States";
import { toast } from "../../ui/Toasts";
import { SAVED_FIRST } from "../data/useRestoreData";
import { DiffView } from "../history/DiffView";
import { openPublishDialog } from "./PublishButton";
import { isPublished, refreshApp, useReleaseDiff, useReleases } from "./queries";

/** In place of a release's id: the edits that are not yet published. */
const CHANGES = "changes";

function RollbackDialog({
  project,
  release,
  verb,
  onClose,
}: {
  project: string;
  release: Release;
  verb: string;
  onClose: () => void;
}) {
  const [progress, [with_data, setWithData]] = [useProgress(), useState(false)];
  const { id, number, data_as_of } = release;
  const rollBack = async () => {
    progress.reset();
    const call = api.POST("/projects/{project}/rollback", {
      ...at({ project }),
      body: { release: id, with_data },
      ...AS_EVENTS,
    });
    const { notices } = await resultOf<Published>(call, progress.report).finally(() => refreshApp(project));
    toast([`Release ${number} is live.`, ...notices.map(plain)].join("\n"));
  };
  return (
    <FormDialog
      title={`${verb} to release ${number}?`}
      description="The published app runs that release's code again. Your project and its preview stay as they are."
      verb={with_data ? `${verb} with the data` : verb}
      isDestructive={with_data}
      whileBusy={<Steps steps={progress.steps} />}
      onSubmit={rollBack}
      onClose={onClose}
    >
      {data_as_of && (
        <Check
          name="data"
          label="Take the data back too"
          hint="For when a later release has damaged the data, or has changed its tables."
          checked={with_data}
          onChange={(event) => setWithData(event.target.checked)}
        />
      )}
      {with_data ? (
        <Notice tone="warn">
          All that people have added, changed or uploaded since {dateAndTime(data_as_of)} ({relative(data_as_of)}) is
          discarded. {SAVED_FIRST}
        </Notice>
      ) : (
        <Notice tone="info">The app's data stays as it is. Nothing is discarded.</Notice>
      )}
    </FormDialog>
  );
}

function Detail(props: { project: string; title: string; to?: string; lead: string; action: ReactNode }) {
  const diff = useReleaseDiff(props.project, props.to);
  return (
    <>
      <DetailBar back={links.project(props.project, "published", "releases")}>
        <h3 className="flex-1 truncate font-medium">{props.title}</h3>
        {props.action}
      </DetailBar>
      <div className="flex-1 overflow-y-auto">
        <div className="flex flex-col gap-3.5 p-4">
          <Loaded query={diff}>
            {(loaded) => (
              <>
                <p className="text-soft">
                  {props.lead} {loaded.changes.length > 0 ? count(loaded.changes.length, "file") : "No file"} changed.
                </p>
                <DiffView {...loaded} />
              </>
            )}
          </Loaded>
        </div>
      </div>
    </>
  );
}

function ReleaseDetail({ project, release, live }: { project: string; release: Release; live?: Release }) {
  const [isAsking, setAsking] = useState(false);
  const verb = release.number > (live?.number ?? Infinity) ? "Go forward" : "Roll back";
  const remove = useMutation({
    mutationFn: async () => {
      const description =
        "That frees its space, and you can no longer roll back to it. The app and its data stay as they are.";
      if (!(await confirm({ title: `Delete release ${release.number}?`, description, verb: "Delete" }))) return;
      await api.DELETE("/projects/{project}/releases/{release}", at({ project, release: release.id }));
      await refreshApp(project);
    },
  });
  const action = release.live ? (
    <Badge tone="good">Live</Badge>
  ) : (
    <>
      <IconButton label="Delete this release" icon={Trash2} isBusy={remove.isPending} onClick={() => remove.mutate()} />
      {live && (
        <Button isSmall icon={Undo2} onClick={() => setAsking(true)}>
          {verb} to this…
        </Button>
      )}
    </>
  );
  const lead = `Published by ${release.author} on ${dateAndTime(release.created_at)}.`;
  return (
    <>
      <Detail project={project} title={`Release ${release.number}`} to={release.id} lead={lead} action={action} />
      {isAsking && <RollbackDialog project={project} release={release} verb={verb} onClose={() => setAsking(false)} />}
    </>
  );
}

export function Releases({ project, app, item }: { project: string; app: App; item: string }) {
  const releases = useReleases(project, app.release);
  const live = releases.data?.find((release) => release.live);
  const hasChanges = isPublished(app) && app.has_changes;
  const showsChanges = hasChanges && item === CHANGES;
  const shown = showsChanges
    ? undefined
    : (releases.data?.find(({ id }) => id === item) ?? live ?? releases.data?.at(0));
  const entry = (id: string, isCurrent: boolean, content: ReactNode) => (
    <li key={id}>
      <a
        href={links.project(project, "published", `releases/${id}`)}
        aria-current={isCurrent}
        className="flex items-start gap-2.5 rounded-lg px-2.5 py-2 hover:bg-wash lg:aria-[current=true]:bg-wash [&>svg]:mt-0.5"
      >
        {content}
      </a>
    </li>
  );
  const list = (
    <Loaded query={releases}>
      {(all) => (
        <ol className="p-1.5">
          {hasChanges &&
            entry(
              CHANGES,
              showsChanges,
              <>
                <CircleDashed className="text-accent" /> Not yet published
              </>,
            )}
          {all.map((release) =>
            entry(
              release.id,
              release === shown,
              <>
                <Package className="text-faint" />
                <span className="min-w-0 flex-1">
                  <span className="block font-medium">Release {release.number}</span>
                  <span className="text-xs text-faint">
                    <Time at={release.created_at} />
                  </span>
                </span>
                {release.live && <Badge tone="good">Live</Badge>}
              </>,
            ),
          )}
        </ol>
      )}
    </Loaded>
  );
  const publish = (
    <Button isSmall look="strong" onClick={openPublishDialog}>
      Publish…
    </Button>
  );
  return (
    <Split title="Releases" tools={null} list={list} isOnDetail={item !== ""}>
      {showsChanges && (
        <Detail
          project={project}
          title="Not yet published"
          lead="Your project differs from the live release."
          action={publish}
        />
      )}
      {shown && <ReleaseDetail key={shown.id} project={project} release={shown} live={live} />}
    </Split>
  );
}

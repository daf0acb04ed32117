// Finds a file that was deleted or replaced, shows it beside the present one, and brings it back.
import { useMutation, useQuery } from "@tanstack/react-query";
import { ArchiveRestore, Download, FileClock, FileDigit } from "lucide-react";
import { useState } from "react";
import { SHOWN_IN_PLACE, useFiles } from "../../api/queries";
import { download } from "../../download";
import { size } from "../../format";
import { Time } from "../../ui/Bits";
import { Button } from "../../ui/Button";
import { Dialog } from "../../ui/Dialog";
import { Empty, ErrorNotice, Loaded } from "../../ui/States";
import { readFile } from "../content";
import { useRights } from "../role";
import { Comparison } from "./Comparison";
import { MAX_EDITABLE_BYTES, textIn } from "./text";
import { useVersions, type Version } from "./useVersions";
import { useWhenFilesChange } from "./useWhenFilesChange";

function VersionView({ project, version, onDone }: { project: string; version: Version; onDone: () => void }) {
  const present = useFiles(project).data?.find((file) => file.path === version.path && !file.secret);
  const { canEdit } = useRights(project);
  const texts = useQuery({
    queryKey: ["project", project, "version", version.key, present?.hash],
    queryFn: async () => {
      if (Math.max(version.size, present?.size ?? 0) > MAX_EDITABLE_BYTES) return {};
      const now = present ? textIn((await readFile(project, present.path)).bytes).text : "";
      return { earlier: textIn(await version.read()).text, now };
    },
    gcTime: 0,
  });
  const recover = useMutation({ mutationFn: () => version.recover(present), onSuccess: onDone, meta: SHOWN_IN_PLACE });
  const copy = useMutation({
    mutationFn: async () => download(version.path, await version.read()),
    meta: SHOWN_IN_PLACE,
  });
  return (
    <div className="flex min-h-0 min-w-0 flex-1 flex-col gap-3">
      <div tabIndex={0} className="flex min-h-0 flex-1 flex-col overflow-y-auto rounded-lg border">
        <Loaded query={texts}>
          {({ earlier, now }) =>
            earlier === undefined || now === undefined ? (
              <Empty icon={FileDigit} title="This version cannot be shown here">
                It is not text, or it is too large. Download it to look at it.
              </Empty>
            ) : (
              <Comparison labels={["This version", present ? "Now" : "Now: no such file"]} left={earlier} right={now} />
            )
          }
        </Loaded>
      </div>
      <ErrorNotice error={recover.error ?? copy.error} />
      <div className="flex items-center justify-end gap-2">
        {present && canEdit && <p className="flex-1 text-xs text-faint">The version that it replaces is kept here too.</p>}
        <Button icon={Download} isBusy={copy.isPending} onClick={() => copy.mutate()}>
          Download
        </Button>
        {canEdit && (
          <Button look="strong" icon={ArchiveRestore} isBusy={recover.isPending} onClick={() => recover.mutate()}>
            Recover
          </Button>
        )}
      </div>
    </div>
  );
}

/** Lists the versions of `path`, or of every file if it is empty. */
export function VersionsDialog({ project, path, onClose }: { project: string; path: string; onClose: () => void }) {
  const versions = useVersions(project, path);
  const [filter, setFilter] = useState("");
  const [choice, setChoice] = useState("");
  useWhenFilesChange(project, versions.refetch);
  const listed = versions.data?.filter((each) => each.path.toLowerCase().includes(filter.toLowerCase())) ?? [];
  const chosen = listed.find(({ key }) => key === choice) ?? listed.at(0);
  // A newer version must not take the place of the one that Recover is about to bring back.
  if (chosen && chosen.key !== choice) setChoice(chosen.key);
  const list = (
    <div className="flex min-h-0 flex-col gap-2 max-md:max-h-40 md:w-60">
      {!path && (
        <input
          type="search"
          aria-label="Find a file"
          placeholder="Find a file"
          value={filter}
          onChange={(event) => setFilter(event.target.value)}
          className="field h-8 shrink-0"
        />
      )}
      <ol className="overflow-y-auto">
        {listed.map((version) => (
          <li key={version.key}>
            <button
              aria-current={version === chosen}
              onClick={() => setChoice(version.key)}
              className="w-full rounded-lg px-2.5 py-2 text-left -outline-offset-2 hover:bg-wash aria-[current=true]:bg-wash"
            >
              <code className="block text-xs font-medium wrap-anywhere">{version.path}</code>
              <span className="text-xs text-soft">
                {version.fate} <Time at={version.at} /> · {size(version.size)}
              </span>
            </button>
          </li>
        ))}
      </ol>
      {versions.hasNextPage && (
        <Button isSmall isBusy={versions.isFetchingNextPage} onClick={() => versions.fetchNextPage()}>
          Show older versions
        </Button>
      )}
    </div>
  );
  return (
    <Dialog
      isWide
      title={path ? `Earlier versions of ${path}` : "Earlier versions"}
      description="Files that were replaced or deleted by hand, and edits that you discarded. What a task changed is under History."
      onClose={onClose}
    >
      <div className="flex h-[min(28rem,62dvh)] gap-4 max-md:flex-col">
        <Loaded query={versions}>
          {(all) => (
            <>
              {all.length > 0 && list}
              {chosen ? (
                <VersionView key={chosen.key} project={project} version={chosen} onDone={onClose} />
              ) : (
                <Empty icon={FileClock} title="No earlier versions" />
              )}
            </>
          )}
        </Loaded>
      </div>
    </Dialog>
  );
}

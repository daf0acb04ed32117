// Earlier states of a project, each task's receipt, and the way back to any of them.
import { useQuery } from "@tanstack/react-query";
import { Bookmark, BookmarkPlus, CircleCheck, HistoryIcon, Sparkles, Undo2, type LucideIcon } from "lucide-react";
import { useState } from "react";
import { api, at } from "../../api/client";
import { cache, POLL_MS, refreshFiles, useRunningTask, useSession, useTasks } from "../../api/queries";
import type { Snapshot } from "../../api/types";
import { links } from "../../route";
import { Field, Time } from "../../ui/Bits";
import { Button, IconButton } from "../../ui/Button";
import { FormDialog } from "../../ui/Dialog";
import type { Fields } from "../../ui/forms";
import { Split } from "../../ui/Split";
import { Empty, Loaded } from "../../ui/States";
import { useRights } from "../role";
import { SnapshotDetail, TaskDetail } from "./Detail";
import { receiptOf, snapshotsOf } from "./queries";
import { useFirst } from "./useFirst";
import { useRestore } from "./useRestore";

const REASONS = new Map<string, [LucideIcon, string]>([
  ["before_task", [Sparkles, "A task"]],
  ["before_edits", [Undo2, "Before a folder was deleted, or another tool's edits"]],
  ["before_restore", [Undo2, "Before a restore"]],
  ["before_undo", [Undo2, "Before an undo"]],
  ["before_import", [Undo2, "Before an update from an archive"]],
  ["before_pull", [Undo2, "Before a pull"]],
  ["passed", [CircleCheck, "Passed its checks"]],
]);

const ENTRIES_AT_A_TIME = 50;

function describe(snapshot: Snapshot) {
  const [Icon, label] = REASONS.get(snapshot.reason) ?? [Bookmark, "Snapshot"];
  return { Icon, title: snapshot.name || label, item: snapshot.task || snapshot.id };
}

function Entry({ project, snapshot, chosen }: { project: string; snapshot: Snapshot; chosen?: string }) {
  const { Icon, title, item } = describe(snapshot);
  const recent = useTasks(project).data;
  const listed = recent?.find(({ id }) => id === snapshot.task);
  // Only the newest tasks are at hand.
  const older = useQuery({
    queryKey: ["task's prompt", snapshot.task],
    queryFn: async () => {
      const { prompt, user } = await cache.fetchQuery({ ...receiptOf(project, snapshot.task), gcTime: 0 });
      return { prompt, user };
    },
    enabled: !!snapshot.task && !!recent && !listed,
    staleTime: Infinity,
  });
  const [task, me] = [listed ?? older.data, useSession().data?.name];
  return (
    <a
      href={links.project(project, "history", item)}
      aria-current={item === chosen}
      className="flex gap-2.5 rounded-lg px-2.5 py-2 -outline-offset-2 hover:bg-wash aria-[current=true]:bg-wash"
    >
      <Icon className={`mt-0.5 ${snapshot.task ? "text-accent" : "text-faint"}`} />
      <span className="min-w-0">
        <span className={`line-clamp-2 wrap-anywhere ${snapshot.task || snapshot.name ? "font-medium" : "text-soft"}`}>
          {task?.prompt || title}
        </span>
        <span className="text-xs text-soft">
          <Time at={snapshot.created_at} />
          {task?.user && task.user !== me && ` · ${task.user}`}
        </span>
      </span>
    </a>
  );
}

export function History({ project, item }: { project: string; item: string }) {
  const snapshots = useQuery({ ...snapshotsOf(project), refetchInterval: POLL_MS });
  const [{ canEdit }, running, restore] = [useRights(project), useRunningTask(project), useRestore(project)];
  const [isNaming, setNaming] = useState(false);
  const save = async ({ text }: Fields) => {
    await api.POST("/projects/{project}/snapshots", { ...at({ project }), body: { name: text("name") } });
    await refreshFiles(project);
  };
  // The newest at first, and then the same one, so that Restore never comes to mean another.
  const newest = snapshots.data?.find((snapshot) => snapshot.reason !== "passed");
  const [first, setFirst] = useState<string>();
  if (!first && newest && snapshots.isFetchedAfterMount) setFirst(describe(newest).item);
  const chosen = item || first;
  const { shown, more } = useFirst(snapshots.data ?? [], ENTRIES_AT_A_TIME, "history");
  const snapshot = snapshots.data?.find(({ id }) => id === chosen);
  const tools = canEdit && (
    <>
      <IconButton label="Save a snapshot" icon={BookmarkPlus} onClick={() => setNaming(true)} />
      <Button
        isSmall
        icon={Undo2}
        disabled={!!running || !snapshots.data?.some(({ reason }) => reason.startsWith("before_"))}
        isBusy={restore.isPending}
        title="Go back to before the last task, pull, restore or undo"
        onClick={() => restore.mutate({})}
      >
        Undo last
      </Button>
      {isNaming && (
        <FormDialog
          title="Save a snapshot"
          description="A snapshot with a name is never removed to make room."
          verb="Save"
          onSubmit={save}
          onClose={() => setNaming(false)}
        >
          <Field label="Name">
            <input name="name" required maxLength={100} autoComplete="off" className="field" />
          </Field>
        </FormDialog>
      )}
    </>
  );
  const list = (
    <Loaded query={snapshots}>
      {(all) => (
        <ol className="p-1.5">
          {all.length === 0 && <li className="p-2.5 text-faint">Nothing yet.</li>}
          {shown.map((each) => (
            <li key={each.id}>
              <Entry project={project} snapshot={each} chosen={chosen} />
            </li>
          ))}
          {more && <li>{more}</li>}
        </ol>
      )}
    </Loaded>
  );
  return (
    <Split title="History" tools={tools} list={list} isOnDetail={item !== ""}>
      {snapshot && (
        <SnapshotDetail key={chosen} project={project} snapshot={snapshot} title={describe(snapshot).title} />
      )}
      {!snapshot && chosen && snapshots.data && <TaskDetail key={chosen} project={project} task={chosen} />}
      {!chosen && !newest && snapshots.data && (
        <Empty icon={HistoryIcon} title="No history yet">
          Redstone saves the files before every task, so that you can always go back.
        </Empty>
      )}
    </Split>
  );
}

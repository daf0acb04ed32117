// One entry of the history: a task with its receipt, or a snapshot with what has changed since.
import { useQuery } from "@tanstack/react-query";
import { Undo2 } from "lucide-react";
import type { ReactNode } from "react";
import { POLL_MS, useRunningTask } from "../../api/queries";
import type { Snapshot, Task } from "../../api/types";
import { count } from "../../format";
import { links } from "../../route";
import { Button } from "../../ui/Button";
import { DetailBar } from "../../ui/Split";
import { Loaded } from "../../ui/States";
import { useWhenFilesChange } from "../files/useWhenFilesChange";
import { useRights } from "../role";
import { DiffView } from "./DiffView";
import { diffOf, receiptOf } from "./queries";
import { Receipt } from "./Receipt";
import { useRestore } from "./useRestore";

interface Props {
  project: string;
  title: string;
  snapshot?: string;
  task?: string;
  verb: string;
  children: ReactNode;
}

const isUnfinished = (task?: Task) => ["queued", "running"].includes(task?.status ?? "");

function Detail({ project, title, snapshot, task, verb, children }: Props) {
  const [restore, running, { canEdit }] = [useRestore(project), useRunningTask(project), useRights(project)];
  return (
    <>
      <DetailBar back={links.project(project, "history")}>
        <h3 className="flex-1 truncate font-medium">{title}</h3>
        {canEdit && (
          <Button
            isSmall
            icon={Undo2}
            title={running && "You can go back when the agent has finished"}
            disabled={!snapshot || !!running}
            isBusy={restore.isPending}
            onClick={() => restore.mutate({ snapshot, task })}
          >
            {verb}
          </Button>
        )}
      </DetailBar>
      <div tabIndex={0} className="flex-1 overflow-y-auto -outline-offset-2">
        <div className="flex flex-col gap-3.5 p-4">{children}</div>
      </div>
    </>
  );
}

export function TaskDetail({ project, task }: { project: string; task: string }) {
  const query = useQuery({
    ...receiptOf(project, task),
    refetchInterval: ({ state }) => isUnfinished(state.data) && POLL_MS,
  });
  return (
    <Detail
      project={project}
      title={query.data?.prompt ?? ""}
      snapshot={query.data?.snapshot}
      task={task}
      verb="Restore to before"
    >
      <Loaded query={query}>
        {(loaded) =>
          isUnfinished(loaded) ? (
            <p className="text-soft">What this task changed appears here when it ends.</p>
          ) : (
            <Receipt task={loaded} />
          )
        }
      </Loaded>
    </Detail>
  );
}

export function SnapshotDetail({ project, snapshot, title }: { project: string; snapshot: Snapshot; title: string }) {
  const query = useQuery(diffOf(project, snapshot.id));
  useWhenFilesChange(project, query.refetch);
  return (
    <Detail project={project} title={title} snapshot={snapshot.id} verb="Restore">
      <Loaded query={query}>
        {(diff) => (
          <>
            <p className="text-soft">
              {diff.changes.length > 0
                ? `${count(diff.changes.length, "file")} changed since then.`
                : "The files are the same now as they were then."}
            </p>
            <DiffView {...diff} />
          </>
        )}
      </Loaded>
    </Detail>
  );
}

// The ways back and on from a task that has ended.
import { useMutation, useQuery } from "@tanstack/react-query";
import { Pencil, Play, RotateCw, Undo2 } from "lucide-react";
import type { Task } from "../../api/types";
import { send } from "../../prompt/message";
import { modeNamed } from "../../prompt/modes";
import { links } from "../../route";
import { Button, buttonClass } from "../../ui/Button";
import { dataSnapshotsOf } from "../data/queries";
import { useRestoreData } from "../data/useRestoreData";
import { useRestore } from "../history/useRestore";
import { afterSending } from "../useStartTask";
import type { Ending } from "./ending";
import { sendAgain, takeBack } from "./takeBack";

export function Undo({ task }: { task: Task }) {
  const restore = useRestore(task.project_id);
  return (
    <Button
      isSmall
      icon={Undo2}
      isBusy={restore.isPending}
      title="Put the app back as it was before this task"
      onClick={() => restore.mutate({ snapshot: task.snapshot, task: task.id })}
    >
      Undo
    </Button>
  );
}

/** Offered from when the task is undone until some snapshot of the data is restored. */
export function UndoData({ task }: { task: Task }) {
  const data = { project: task.project_id, published: false };
  const [snapshots, restore] = [useQuery(dataSnapshotsOf(data)).data, useRestoreData(data)];
  const snapshot = snapshots?.find((each) => each.task === task.id || each.reason === "before_restore");
  if (snapshot?.task !== task.id) return null;
  return (
    <div className="flex items-center gap-3">
      <p className="flex-1 text-xs text-soft">The code is back as it was. The app's data is not.</p>
      <Button isSmall isBusy={restore.isPending} onClick={() => restore.mutate(snapshot)}>
        Undo data too…
      </Button>
    </div>
  );
}

const goOn = ({ project_id, mode }: Task) =>
  send(project_id, { prompt: "Continue where you left off.", mode: modeNamed(mode) });

const WAYS = {
  retry: ["Try again", RotateCw, sendAgain],
  rephrase: ["Rephrase", Pencil, takeBack],
  continue: ["Continue", Play, goOn],
} as const;

export function WaysOn({ task, ending }: { task: Task; ending: Ending }) {
  // With its edits undone, there is nothing to continue from.
  const [label, icon, act] = WAYS[task.undone && ending.way === "continue" ? "retry" : ending.way];
  const next = useMutation({ mutationFn: () => act(task), onSuccess: () => afterSending(task.project_id) });
  const restore = useRestore(task.project_id);
  return (
    <div className="flex flex-wrap gap-1.5">
      <Button isSmall look="strong" icon={icon} isBusy={next.isPending} onClick={() => next.mutate()}>
        {label}
      </Button>
      {ending.isOfTheModel && (
        <a href={links.settings("model")} className={buttonClass("plain", "h-7 px-2.5 text-xs")}>
          Model settings
        </a>
      )}
      {task.last_passed && task.changes.length > 0 && !task.undone && (
        <Button
          isSmall
          isBusy={restore.isPending}
          onClick={() => restore.mutate({ snapshot: task.last_passed, task: task.id })}
        >
          Last working state
        </Button>
      )}
    </div>
  );
}

// The messages that wait for the running task to end.
import { useMutation } from "@tanstack/react-query";
import { Clock } from "lucide-react";
import { answer, api, at } from "../../api/client";
import { refresh } from "../../api/queries";
import type { Task } from "../../api/types";
import { count } from "../../format";
import { modeNamed, MODES } from "../../prompt/modes";
import { Button } from "../../ui/Button";
import { toast } from "../../ui/Toasts";
import { takeBack } from "./takeBack";

/** Only its writer can take a message back, since it goes into their box. */
function Queued({ task, isMine }: { task: Task; isMine: boolean }) {
  const withdraw = useMutation({
    mutationFn: async () => {
      const { never_started } = await answer(api.POST("/tasks/{task}/cancel", at({ task: task.id })));
      if (!never_started) toast("That message had already started, so its task was stopped.");
      await takeBack(task);
    },
    onSettled: () => refresh("project", task.project_id, "tasks"),
  });
  const facts = [
    isMine ? "Queued" : `Queued by ${task.user}`,
    MODES[modeNamed(task.mode)].label,
    task.image_count > 0 && count(task.image_count, "image"),
  ];
  return (
    <li className="flex items-center gap-2.5 py-1.5 pr-1.5 pl-3">
      <Clock className="text-faint" />
      <div className="min-w-0 flex-1">
        <p id={task.id} title={task.prompt} className="truncate">
          {task.prompt}
        </p>
        <p className="truncate text-xs text-faint">{facts.filter(Boolean).join(" · ")}</p>
      </div>
      {isMine && (
        <Button
          isSmall
          look="quiet"
          aria-describedby={task.id}
          isBusy={withdraw.isPending}
          onClick={() => withdraw.mutate()}
        >
          Withdraw
        </Button>
      )}
    </li>
  );
}

/** `tasks` is in the order in which they will run. */
export function Queue({ tasks, me }: { tasks: Task[]; me?: string }) {
  if (tasks.length === 0) return null;
  return (
    <ol
      aria-label="Queued messages"
      aria-live="polite"
      // oxlint-disable-next-line jsx-a11y/no-noninteractive-tabindex -- It scrolls, and may hold no button.
      tabIndex={0}
      className="card max-h-32 shrink-0 divide-y overflow-y-auto"
    >
      {tasks.map((task) => (
        <Queued key={task.id} task={task} isMine={task.user === me} />
      ))}
    </ol>
  );
}

// A plan that the agent proposed, and the button that has it built.
import { Hammer, ListTodo } from "lucide-react";
import type { Task } from "../../api/types";
import { promptKey } from "../../drafts";
import { setMode } from "../../prompt/modes";
import { Button } from "../../ui/Button";
import { Markdown } from "../../ui/Markdown";
import { useStartTask } from "../useStartTask";

/** The model has the plan in its conversation. Quoted in the prompt, its words would speak with the user's voice. */
const APPROVAL = "Go ahead with the plan.";

export function Plan({ task, canApprove }: { task: Task; canApprove: boolean }) {
  const start = useStartTask(task.project_id);
  const approve = () => {
    setMode(promptKey(task.project_id), "build");
    start.mutate({ prompt: APPROVAL, mode: "build" });
  };
  return (
    <section aria-label="Plan" className="card divide-y">
      <h3 className="flex items-center gap-2 px-3 py-2.5 font-medium">
        <ListTodo className="text-faint" /> Plan
      </h3>
      <div className="px-3 py-2.5">
        <Markdown text={task.summary} />
      </div>
      {canApprove && (
        <div className="flex items-center gap-3 py-2 pr-2 pl-3">
          <p className="flex-1 text-xs text-faint">Approve it, or write what to change.</p>
          <Button look="primary" icon={Hammer} isBusy={start.isPending} onClick={approve}>
            Approve and build
          </Button>
        </div>
      )}
    </section>
  );
}

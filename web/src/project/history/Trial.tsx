// The app as a task left it, and what the agent tried in it.
import { ChevronRight } from "lucide-react";
import { PREFIX } from "../../api/client";
import type { Task } from "../../api/types";
import { count, plain } from "../../format";
import { Enlargeable } from "../../ui/Enlargeable";

export function Trial({ task, isOpen }: { task: Task; isOpen?: boolean }) {
  if (!task.has_screenshot && task.tried.length === 0) return null;
  return (
    <div className="card max-w-md shrink-0 divide-y overflow-hidden">
      {task.has_screenshot && (
        <div className="divide-y">
          <h3 className="px-3 py-2 font-medium">The app, as this task left it</h3>
          <Enlargeable
            src={`${PREFIX}/tasks/${encodeURIComponent(task.id)}/screenshot`}
            alt="Screenshot of the app as this task left it"
            className="aspect-2/1 w-full -outline-offset-2 *:object-cover *:object-top"
          />
        </div>
      )}
      {task.tried.length > 0 && (
        <details open={isOpen} className="group">
          <summary className="flex list-none items-center gap-1.5 px-3 py-2 font-medium -outline-offset-2">
            <span className="flex-1">What the agent tried</span>
            <span className="text-xs font-normal text-faint">{count(task.tried.length, "step")}</span>
            <ChevronRight className="size-3.5 text-faint transition group-open:rotate-90" />
          </summary>
          <ol tabIndex={0} className="max-h-56 list-decimal overflow-y-auto pr-3 pb-2.5 pl-9 text-xs leading-5 wrap-anywhere text-soft marker:text-faint">
            {task.tried.map((step, index) => (
              <li key={index}>{plain(step)}</li>
            ))}
          </ol>
        </details>
      )}
    </div>
  );
}

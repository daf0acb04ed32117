// One task in the conversation: the prompt, the agent's steps and words, and the receipt.
import { ChevronRight } from "lucide-react";
import { useState } from "react";
import type { Task } from "../../api/types";
import { duration } from "../../format";
import { Mark } from "../../ui/Bits";
import { Markdown } from "../../ui/Markdown";
import { Outcome } from "./Outcome";
import { Steps } from "./Steps";

export function Turn({ project, task, isLast }: { project: string; task: Task; isLast: boolean }) {
  const [choice, setChoice] = useState<boolean>();
  const isRunning = task.status === "running";
  const showsSteps = isRunning || (choice ?? isLast);
  return (
    <article className="flex flex-col gap-3">
      <p className="ml-8 max-h-60 self-end overflow-y-auto rounded-2xl rounded-br-md bg-ink/6 px-3.5 py-2.5 leading-relaxed whitespace-pre-wrap wrap-anywhere">
        {task.prompt}
      </p>
      <button
        disabled={isRunning}
        aria-expanded={showsSteps}
        onClick={() => setChoice(!showsSteps)}
        className="flex items-center gap-2 self-start rounded-md text-faint enabled:hover:text-ink"
      >
        <Mark className={isRunning ? "size-4 animate-pulse" : "size-4"} />
        <span aria-live="polite">
          {isRunning ? "Working…" : task.duration_ms ? `Worked for ${duration(task.duration_ms)}` : "Steps"}
        </span>
        {!isRunning && <ChevronRight className={`-ml-1 size-3.5 transition ${showsSteps ? "rotate-90" : ""}`} />}
      </button>
      {showsSteps && <Steps project={project} task={task} />}
      {task.summary && <Markdown text={task.summary} />}
      {!isRunning && <Outcome project={project} task={task} isLast={isLast} />}
    </article>
  );
}

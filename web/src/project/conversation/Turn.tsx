// One task in the conversation: the prompt, the agent's steps and words, and how it ended.
import { ChevronRight } from "lucide-react";
import { memo, useState } from "react";
import { PREFIX } from "../../api/client";
import type { Task } from "../../api/types";
import { amount, duration } from "../../format";
import { ElementChip, ErrorsChip, Thumbnail } from "../../prompt/Attached";
import { imageNumbers } from "../../prompt/message";
import { modeNamed, MODES } from "../../prompt/modes";
import { Badge, Mark, Time } from "../../ui/Bits";
import { Markdown } from "../../ui/Markdown";
import { Outcome, type Offers } from "./Outcome";
import { Plan } from "./Plan";
import { Answers, OpenQuestion } from "./Question";
import { Steps } from "./Steps";

/** A longer prompt is folded. */
const LONG_CHARACTERS = 500;
const LONG_LINES = 8;

function Prompt({ task, author }: { task: Task; author: string }) {
  const [mode, [isWhole, setWhole]] = [modeNamed(task.mode), useState(false)];
  const isLong = task.prompt.length > LONG_CHARACTERS || task.prompt.split("\n").length > LONG_LINES;
  return (
    <div className="ml-8 flex flex-col items-end gap-1.5">
      {author && (
        <p className="max-w-full truncate px-1 text-xs text-faint">
          <span className="font-medium text-soft">{author}</span> · <Time at={task.created_at} />
        </p>
      )}
      <div className="flex max-w-full flex-wrap items-end justify-end gap-1.5 empty:hidden">
        {task.new_conversation && <Badge>Started afresh</Badge>}
        {mode !== "build" && <Badge>{MODES[mode].label}</Badge>}
        {imageNumbers(task).map((number) => (
          <Thumbnail key={number} name={`Image ${number}`} src={`${PREFIX}/tasks/${task.id}/images/${number}`} />
        ))}
        {task.element && <ElementChip element={task.element} />}
        <ErrorsChip errors={task.browser_errors} />
      </div>
      <div className="rounded-2xl rounded-br-md bg-ink/6 px-3.5 py-2.5">
        <p className={`leading-relaxed whitespace-pre-wrap wrap-anywhere ${isLong && !isWhole ? "line-clamp-6" : ""}`}>
          {task.prompt}
        </p>
        {isLong && (
          <button onClick={() => setWhole(!isWhole)} className="mt-1 rounded-sm py-1 text-xs font-medium text-soft">
            {isWhole ? "Show less" : "Show all"}
          </button>
        )}
      </div>
    </div>
  );
}

function headline({ status, question, duration_ms, priced, usage, cost }: Task): string {
  if (status === "running") return question ? "Waiting for an answer" : "Working…";
  const price = priced && cost > 0 ? ` · cost ${usage?.estimated ? "about " : ""}${amount(cost)}` : "";
  return (duration_ms ? `Worked for ${duration(Math.max(duration_ms, 1000))}` : "Steps") + price;
}

interface Props extends Offers {
  task: Task;
  /** Empty where only one person works. */
  author: string;
  canAnswer: boolean;
  canApprove: boolean;
}

export const Turn = memo(function Turn({ task, author, canAnswer, canApprove, ...offers }: Props) {
  const [isOpen, setOpen] = useState(false);
  const isRunning = task.status === "running";
  const showsSteps = isRunning || isOpen;
  // In any other task the summary is the server's account of the ending, which the outcome gives.
  const words = task.status === "completed" ? task.summary : "";
  return (
    <article className="flex flex-col gap-3">
      <Prompt task={task} author={author} />
      {!task.never_started && (
        <button
          disabled={isRunning}
          aria-expanded={showsSteps}
          onClick={() => setOpen(!isOpen)}
          className="flex min-h-6 items-center gap-2 self-start rounded-md text-faint enabled:hover:text-ink"
        >
          <Mark className={isRunning ? "size-4 animate-pulse" : "size-4"} />
          <span aria-live="polite">{headline(task)}</span>
          {!isRunning && <ChevronRight className={`-ml-1 size-3.5 transition ${showsSteps ? "rotate-90" : ""}`} />}
        </button>
      )}
      {showsSteps && <Steps task={task} />}
      <Answers task={task} />
      {task.question && (
        <OpenQuestion key={task.question.number} task={task} question={task.question} canAnswer={canAnswer} />
      )}
      {words && (task.mode === "plan" ? <Plan task={task} canApprove={canApprove} /> : <Markdown text={words} />)}
      {!isRunning && <Outcome task={task} {...offers} />}
    </article>
  );
});

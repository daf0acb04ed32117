// What the agent has asked the person: the question that it is waiting on, and those that were answered.
import { useMutation } from "@tanstack/react-query";
import { CornerDownRight, MessageCircleQuestion } from "lucide-react";
import { api, at } from "../../api/client";
import { refresh } from "../../api/queries";
import type { Question, Task } from "../../api/types";
import { setDraft, useDrafts } from "../../drafts";
import { Button, buttonClass } from "../../ui/Button";
import { fieldsOf } from "../../ui/forms";

interface Props {
  task: Task;
  question: Question;
  canAnswer: boolean;
}

export function OpenQuestion({ task, question: { number, text, options }, canAnswer }: Props) {
  const draftKey = `answer:${task.id}:${number}`;
  const typed = useDrafts()[draftKey]?.text ?? "";
  const reply = useMutation({
    mutationFn: (answer: string) =>
      api.POST("/tasks/{task}/answer", { ...at({ task: task.id }), body: { answer, question: number } }),
    onSuccess: () => setDraft(draftKey, undefined),
    onSettled: () => refresh("project", task.project_id, "tasks"),
  });
  if (!canAnswer) return <p className="card p-3 leading-relaxed whitespace-pre-wrap wrap-anywhere">{text}</p>;
  return (
    <form
      aria-label="The agent's question"
      className="card flex animate-rise flex-col gap-2 border-info/40 p-3"
      onSubmit={(event) => reply.mutate(fieldsOf(event).text("answer").trim())}
    >
      <p className="flex items-center gap-1.5 text-xs font-medium text-info">
        <MessageCircleQuestion className="size-3.5" /> The agent asks
      </p>
      <output className="mb-1 leading-relaxed font-medium whitespace-pre-wrap wrap-anywhere">{text}</output>
      {options.map((option, index) => (
        <button
          key={index}
          type="button"
          disabled={reply.isPending}
          onClick={() => reply.mutate(option)}
          className={`${buttonClass("plain", "min-h-8 px-3 py-1.5")} justify-start! text-left font-normal! whitespace-normal! wrap-anywhere`}
        >
          {option}
        </button>
      ))}
      <div className="flex gap-2">
        <input
          name="answer"
          aria-label="Your answer"
          autoComplete="off"
          placeholder={options.length > 0 ? "Or in your own words…" : "Your answer…"}
          value={typed}
          onChange={(event) => setDraft(draftKey, { text: event.target.value })}
          className="field h-8"
        />
        <Button type="submit" look="strong" disabled={typed.trim() === ""} isBusy={reply.isPending}>
          Answer
        </Button>
      </div>
    </form>
  );
}

export function Answers({ task }: { task: Task }) {
  return task.answers.map(({ question, answer }, index) => (
    <dl key={index} className="rounded-lg bg-wash px-3 py-2 leading-relaxed whitespace-pre-wrap wrap-anywhere">
      <dt className="text-soft">{question?.text}</dt>
      <dd className="flex gap-1.5 font-medium">
        <CornerDownRight aria-label="Answer" className="mt-1 size-3.5 text-faint" /> {answer}
      </dd>
    </dl>
  ));
}

// The one thing to say of a task that did not finish, and the way on from there.
import type { Task } from "../../api/types";

export interface Ending {
  title: string;
  /** The server's words, if they add to the title. */
  reason: string;
  /** What a check or a tool printed. */
  output: string;
  /** `continue` asks the agent to go on from its edits. */
  way: "retry" | "rephrase" | "continue";
  /** Another key or model would mend it. */
  isOfTheModel: boolean;
}

const OF_THE_SET_UP = new Set([
  "AI_AUTH_FAILED",
  "AI_QUOTA_EXCEEDED",
  "AI_MODEL_NOT_FOUND",
  "AI_INVALID_CONFIG",
  "AI_NOT_CONFIGURED",
]);

/** By status or code: the title says all, so the server's sentence would say it twice. */
const KNOWN: Record<string, [string, Ending["way"]] | undefined> = {
  cancelled: ["This task was stopped", "retry"],
  interrupted: ["Redstone restarted before this task was done", "retry"],
  timed_out: ["This task ran out of time", "continue"],
  AGENT_STEP_LIMIT: ["This is more work than fits in one task", "continue"],
  AGENT_TOKEN_LIMIT: ["This is more work than fits in one task", "continue"],
  AGENT_CHECKS_FAILED: ["The changes still fail a check", "continue"],
  AGENT_REPEATING: ["The agent got stuck", "rephrase"],
  AI_REFUSED: ["The model declined this request", "rephrase"],
};

/** The card says what became of the edits, and a setting's name or a status means nothing to its reader. */
const NEEDLESS = /(?<=; )(?:its|the) edits are kept, so (?:ask to continue$)?| \((?:\w+\.\w+|HTTP \d+)\)/g;

export function endingOf({ status, error }: Pick<Task, "status" | "error">): Ending {
  const { code = "", message = "" } = error ?? {};
  const [first, ...rest] = message.split("\n");
  const known = KNOWN[status] ?? KNOWN[code];
  const [title, way] = known ?? [
    "This task could not be finished",
    first.endsWith("ask to continue") ? "continue" : "retry",
  ];
  const reason = known && code !== "AI_REFUSED" ? "" : first.replace(NEEDLESS, "").replace(/; $/, "");
  return { title, reason, output: rest.join("\n").trim(), way, isOfTheModel: OF_THE_SET_UP.has(code) };
}

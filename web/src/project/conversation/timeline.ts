// Turns a task's events into the lines that the conversation shows.
import type { TaskEvent, WaitEvent } from "../../api/types";

export interface Action {
  kind: "action";
  tool: string;
  target: string;
  state: "running" | "done" | "failed" | "unavailable";
  ms: number;
}

/** The provider is busy, and will be asked again. */
export interface Wait extends WaitEvent {
  kind: "wait";
}

/** `progress` is slow work of Redstone's own. */
export type Line = Action | Wait | { kind: "text" | "note" | "progress"; text: string };

const CHECK_TOOLS: Record<string, string | undefined> = {
  typecheck: "run_typecheck",
  lint: "run_lint",
  build: "run_build",
  test: "run_tests",
  page: "run_page_check",
};

function note(event: TaskEvent): string | undefined {
  if (event.repair_started) return "A check failed, so the agent is repairing it";
  if (event.call_refused === "READ_ONLY_MODE")
    return "The agent was kept from making a change, as this mode allows none";
  if (event.call_refused) return "The agent tried a step that is not possible";
  if (event.context_compacted) return "Shortened the conversation to fit the model";
  return event.warning;
}

/** Returns new lines with `event` taken in. An unknown kind of event changes nothing. */
export function advance(lines: Line[], event: TaskEvent): Line[] {
  const { text, tool_started, tool_finished, check_started, check_finished, waiting, progress } = event;
  const last = lines.at(-1);
  const begin = (tool: string, target: string): Line[] => [
    ...lines,
    { kind: "action", tool, target, state: "running", ms: 0 },
  ];
  const end = (state: Action["state"], ms: number) =>
    lines
      .filter((line) => line.kind !== "progress")
      .map((line) => (line.kind === "action" && line.state === "running" ? { ...line, state, ms } : line));

  if (text && last?.kind === "text") return lines.with(-1, { kind: "text", text: last.text + text });
  if (text?.trim()) return [...lines, { kind: "text", text }];
  if (tool_started) return begin(tool_started.tool, tool_started.target);
  if (tool_finished) return end(tool_finished.error ? "failed" : "done", tool_finished.duration_ms);
  // A check that the model asked for already has its tool's line.
  if (check_started?.automatic) return begin(CHECK_TOOLS[check_started.check] ?? check_started.check, "");
  if (check_finished?.status === "unavailable") return end("unavailable", 0);
  if (check_finished) return end(check_finished.status === "passed" ? "done" : "failed", check_finished.duration_ms);
  if (waiting) return [...lines, { kind: "wait", ...waiting }];
  if (progress) {
    const before = last?.kind === "progress" ? lines.slice(0, -1) : lines;
    return [...before, { kind: "progress", text: progress }];
  }
  if (event.finished) return end("failed", 0);
  const said = note(event);
  return said ? [...lines, { kind: "note", text: said }] : lines;
}

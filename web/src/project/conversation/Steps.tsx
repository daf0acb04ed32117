// What the agent says and does in one task, as it happens.
import {
  AppWindow,
  Camera,
  Database,
  Download,
  Eye,
  FilePen,
  FilePlus,
  FileX,
  FlaskConical,
  FolderTree,
  Hammer,
  Hourglass,
  Info,
  KeyRound,
  ListChecks,
  MessageCircleQuestion,
  MonitorCheck,
  MousePointerClick,
  NotebookPen,
  Package,
  Plug,
  ScanSearch,
  Search,
  Send,
  SquareTerminal,
  Wrench,
  X,
  type LucideIcon,
} from "lucide-react";
import { useEffect, useState } from "react";
import type { Task } from "../../api/types";
import { duration, plain } from "../../format";
import { links } from "../../route";
import { Spinner } from "../../ui/Button";
import { Markdown } from "../../ui/Markdown";
import type { Action, Line, Wait } from "./timeline";
import { useTimeline } from "./useTimeline";

const TOOLS = new Map<string, [LucideIcon, string]>([
  ["list_files", [FolderTree, "List files"]],
  ["read_file", [Eye, "Read"]],
  ["search_files", [Search, "Search files"]],
  ["create_file", [FilePlus, "Create"]],
  ["write_file", [FilePen, "Write"]],
  ["edit_file", [FilePen, "Edit"]],
  ["delete_file", [FileX, "Delete"]],
  ["rename_file", [FilePen, "Rename"]],
  ["add_packages", [Package, "Install"]],
  ["remove_packages", [Package, "Uninstall"]],
  ["request_connection", [Plug, "Ask for access to"]],
  ["request_secret", [KeyRound, "Ask for the secret"]],
  ["run_typecheck", [ListChecks, "Check the code"]],
  ["run_lint", [ScanSearch, "Check the code's style"]],
  ["run_build", [Hammer, "Build the app"]],
  ["run_tests", [FlaskConical, "Run tests"]],
  ["check_preview", [AppWindow, "Check the preview"]],
  ["run_page_check", [MonitorCheck, "Check that the page works"]],
  ["open_page", [AppWindow, "Open the page"]],
  ["use_page", [MousePointerClick, "Try the page"]],
  ["take_screenshot", [Camera, "Take a screenshot"]],
  ["send_request", [Send, "Call the app's server"]],
  ["read_logs", [SquareTerminal, "Read the server's log"]],
  ["query_database", [Database, "Look at a copy of the data"]],
  ["add_database", [Database, "Add a database"]],
  ["ask_user", [MessageCircleQuestion, "Ask a question"]],
  ["save_notes", [NotebookPen, "Make notes"]],
]);

const Thinking = () => <p className="flex h-6.5 items-center text-faint">Thinking…</p>;

function Remark({ icon: Icon, isWarning, text }: { icon: LucideIcon; isWarning: boolean; text: string }) {
  return (
    <p className={`flex gap-2 py-1 wrap-anywhere ${isWarning ? "text-warn" : "text-soft"}`}>
      <Icon className="mt-0.5 size-3.5" /> {text}
    </p>
  );
}

/** No event says that a wait is over, so it is counted down here. */
function WaitLine({ wait: { seconds, reason }, isNow }: { wait: Wait; isNow: boolean }) {
  const [left, setLeft] = useState(seconds);
  const isWaiting = isNow && left > 0;
  useEffect(() => {
    if (!isWaiting) return undefined;
    const end = Date.now() + seconds * 1000;
    const timer = setInterval(() => setLeft(Math.round((end - Date.now()) / 1000)), 1000);
    return () => clearInterval(timer);
  }, [isWaiting, seconds]);
  const lead = isWaiting ? `Asking again in ${duration(left * 1000)}` : `Waited ${duration(seconds * 1000)}`;
  return (
    <>
      <Remark icon={Hourglass} isWarning={isWaiting} text={`${lead}: ${reason}`} />
      {isNow && !isWaiting && <Thinking />}
    </>
  );
}

function ActionLine({ action: { tool, target, state, ms } }: { action: Action }) {
  const [Icon, label] = TOOLS.get(tool) ?? [Wrench, tool];
  return (
    <div className="flex h-6.5 items-center gap-2 text-soft [&>svg]:size-3.5">
      <Icon className="text-faint" />
      <span className="shrink-0">{label}</span>
      <code className="flex-1 truncate text-xs text-ink" title={target}>
        {target}
      </code>
      {ms >= 1000 && <span className="shrink-0 text-xs text-faint tabular-nums">{duration(ms)}</span>}
      {state === "running" && <Spinner />}
      {state === "failed" && <X aria-label="failed" className="text-bad" />}
    </div>
  );
}

function LineView({ line, isNow }: { line: Line; isNow: boolean }) {
  if (line.kind === "action") return line.state !== "unavailable" && <ActionLine action={line} />;
  if (line.kind === "text") {
    return (
      <div className="py-1">
        <Markdown text={line.text} />
      </div>
    );
  }
  if (line.kind === "wait") return <WaitLine wait={line} isNow={isNow} />;
  return (
    <Remark icon={line.kind === "note" ? Info : Download} isWarning={line.kind === "note"} text={plain(line.text)} />
  );
}

export function Steps({ task }: { task: Task }) {
  const lines = useTimeline(task.project_id, task.id);
  // The turn shows the last words, as its summary, and the warnings.
  const summary = task.status === "completed" && task.summary && lines.findLast((line) => line.kind === "text");
  const isSaidBelow = (line: Line) => line === summary || (line.kind === "note" && task.warnings.includes(line.text));
  const current = task.status === "running" ? lines.at(-1) : undefined;
  const isOccupied =
    !!task.question ||
    current?.kind === "wait" ||
    lines.some((line) => line.kind === "action" && line.state === "running");
  return (
    <div className="ml-[7.5px] border-l pl-4 empty:hidden">
      {lines.map((line, index) => !isSaidBelow(line) && <LineView key={index} line={line} isNow={line === current} />)}
      {task.status === "running" && !isOccupied && <Thinking />}
      {task.status !== "running" && (
        <a
          href={links.project(task.project_id, "history", task.id)}
          className="block w-fit max-w-full truncate rounded-sm text-xs leading-6.5 text-faint underline underline-offset-2 hover:text-ink"
        >
          {["Full report", task.model].filter(Boolean).join(" · ")}
        </a>
      )}
    </div>
  );
}

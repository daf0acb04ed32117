// The changes between two states, file by file.
import { ChevronRight, SquareDot, SquareMinus, SquarePlus } from "lucide-react";
import { useMemo, useState } from "react";
import type { Change, Diff } from "../../api/types";
import { Notice } from "../../ui/States";
import { linesOf, sectionsOf } from "./diff";
import { useFirst } from "./useFirst";

/** Past either, a file starts closed, so that a lockfile does not bury the rest. */
const OPEN_LINES = 300;
const OPEN_FILES = 20;
const FILES_AT_A_TIME = 100;
const LINES_AT_A_TIME = 1000;

const LOOKS = {
  same: ["", ""],
  added: ["bg-good/10", "+"],
  removed: ["bg-bad/10", "−"],
  remark: ["bg-wash text-soft", ""],
};

export function ChangeKind({ kind }: { kind: string }) {
  if (kind === "added") return <SquarePlus role="img" aria-label={kind} className="size-3.5 text-good" />;
  if (kind === "deleted") return <SquareMinus role="img" aria-label={kind} className="size-3.5 text-bad" />;
  return <SquareDot role="img" aria-label={kind} className="size-3.5 text-warn" />;
}

function FileChanges({ change, section, mayOpen }: { change: Change; section: string; mayOpen: boolean }) {
  const lines = useMemo(() => linesOf(section), [section]);
  const { shown, more } = useFirst(lines, LINES_AT_A_TIME, "lines");
  const [isOpen, setOpen] = useState(mayOpen && lines.length <= OPEN_LINES);
  const total = (kind: string) => lines.filter((line) => line.kind === kind).length;
  return (
    <div className="overflow-hidden rounded-lg border font-mono text-xs">
      <button
        aria-expanded={isOpen}
        onClick={() => setOpen(!isOpen)}
        className="flex h-9 w-full items-center gap-2 bg-canvas px-2.5 -outline-offset-2"
      >
        <ChevronRight className={`size-3.5 text-faint transition ${isOpen ? "rotate-90" : ""}`} />
        <ChangeKind kind={change.kind} />
        <span className="flex-1 truncate text-left font-medium">{change.path}</span>
        <span className="text-good">+{total("added")}</span>
        <span className="text-bad">−{total("removed")}</span>
      </button>
      {isOpen && lines.length > 0 && (
        <div className="border-t leading-5">
          {shown.map(({ kind, text, before, after }, index) => (
            <div key={index} className={`flex ${LOOKS[kind][0]}`}>
              <span className="w-9 shrink-0 text-right text-soft select-none max-sm:hidden">{before}</span>
              <span className="w-9 shrink-0 text-right text-soft select-none">{after}</span>
              <span className="w-6 shrink-0 text-center text-soft select-none">{LOOKS[kind][1]}</span>
              <span className="min-w-0 pr-3 whitespace-pre-wrap wrap-anywhere">{text}</span>
            </div>
          ))}
          {more}
        </div>
      )}
    </div>
  );
}

export function DiffView({ changes, diff, truncated }: Diff) {
  const sections = useMemo(() => sectionsOf(diff), [diff]);
  const { shown, more } = useFirst(changes, FILES_AT_A_TIME, "files");
  return (
    <div className="flex flex-col gap-2.5">
      {truncated && (
        <Notice tone="info">This change is large, so some of its lines are left out. Every file is listed.</Notice>
      )}
      {shown.map((change, index) => (
        <FileChanges
          key={change.path}
          change={change}
          section={sections.get(change.path) ?? ""}
          mayOpen={index < OPEN_FILES}
        />
      ))}
      {more}
    </div>
  );
}

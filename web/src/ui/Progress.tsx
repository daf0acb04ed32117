// Long work as a list of its steps, and what a program printed.
import { Check } from "lucide-react";
import { useState } from "react";
import type { Progress } from "../api/types";
import { plain, readableOutput } from "../format";
import { Spinner } from "./Button";
import { useStickToEnd } from "./useStickToEnd";

const KEPT_CHARACTERS = 20_000;
const NOTHING = { steps: [] as string[], output: "" };

/** A step that only counts further, as "Fetching (40%)" does, takes the place of the one before. */
function withStep(steps: string[], step: string): string[] {
  const words = (text = "") => text.replace(/[\d.,]+/g, "");
  return [...(words(steps.at(-1)) === words(step) ? steps.slice(0, -1) : steps), step];
}

export function useProgress() {
  const [progress, setProgress] = useState(NOTHING);
  const report = ({ step, stdout, stderr, notice }: Progress) =>
    setProgress(({ steps, output }) => ({
      steps: step ? withStep(steps, step) : steps,
      output: (output + (stdout ?? stderr ?? (notice ? `${notice}\n` : ""))).slice(-KEPT_CHARACTERS),
    }));
  return { ...progress, report, reset: () => setProgress(NOTHING) };
}

export function Steps({ steps }: { steps: string[] }) {
  return (
    <ol aria-label="Progress" aria-live="polite" className="flex flex-col gap-2 rounded-lg bg-wash px-3 py-2.5">
      {(steps.length > 0 ? steps : ["Starting"]).map((step, index, all) => (
        <li key={index} className="flex items-center gap-2.5 wrap-anywhere not-last:text-soft">
          {index === all.length - 1 ? <Spinner /> : <Check className="text-good" />}
          {plain(step)}
        </li>
      ))}
    </ol>
  );
}

/** It shows the end, where a program says what went wrong. */
export function Output({ text }: { text: string }) {
  return (
    <div ref={useStickToEnd()} tabIndex={0} className="max-h-52 overflow-y-auto rounded-lg bg-wash">
      <pre className="px-3 py-2 text-xs leading-5 whitespace-pre-wrap wrap-anywhere text-soft">
        {readableOutput(text).trim()}
      </pre>
    </div>
  );
}

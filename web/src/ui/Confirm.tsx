// A question that an action asks in its middle, before it does what is hard to take back.
import type { ReactNode } from "react";
import { createStore, useStore } from "../store";
import { Button } from "./Button";
import { Dialog } from "./Dialog";

interface Question {
  title: string;
  description: string;
  details?: ReactNode;
  /** The label of the button that goes ahead. */
  verb: string;
}

const open = createStore<(Question & { reply: (agrees: boolean) => void }) | undefined>(undefined);

export function confirm(question: Question): Promise<boolean> {
  open.get()?.reply(false);
  return new Promise((resolve) => {
    const reply = (agrees: boolean) => {
      open.set(undefined);
      resolve(agrees);
    };
    open.set({ ...question, reply });
  });
}

// Back and Forward work behind a dialog, and the question was about the screen that was left.
addEventListener("hashchange", () => open.get()?.reply(false));

export function Confirmation() {
  const question = useStore(open);
  if (!question) return null;
  const { title, description, details, verb, reply } = question;
  return (
    <Dialog key={title} title={title} description={description} onClose={() => reply(false)}>
      {details}
      <div className="flex justify-end gap-2">
        <Button onClick={() => reply(false)}>Cancel</Button>
        <Button look="primary" onClick={() => reply(true)}>
          {verb}
        </Button>
      </div>
    </Dialog>
  );
}

export function PathList({ paths }: { paths: string[] }) {
  return (
    <ul tabIndex={0} className="max-h-52 overflow-y-auto rounded-lg bg-wash px-3 py-2 font-mono text-xs leading-6 wrap-anywhere">
      {paths.map((path) => (
        <li key={path}>{path}</li>
      ))}
    </ul>
  );
}

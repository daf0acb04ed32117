// Short news of what an action did.
import { CircleAlert, CircleCheck, X } from "lucide-react";
import { createStore, useStore } from "../store";

interface Options {
  isError?: boolean;
  action?: { label: string; run: () => void };
}

const toasts = createStore<(Options & { id: number; text: string })[]>([]);
const dismiss = (id: number) => toasts.set(toasts.get().filter((shown) => shown.id !== id));
let made = 0;

export function toast(text: string, options: Options = {}): void {
  const id = made++;
  toasts.set([...toasts.get().slice(-2), { id, text, ...options }]);
  setTimeout(() => dismiss(id), options.isError || options.action ? 12_000 : 4000);
}

export function Toasts() {
  return (
    <div
      aria-live="polite"
      className="pointer-events-none fixed inset-x-4 top-14 z-50 flex flex-col items-center gap-2 lg:top-1.5"
    >
      {useStore(toasts).map(({ id, text, isError, action }) => (
        <div
          key={id}
          className="pointer-events-auto flex max-w-xl animate-rise items-start gap-2.5 rounded-xl border bg-raised px-3.5 py-2.5 shadow-float"
        >
          {isError ? <CircleAlert className="mt-0.5 text-bad" /> : <CircleCheck className="mt-0.5 text-good" />}
          <p className="max-h-60 overflow-auto whitespace-pre-wrap wrap-anywhere">{text}</p>
          {action && (
            <button
              className="shrink-0 font-medium text-accent"
              onClick={() => {
                dismiss(id);
                action.run();
              }}
            >
              {action.label}
            </button>
          )}
          <button aria-label="Dismiss" className="mt-0.5 text-faint" onClick={() => dismiss(id)}>
            <X />
          </button>
        </div>
      ))}
    </div>
  );
}

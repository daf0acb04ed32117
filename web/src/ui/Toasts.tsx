// Short news of what an action did. It has room of its own, and lies over nothing: the middle of
// the top bar on a wide screen, and otherwise a strip at the end of the page that nothing hangs from.
import { CircleAlert, CircleCheck, X } from "lucide-react";
import { createStore, useStore } from "../store";
import { useIsWide } from "../useWidth";

interface Options {
  isError?: boolean;
  action?: { label: string; run: () => void };
}

const toasts = createStore<(Options & { id: number; text: string })[]>([]);
const dismiss = (id: number) => toasts.set(toasts.get().filter((shown) => shown.id !== id));
const matters = ({ isError, action }: Options) => isError || action;
let made = 0;

/** It waits for whoever is reading it, or is about to press its button. */
function expire(id: number) {
  if (document.querySelector(`[data-toast="${id}"]:is(:hover, :focus-within)`)) setTimeout(expire, 1000, id);
  else dismiss(id);
}

/** The newest shows. An error or an offer that it hid comes back after it, if its time has not run out. */
export function toast(text: string, options: Options = {}): void {
  const id = made++;
  const earlier = toasts.get().filter((shown) => matters(shown) && shown.text !== text);
  toasts.set([...earlier.slice(-2), { id, text, ...options }]);
  setTimeout(expire, matters(options) ? 12_000 : 4000, id);
}

function Newest({ className }: { className: string }) {
  const newest = useStore(toasts).at(-1);
  if (!newest) return null;
  const { id, text, isError, action } = newest;
  return (
    <div key={id} data-toast={id} className={`flex min-w-0 animate-rise items-center gap-2.5 bg-raised ${className}`}>
      {isError ? <CircleAlert className="text-bad" /> : <CircleCheck className="text-good" />}
      <p
        tabIndex={text.length > 80 ? 0 : undefined}
        className="max-h-24 min-w-0 flex-1 overflow-y-auto leading-4.5 whitespace-pre-wrap wrap-anywhere lg:max-h-9"
      >
        {text}
      </p>
      {action && (
        <button
          className="h-7 shrink-0 font-medium text-accent"
          onClick={() => {
            dismiss(id);
            action.run();
          }}
        >
          {action.label}
        </button>
      )}
      <button aria-label="Dismiss" className="grid size-7 shrink-0 place-items-center text-faint" onClick={() => dismiss(id)}>
        <X />
      </button>
    </div>
  );
}

/** Fills what the top bar's controls leave free. */
export function ToastInBar() {
  return (
    <div aria-live="polite" className="flex min-w-0 flex-1 basis-0 justify-center lg:px-3">
      {useIsWide() && <Newest className="min-h-9 rounded-xl border border-edge py-0.5 pr-1 pl-3 shadow-card" />}
    </div>
  );
}

export function ToastStrip({ className = "" }: { className?: string }) {
  return (
    <div aria-live="polite" className={`shrink-0 ${className}`}>
      {!useIsWide() && <Newest className="border-y py-2 pr-2 pl-4" />}
    </div>
  );
}

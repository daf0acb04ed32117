// Modal dialogs. The browser's own element traps the focus and closes on Escape.
import { useMutation } from "@tanstack/react-query";
import { X } from "lucide-react";
import { createContext, use, useEffect, useId, useRef, type ReactNode } from "react";
import { SHOWN_IN_PLACE } from "../api/queries";
import { explain } from "../format";
import { Button, IconButton } from "./Button";
import { fieldsOf, type Fields } from "./forms";
import { ErrorNotice } from "./States";
import { toast } from "./Toasts";

interface Props {
  title: string;
  description?: ReactNode;
  isWide?: boolean;
  /** A little wider than usual, for lists. */
  isRoomy?: boolean;
  onClose: () => void;
  children?: ReactNode;
}

/** True under a screen that is hidden for now. Its dialogs let go of the page, and keep what is in them. */
export const IsPutAside = createContext(false);

/** It hangs from a fixed top: were it centred, an error or a new row would move all that is in it. */
export function Dialog({ title, description, isWide, isRoomy, onClose, children }: Props) {
  const [dialog, heading] = [useRef<HTMLDialogElement>(null), useId()];
  const isPutAside = use(IsPutAside);
  useEffect(() => {
    const [opener, element] = [document.activeElement, dialog.current];
    if (isPutAside || !element) return undefined;
    element.showModal();
    return () => {
      element.close();
      if (opener instanceof HTMLElement) opener.focus();
    };
  }, [dialog, isPutAside]);
  const width = isWide ? "w-248" : isRoomy ? "w-144" : "w-120";
  return (
    <dialog
      ref={dialog}
      // React hands a dialog the events of those inside it too.
      onClose={({ target }) => target === dialog.current && !isPutAside && onClose()}
      aria-labelledby={heading}
      className={`mx-auto mt-4 max-h-[calc(100dvh-2rem)] max-w-[calc(100vw-2rem)] sm:mt-[10dvh] sm:max-h-[calc(90dvh-1rem)] animate-rise rounded-2xl border bg-surface p-5 text-left text-ink shadow-float backdrop:bg-[#0c0a0980] ${width}`}
    >
      <h2 id={heading} className="pr-8 text-base font-semibold wrap-anywhere">
        {title}
      </h2>
      {description && <p className="mt-1 leading-relaxed wrap-anywhere text-soft">{description}</p>}
      <div className="mt-4 flex flex-col gap-4">{children}</div>
      <IconButton label="Close" icon={X} className="absolute top-3.5 right-3.5" onClick={onClose} />
    </dialog>
  );
}

const bringIntoView = (element: HTMLElement | null) => void element?.scrollIntoView({ block: "nearest" });

/** Progress and errors go under a dialog's buttons, which then stay where they are. */
export const Below = ({ children }: { children: ReactNode }) => (
  <div ref={bringIntoView} className="flex scroll-mb-5 flex-col gap-2">
    {children}
  </div>
);

interface FormProps extends Props {
  verb: string;
  isDestructive?: boolean;
  /** Another action, across from the buttons. */
  aside?: ReactNode;
  whileBusy?: ReactNode;
  /** The dialog closes if this resolves to anything but `false`, and shows the error if it rejects. */
  onSubmit: (fields: Fields) => Promise<unknown>;
}

export function FormDialog({ verb, isDestructive, aside, whileBusy, onSubmit, children, ...dialog }: FormProps) {
  const form = useRef<HTMLFormElement>(null);
  const submit = useMutation({
    mutationFn: onSubmit,
    // Long work goes on after its dialog is closed.
    onError: (error) => form.current || toast(explain(error), { isError: true }),
    meta: SHOWN_IN_PLACE,
  });
  return (
    <Dialog {...dialog}>
      <form
        ref={form}
        className="flex flex-col gap-4"
        onSubmit={(event) => {
          event.stopPropagation();
          submit.mutate(fieldsOf(event), { onSuccess: (result) => result !== false && dialog.onClose() });
        }}
      >
        {children}
        <div className="flex flex-wrap justify-end gap-2">
          {aside && <div className="flex-1">{aside}</div>}
          <Button onClick={dialog.onClose}>{submit.isPending && whileBusy ? "Hide" : "Cancel"}</Button>
          <Button type="submit" look={isDestructive ? "primary" : "strong"} isBusy={submit.isPending}>
            {verb}
          </Button>
        </div>
        {submit.isPending && whileBusy && <Below>{whileBusy}</Below>}
        {submit.error && (
          <Below>
            <ErrorNotice error={submit.error} />
          </Below>
        )}
      </form>
    </Dialog>
  );
}

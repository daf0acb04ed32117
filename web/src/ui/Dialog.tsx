// Modal dialogs. The browser's own element traps the focus and closes on Escape.
import { useMutation } from "@tanstack/react-query";
import { X } from "lucide-react";
import { useEffect, useId, useRef, type ReactNode } from "react";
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
  onClose: () => void;
  children?: ReactNode;
}

export function Dialog({ title, description, isWide, onClose, children }: Props) {
  const [dialog, heading] = [useRef<HTMLDialogElement>(null), useId()];
  useEffect(() => {
    const opener = document.activeElement;
    dialog.current?.showModal();
    return () => {
      if (opener instanceof HTMLElement) opener.focus();
    };
  }, [dialog]);
  return (
    <dialog
      ref={dialog}
      onClose={onClose}
      aria-labelledby={heading}
      className={`m-auto animate-rise rounded-2xl border bg-surface p-5 text-left text-ink shadow-float backdrop:bg-[#0c0a0980] ${isWide ? "w-[min(62rem,100vw-2rem)]" : "w-[min(30rem,100vw-2rem)]"}`}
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
        onSubmit={(event) =>
          submit.mutate(fieldsOf(event), { onSuccess: (result) => result !== false && dialog.onClose() })
        }
      >
        {children}
        {submit.isPending && whileBusy}
        <ErrorNotice error={submit.error} />
        <div className="flex justify-end gap-2">
          {aside && <div className="flex-1">{aside}</div>}
          <Button onClick={dialog.onClose}>{submit.isPending && whileBusy ? "Hide" : "Cancel"}</Button>
          <Button type="submit" look={isDestructive ? "primary" : "strong"} isBusy={submit.isPending}>
            {verb}
          </Button>
        </div>
      </form>
    </Dialog>
  );
}

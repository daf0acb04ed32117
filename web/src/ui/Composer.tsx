// The box in which a prompt is written.
import { ArrowUp, Sparkles, TriangleAlert } from "lucide-react";
import type { KeyboardEvent, ReactNode } from "react";
import { setDraft, useDrafts } from "../drafts";
import { useModelName } from "../model";
import { links } from "../route";
import { buttonClass, IconButton } from "./Button";

interface Props {
  draftKey: string;
  label: string;
  placeholder: string;
  isLarge?: boolean;
  isBusy: boolean;
  onSend: (prompt: string) => void;
  tools?: ReactNode;
  /** Takes the place of the send button. */
  stop?: ReactNode;
}

export function Composer({ draftKey, label, placeholder, isLarge, isBusy, onSend, tools, stop }: Props) {
  const text = useDrafts()[draftKey]?.text ?? "";
  const model = useModelName();
  const canSend = text.trim() !== "" && model !== "" && !isBusy && !stop;
  const send = () => canSend && onSend(text.trim());
  // A phone's keyboard has no Shift+Enter.
  const isTouch = matchMedia("(pointer: coarse)").matches;
  const sendOnEnter = (event: KeyboardEvent) => {
    if (event.key !== "Enter" || event.shiftKey || event.nativeEvent.isComposing || isTouch) return;
    event.preventDefault();
    send();
  };
  return (
    <div
      className={`rounded-2xl border border-edge/80 bg-raised transition has-[textarea:focus]:border-faint/70 ${isLarge ? "shadow-float" : "shadow-card"}`}
    >
      <textarea
        aria-label={label}
        placeholder={placeholder}
        autoFocus={isLarge}
        data-enter-sends={!isTouch || undefined}
        value={text}
        onChange={(event) => setDraft(draftKey, { text: event.target.value })}
        onKeyDown={sendOnEnter}
        className={`block max-h-60 w-full resize-none field-sizing-content outline-none max-sm:text-base ${isLarge ? "min-h-24 px-4.5 pt-4 text-base" : "min-h-14 px-3.5 pt-3"}`}
      />
      <div className="flex items-center gap-0.5 p-2">
        {tools}
        {model !== undefined && (
          <a
            href={links.settings("model")}
            title="Choose the model"
            className={`${buttonClass("quiet", "h-8 px-2 text-xs")} min-w-0 shrink! [&>svg]:size-3.5`}
          >
            {model ? <Sparkles /> : <TriangleAlert className="text-warn" />}
            <span className={model ? "truncate" : "text-warn"}>{model || "Connect a model first"}</span>
          </a>
        )}
        <span className="flex-1" />
        {stop || (
          <IconButton
            label="Send"
            icon={ArrowUp}
            look="primary"
            isBusy={isBusy}
            disabled={!canSend}
            onClick={send}
            className="disabled:bg-ink/10 disabled:text-faint disabled:opacity-100 disabled:shadow-none [&>svg]:stroke-[2.5]"
          />
        )}
      </div>
    </div>
  );
}

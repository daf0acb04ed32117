// The box in which a prompt is written, and its images are attached.
import { ArrowUp, ImagePlus } from "lucide-react";
import { useRef, useState, type ClipboardEvent, type DragEvent, type KeyboardEvent, type ReactNode } from "react";
import { setDraft, useDrafts } from "../drafts";
import { useModelName } from "../model";
import { IconButton } from "../ui/Button";
import { ErrorNotice } from "../ui/States";
import { ElementChip, ErrorsChip, Thumbnail } from "./Attached";
import { setAttachments, useAttach, useAttachments } from "./attachments";
import { changeExtras, useExtras } from "./extras";
import { addressOf, IMAGE_LIMITS, MOST_IMAGES } from "./images";
import type { Message } from "./message";
import { ModeSwitch, useMode, type Mode } from "./modes";

interface Props {
  draftKey: string;
  label: string;
  placeholder: string;
  modes: Mode[];
  isLarge?: boolean;
  isBusy: boolean;
  onSend: (message: Message) => void;
  tools?: ReactNode;
  /** Beside the send button. */
  stop?: ReactNode;
}

/** Handlers that take files which are dropped or pasted, and leave text alone. */
function useIncomingFiles(take: (files: File[]) => void) {
  const [isOver, setOver] = useState(false);
  const onDragOver = (event: DragEvent) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    setOver(true);
  };
  const onDrop = (event: DragEvent) => {
    setOver(false);
    if (event.dataTransfer.files.length === 0) return;
    event.preventDefault();
    take([...event.dataTransfer.files]);
  };
  const onPaste = (event: ClipboardEvent) => {
    const { files, types } = event.clipboardData;
    // Office programs put a picture of the copied text beside the text.
    if (files.length === 0 || (types.includes("text/plain") && types.includes("text/html"))) return;
    event.preventDefault();
    take([...files]);
  };
  return { isOver, handlers: { onDragOver, onDragLeave: () => setOver(false), onDrop, onPaste } };
}

export function Composer({ draftKey, label, placeholder, modes, isLarge, isBusy, onSend, tools, stop }: Props) {
  const text = useDrafts()[draftKey]?.text ?? "";
  const [images, mode, model] = [useAttachments(draftKey), useMode(draftKey), useModelName()];
  const [attach, extras] = [useAttach(draftKey), useExtras(draftKey)];
  const { isOver, handlers } = useIncomingFiles(attach.mutate);
  const field = useRef<HTMLTextAreaElement>(null);
  const chooser = useRef<HTMLInputElement>(null);

  const isReady = model !== "" && !isBusy && !attach.isPending;
  const canSend = isReady && text.trim() !== "" && images.length <= MOST_IMAGES;
  const send = () => {
    if (!canSend) return;
    attach.reset();
    onSend({ prompt: text.trim(), mode, images, ...extras });
  };
  // A phone's keyboard has no Shift+Enter.
  const isTouch = matchMedia("(pointer: coarse)").matches;
  const sendOnEnter = (event: KeyboardEvent) => {
    if (event.key !== "Enter" || event.shiftKey || event.nativeEvent.isComposing || isTouch) return;
    event.preventDefault();
    send();
  };
  const drop = (name: keyof typeof extras) => {
    changeExtras(draftKey, { [name]: undefined });
    field.current?.focus();
  };
  const remove = (index: number) => {
    attach.reset();
    setAttachments(draftKey, images.toSpliced(index, 1));
    field.current?.focus();
  };
  return (
    <div
      {...handlers}
      className={`relative rounded-2xl border border-edge/80 bg-raised transition has-[textarea:focus]:border-faint ${isLarge ? "shadow-float" : "shadow-card"}`}
    >
      <div className="flex flex-col items-start gap-2.5 px-3 pt-3 empty:hidden">
        {extras.element && <ElementChip element={extras.element} onRemove={() => drop("element")} />}
        <ErrorsChip errors={extras.browser_errors ?? []} onRemove={() => drop("browser_errors")} />
        {images.length > 0 && (
          <div className="flex flex-wrap items-end gap-2.5">
            {images.map((image, index) => (
              <Thumbnail key={index} name={image.name} src={addressOf(image)} onRemove={() => remove(index)} />
            ))}
            <span className={`text-xs ${images.length > MOST_IMAGES ? "text-bad" : "text-faint"}`}>
              {images.length} of {MOST_IMAGES} images
            </span>
          </div>
        )}
        <ErrorNotice error={attach.error} />
      </div>
      <textarea
        ref={field}
        id={draftKey}
        aria-label={label}
        placeholder={placeholder}
        autoFocus={isLarge}
        data-enter-sends={!isTouch || undefined}
        value={text}
        onChange={(event) => setDraft(draftKey, { text: event.target.value })}
        onKeyDown={sendOnEnter}
        className={`block max-h-60 w-full resize-none field-sizing-content outline-none max-sm:text-base ${isLarge ? "min-h-28 px-4.5 pt-4 text-base" : "min-h-14 px-3.5 pt-3"}`}
      />
      <div className="flex items-center gap-1 p-2">
        <IconButton
          label="Attach images"
          title={`Attach, paste or drop images. ${IMAGE_LIMITS}`}
          icon={ImagePlus}
          isBusy={attach.isPending}
          onClick={() => chooser.current?.click()}
        />
        <input
          ref={chooser}
          hidden
          multiple
          type="file"
          name="images"
          accept="image/png,image/jpeg,image/webp,image/gif"
          onChange={({ target }) => {
            attach.mutate([...(target.files ?? [])]);
            // Otherwise the same file could not be chosen again.
            target.value = "";
          }}
        />
        <ModeSwitch draftKey={draftKey} modes={modes} />
        {tools}
        <span className="-ml-1 flex-1" />
        {stop}
        <IconButton
          label="Send"
          icon={ArrowUp}
          look="primary"
          isBusy={isBusy}
          disabled={!canSend && !isBusy}
          onClick={() => {
            send();
            // The button is about to be disabled, and would take the focus with it.
            if (!isTouch) field.current?.focus();
          }}
          className="disabled:bg-ink/10 disabled:text-faint disabled:opacity-100 disabled:shadow-none [&>svg]:stroke-[2.5]"
        />
      </div>
      {isOver && (
        <p className="pointer-events-none absolute -inset-px grid place-content-center rounded-2xl border-2 border-dashed border-info bg-raised px-4 text-center">
          <span className="font-medium">Drop to attach</span>
          <span className="text-xs text-soft">{IMAGE_LIMITS}</span>
        </p>
      )}
    </div>
  );
}

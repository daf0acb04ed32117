// What goes with a prompt's words: images, the element that was pointed at, and the app's errors.
import { Bug, MousePointerClick, X } from "lucide-react";
import { count } from "../format";
import { Enlargeable } from "../ui/Enlargeable";

function Remove({ label, className, onClick }: { label: string; className: string; onClick: () => void }) {
  return (
    <button
      type="button"
      aria-label={label}
      title={label}
      onClick={onClick}
      className={`grid size-6 shrink-0 place-items-center text-soft hover:text-ink ${className}`}
    >
      <X className="size-3.5" />
    </button>
  );
}

export function Thumbnail({ name, src, onRemove }: { name: string; src: string; onRemove?: () => void }) {
  return (
    <div className="relative">
      <Enlargeable src={src} alt={name} className="size-14 rounded-lg border *:object-contain" />
      {onRemove && (
        <Remove
          label={`Remove ${name}`}
          className="absolute -top-2 -right-2 rounded-full border bg-raised shadow-card"
          onClick={onRemove}
        />
      )}
    </div>
  );
}

interface ChipProps {
  element: { source?: string; description?: string };
  onRemove?: () => void;
}

export function ElementChip({ element: { source = "", description = "" }, onRemove }: ChipProps) {
  return (
    <div
      title={`${description}\n${source}`.trim()}
      className="flex h-7 max-w-full items-center gap-1.5 rounded-lg border border-info/25 bg-info/8 px-2 text-xs"
    >
      <MousePointerClick className="size-3.5 text-info" />
      <span className="truncate font-medium">{description.split("\n")[0]}</span>
      {/* A long path is cut at its start, so that the file and the line stay. */}
      {source && (
        <code dir="rtl" className="max-w-1/2 shrink-0 truncate text-soft">
          <bdi dir="ltr">{source}</bdi>
        </code>
      )}
      {onRemove && <Remove label="Remove the element" className="-mr-1.5 rounded-md" onClick={onRemove} />}
    </div>
  );
}

export function ErrorsChip({ errors, onRemove }: { errors: string[]; onRemove?: () => void }) {
  if (errors.length === 0) return null;
  return (
    <div className="flex h-7 items-center gap-1.5 rounded-lg bg-wash px-2 text-xs font-medium text-soft">
      <Bug className="size-3.5" /> {count(errors.length, "error")} from the app
      {onRemove && <Remove label="Remove the errors" className="-mr-1.5 rounded-md" onClick={onRemove} />}
    </div>
  );
}

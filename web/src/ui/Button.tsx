// Buttons, with a label or with an icon alone.
import { LoaderCircle, type LucideIcon } from "lucide-react";
import type { ComponentProps } from "react";

const LOOKS = {
  primary: "bg-brand text-white shadow-card not-disabled:hover:brightness-95",
  strong: "bg-ink text-canvas not-disabled:hover:opacity-85",
  plain: "border border-edge/70 bg-raised shadow-card not-disabled:hover:border-faint/60",
  quiet: "text-soft not-disabled:hover:bg-wash not-disabled:hover:text-ink aria-pressed:bg-wash aria-pressed:text-ink",
};

export const buttonClass = (look: keyof typeof LOOKS, shape = "h-8 px-3"): string =>
  `inline-flex shrink-0 items-center justify-center gap-1.5 rounded-lg font-medium whitespace-nowrap transition disabled:opacity-45 aria-disabled:cursor-default aria-disabled:opacity-60 ${shape} ${LOOKS[look]}`;

interface Props extends ComponentProps<"button"> {
  look?: keyof typeof LOOKS;
  icon?: LucideIcon;
  isBusy?: boolean;
  isSmall?: boolean;
}

export const Spinner = () => <LoaderCircle className="animate-spin" />;

/** While it is busy it ignores presses, but keeps its size and the focus, which a disabled button would lose. */
export function Button({ look = "plain", icon: Icon, isBusy, isSmall, className = "", children, ...rest }: Props) {
  const shape = children === undefined ? "size-8" : isSmall ? "h-7 px-2.5 text-xs [&_svg]:size-3.5" : undefined;
  return (
    <button
      type="button"
      {...rest}
      aria-disabled={isBusy || undefined}
      onClick={isBusy ? (event) => event.preventDefault() : rest.onClick}
      className={`${buttonClass(look, shape)} ${className}`}
    >
      {Icon && (isBusy ? <Spinner /> : <Icon />)}
      {isBusy && !Icon ? (
        <span className="grid place-items-center *:[grid-area:1/1]">
          <span className="flex items-center gap-1.5 opacity-0">{children}</span>
          <Spinner />
        </span>
      ) : (
        children
      )}
    </button>
  );
}

export function IconButton({ label, ...rest }: Props & { label: string; icon: LucideIcon }) {
  return <Button look="quiet" aria-label={label} title={label} {...rest} />;
}

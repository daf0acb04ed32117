// A button that opens a list of actions, by pointer or with the arrow keys.
import type { LucideIcon } from "lucide-react";
import { useId, useRef, type KeyboardEvent, type ReactNode, type ToggleEvent } from "react";
import { buttonClass } from "./Button";

const MARGIN = 8;

const itemsOf = (menu: HTMLElement) => [...menu.querySelectorAll<HTMLElement>("[role=menuitem]:enabled")];

function moveFocus(event: KeyboardEvent<HTMLElement>) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.key === "Tab") event.currentTarget.hidePopover();
  if (!step) return;
  event.preventDefault();
  const items = itemsOf(event.currentTarget);
  items.at((items.findIndex((item) => item === document.activeElement) + step) % items.length)?.focus();
}

interface Props {
  label: string;
  face: ReactNode;
  className?: string;
  /** In pixels. */
  width?: number;
  children: ReactNode;
}

export function Menu({ label, face, className = buttonClass("quiet", "size-8"), width = 224, children }: Props) {
  const [id, button] = [useId(), useRef<HTMLButtonElement>(null)];
  const place = ({ currentTarget: { style } }: ToggleEvent<HTMLElement>) => {
    const box = button.current?.getBoundingClientRect();
    if (!box) return;
    const left = box.left < innerWidth * 0.7 ? box.left : box.right - width;
    const opensUp = box.top > innerHeight * 0.7;
    style.left = `${Math.max(MARGIN, Math.min(left, innerWidth - width - MARGIN))}px`;
    style.top = opensUp ? "auto" : `${box.bottom + 4}px`;
    style.bottom = opensUp ? `${innerHeight - box.top + 4}px` : "auto";
  };
  return (
    <>
      <button
        ref={button}
        type="button"
        popoverTarget={id}
        aria-haspopup="menu"
        aria-label={label}
        className={className}
      >
        {face}
      </button>
      <div
        id={id}
        popover="auto"
        role="menu"
        aria-label={label}
        tabIndex={-1}
        style={{ width }}
        className="animate-rise rounded-xl border border-edge/70 bg-raised p-1 text-sm font-normal text-ink shadow-float"
        onBeforeToggle={place}
        onToggle={(event) => event.newState === "open" && itemsOf(event.currentTarget)[0]?.focus()}
        onKeyDown={moveFocus}
        onClick={(event) => event.currentTarget.hidePopover()}
      >
        {children}
      </div>
    </>
  );
}

interface ItemProps {
  icon: LucideIcon;
  onClick: () => void;
  isDestructive?: boolean;
  disabled?: boolean;
  /** What it is for, under its name. */
  hint?: string;
  children: ReactNode;
}

export function MenuItem({ icon: Icon, isDestructive, hint, children, ...rest }: ItemProps) {
  const id = useId();
  const colour = isDestructive ? "text-bad" : "[&>svg]:text-faint";
  return (
    <button
      type="button"
      role="menuitem"
      aria-describedby={hint && id}
      {...rest}
      className={`flex min-h-8 w-full items-center gap-2.5 rounded-lg px-2.5 text-left -outline-offset-2 focus-visible:bg-wash enabled:hover:bg-wash disabled:opacity-45 ${colour}`}
    >
      <Icon />
      {hint ? (
        <span className="py-1.5 font-medium">
          {children}
          <span id={id} aria-hidden className="block text-xs font-normal text-soft">
            {hint}
          </span>
        </span>
      ) : (
        children
      )}
    </button>
  );
}

export const MenuRule = () => <hr className="-mx-1 my-1" />;

// Check boxes, radio buttons, and rows of links of which one is the current page.
import type { LucideIcon } from "lucide-react";
import type { ComponentProps, ReactNode } from "react";

interface CheckProps extends ComponentProps<"input"> {
  label: string;
  hint?: ReactNode;
}

export function Check({ label, hint, ...input }: CheckProps) {
  return (
    <label className="flex gap-2.5">
      <input type="checkbox" {...input} className="mt-0.5 size-4 shrink-0 accent-ink" />
      <span className="min-w-0">
        <span className="block font-medium">{label}</span>
        {hint && <span className="text-xs text-faint">{hint}</span>}
      </span>
    </label>
  );
}

export interface Option {
  value: string;
  label: string;
  hint: string;
  Icon: LucideIcon;
}

export function Radios(props: { name: string; legend: string; options: Option[]; chosen: string }) {
  return (
    <fieldset className="min-w-0">
      <legend className="mb-1.5 font-medium">{props.legend}</legend>
      <div className="divide-y overflow-hidden rounded-lg border border-edge">
        {props.options.map(({ value, label, hint, Icon }) => (
          <label key={value} className="flex cursor-pointer items-center gap-3 px-3 py-2 has-checked:bg-wash">
            <Icon className="text-faint" />
            <span className="min-w-0 flex-1">
              <span className="block font-medium">{label}</span>
              <span className="text-xs text-faint">{hint}</span>
            </span>
            <input
              type="radio"
              name={props.name}
              value={value}
              defaultChecked={value === props.chosen}
              className="size-4 shrink-0 accent-ink"
            />
          </label>
        ))}
      </div>
    </fieldset>
  );
}

interface Pages {
  label: string;
  pages: { label: string; href: string; isCurrent: boolean }[];
}

/** The parts of one screen. It fills the height of its bar. */
export function Tabs({ label, pages }: Pages) {
  return (
    <nav aria-label={label} className="flex h-11 min-w-0 gap-4 overflow-x-auto [scrollbar-width:none] sm:gap-5">
      {pages.map((page) => (
        <a
          key={page.href}
          href={page.href}
          aria-current={page.isCurrent && "page"}
          className="flex items-center border-y-2 border-transparent font-medium whitespace-nowrap text-soft -outline-offset-2 hover:text-ink aria-[current=page]:border-b-ink aria-[current=page]:text-ink"
        >
          {page.label}
        </a>
      ))}
    </nav>
  );
}

/** The same screen, about another thing. */
export function Switch({ label, pages }: Pages) {
  return (
    <nav aria-label={label} className="flex w-fit shrink-0 rounded-lg bg-wash p-0.5 text-xs">
      {pages.map((page) => (
        <a
          key={page.href}
          href={page.href}
          aria-current={page.isCurrent && "page"}
          className="flex h-7 items-center rounded-md px-2.5 font-medium whitespace-nowrap text-soft hover:text-ink aria-[current=page]:bg-raised aria-[current=page]:text-ink aria-[current=page]:shadow-card aria-[current=page]:ring aria-[current=page]:ring-edge/70"
        >
          {page.label}
        </a>
      ))}
    </nav>
  );
}

// A titled part of a page, and the list of rows that usually fills it.
import type { ReactNode } from "react";

export function Section(props: { title: string; description?: ReactNode; action?: ReactNode; children: ReactNode }) {
  return (
    <section className="flex flex-col gap-4">
      <div className="flex flex-wrap items-end gap-x-4 gap-y-2">
        <div className="min-w-0 flex-1 basis-60">
          <h2 className="text-base font-semibold">{props.title}</h2>
          <p className="mt-0.5 leading-relaxed text-soft">{props.description}</p>
        </div>
        {props.action}
      </div>
      {props.children}
    </section>
  );
}

export function Rows({ empty, children }: { empty?: ReactNode; children: ReactNode[] }) {
  if (children.length > 0) return <ul className="card divide-y">{children}</ul>;
  return empty && <div data-compact className="rounded-xl border border-dashed border-edge">{empty}</div>;
}

export function Row(props: { lead?: ReactNode; title: ReactNode; detail?: ReactNode; children?: ReactNode }) {
  return (
    <li className="flex min-h-13 flex-wrap items-center gap-x-3 gap-y-1.5 px-4 py-2.5">
      {props.lead}
      <div className="min-w-0 flex-1 basis-44 wrap-anywhere">
        <div className="font-medium">{props.title}</div>
        <div className="text-xs text-faint">{props.detail}</div>
      </div>
      <div className="ml-auto flex flex-wrap items-center justify-end gap-1.5 empty:hidden">{props.children}</div>
    </li>
  );
}

/** A tab's scrolling column of sections. */
export function Page({ isWide, children }: { isWide?: boolean; children: ReactNode }) {
  return (
    <div className="min-h-0 flex-1 overflow-y-auto">
      <div className={`mx-auto flex flex-col gap-10 px-4 py-6 sm:py-8 ${isWide ? "max-w-4xl" : "max-w-2xl"}`}>
        {children}
      </div>
    </div>
  );
}

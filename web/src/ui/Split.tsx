// A list beside the detail of one of its entries. A narrow screen shows one of the two.
import { ArrowLeft } from "lucide-react";
import type { ReactNode } from "react";
import { buttonClass } from "./Button";

export const BAR = "flex h-11 shrink-0 items-center border-b";

interface Props {
  title: string;
  tools: ReactNode;
  list: ReactNode;
  isOnDetail: boolean;
  children: ReactNode;
}

export function Split({ title, tools, list, isOnDetail, children }: Props) {
  return (
    <div className="flex min-h-0 flex-1">
      <section
        aria-label={title}
        className={`min-w-0 flex-1 flex-col lg:flex lg:w-60 lg:flex-none lg:border-r ${isOnDetail ? "hidden" : "flex"}`}
      >
        <div className={`${BAR} gap-0.5 pr-2 pl-4`}>
          <h2 className="flex-1 font-medium">{title}</h2>
          {tools}
        </div>
        <div className="flex-1 overflow-y-auto">{list}</div>
      </section>
      <div className={`min-w-0 flex-1 flex-col lg:flex ${isOnDetail ? "flex" : "hidden"}`}>{children}</div>
    </div>
  );
}

export function DetailBar({ back, children }: { back: string; children: ReactNode }) {
  return (
    <div className={`${BAR} gap-1.5 px-2 lg:pl-4`}>
      <a href={back} aria-label="Back to the list" className={`${buttonClass("quiet", "size-8")} lg:hidden`}>
        <ArrowLeft />
      </a>
      {children}
    </div>
  );
}

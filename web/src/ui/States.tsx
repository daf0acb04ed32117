// What stands in for content that is loading, missing or broken.
import { CircleAlert, CircleCheck, Info, TriangleAlert, type LucideIcon } from "lucide-react";
import type { ReactNode } from "react";
import { explain } from "../format";
import { Button, Spinner } from "./Button";

export function Empty(props: { icon: LucideIcon; title: string; children?: ReactNode; action?: ReactNode }) {
  return (
    <div className="m-auto flex max-w-md flex-col items-center px-6 py-10 text-center in-data-compact:py-4">
      <div className="mb-4 grid size-11 place-items-center rounded-xl border bg-raised text-soft shadow-card in-data-compact:hidden">
        <props.icon className="size-5" />
      </div>
      <h2 className="text-[15px] font-semibold in-data-compact:text-sm">{props.title}</h2>
      <p className="mt-1 leading-relaxed wrap-anywhere text-soft">{props.children}</p>
      {props.action && <div className="mt-5 flex flex-wrap justify-center gap-2">{props.action}</div>}
    </div>
  );
}

export function Problem({ error, retry }: { error: Error; retry: () => void }) {
  return (
    <div role="alert" className="m-auto">
      <Empty icon={CircleAlert} title="Something went wrong" action={<Button onClick={retry}>Try again</Button>}>
        {explain(error)}
      </Empty>
    </div>
  );
}

export function Loading() {
  return (
    <output aria-label="Loading" className="m-auto flex justify-center p-10 text-faint">
      <Spinner />
    </output>
  );
}

interface Query<T> {
  data: T | undefined;
  error: Error | null;
  refetch: () => unknown;
}

/** Keeps showing what it has when a later refresh fails. */
export function Loaded<T>({ query, children }: { query: Query<T>; children: (data: T) => ReactNode }) {
  if (query.data !== undefined) return children(query.data);
  return query.error ? <Problem error={query.error} retry={() => query.refetch()} /> : <Loading />;
}

const TONES = {
  good: [CircleCheck, "border-good/25 bg-good/8 [&>svg]:text-good"],
  info: [Info, "border-info/25 bg-info/8 [&>svg]:text-info"],
  warn: [TriangleAlert, "border-warn/25 bg-warn/8 [&>svg]:text-warn"],
  bad: [CircleAlert, "border-bad/25 bg-bad/8 [&>svg]:text-bad"],
} as const;

export function Notice({
  tone,
  children,
  action,
}: {
  tone: keyof typeof TONES;
  children: ReactNode;
  action?: ReactNode;
}) {
  const [Icon, colours] = TONES[tone];
  return (
    <div
      role={tone === "bad" ? "alert" : "status"}
      className={`flex flex-wrap gap-x-2.5 gap-y-2 rounded-lg border px-3 py-2 text-left ${colours}`}
    >
      <Icon className={action ? "mt-1.5" : "mt-0.5"} />
      <div
        // A long text scrolls, which the keyboard must be able to do too.
        ref={(box) => void (box && box.scrollHeight > box.clientHeight && (box.tabIndex = 0))}
        className="max-h-48 min-w-40 flex-1 self-center overflow-auto whitespace-pre-wrap wrap-anywhere"
      >
        {children}
      </div>
      {action && <div className="flex flex-wrap items-center gap-1.5">{action}</div>}
    </div>
  );
}

export const ErrorNotice = ({ error }: { error?: { message: string } | null }) =>
  error && <Notice tone="bad">{explain(error)}</Notice>;

// What one user has, against their quotas.
import type { User, UserUsage } from "../api/types";
import { amount } from "../format";

const MIB = 2 ** 20;

const number = (value: number) => value.toLocaleString("en", { maximumFractionDigits: 1 });

/** In the units of the quota. */
function storage(mebibytes: number): string {
  if (mebibytes < 1) return `${Math.ceil(mebibytes * 1024)} KiB`;
  return mebibytes < 1024 ? `${number(mebibytes)} MiB` : `${number(mebibytes / 1024)} GiB`;
}

export const QUOTAS = [
  { name: "projects", label: "Projects", unit: "", show: number, used: (usage: UserUsage) => usage.projects },
  {
    name: "storage_mb",
    label: "Storage",
    unit: "MiB",
    show: storage,
    used: (usage: UserUsage) => usage.storage_bytes / MIB,
  },
  { name: "previews", label: "Live previews", unit: "", show: number, used: (usage: UserUsage) => usage.previews },
] as const;

export type Quota = (typeof QUOTAS)[number];

const limitOf = (user: User, { name }: Quota) =>
  user.quota_modes?.[name] === "none" ? 0 : user.quotas?.[name] || Infinity;

const WORDS = new Map([
  [0, ", none allowed"],
  [Infinity, ", no limit"],
]);

function Meter(props: { label: string; used?: number; most?: number; show: (value: number) => string }) {
  const { label, used, most, show } = props;
  const share = used && most !== undefined ? Math.min(1, used / most) : 0;
  return (
    <div className="min-w-0">
      <dt className="text-faint">{label}</dt>
      <dd className="tabular-nums">
        <span className="font-medium">{used === undefined ? "…" : show(used)}</span>
        {most !== undefined && <span className="text-soft">{WORDS.get(most) ?? ` of ${show(most)}`}</span>}
        <div aria-hidden className={`mt-1 h-1 overflow-hidden rounded-full ${most && most < Infinity ? "bg-ink/10" : ""}`}>
          <div className={`h-full ${share < 0.9 ? "bg-ink" : "bg-bad"}`} style={{ width: `${share * 100}%` }} />
        </div>
      </dd>
    </div>
  );
}

/** It has its full size before the figures arrive. */
export function Usage({ user, usage, budget }: { user: User; usage?: UserUsage; budget?: number }) {
  return (
    <dl className="grid grid-cols-2 gap-x-5 gap-y-2 text-xs sm:grid-cols-3 lg:grid-cols-5">
      {QUOTAS.map((quota) => (
        <Meter
          key={quota.name}
          label={quota.label}
          used={usage && quota.used(usage)}
          most={limitOf(user, quota)}
          show={quota.show}
        />
      ))}
      <Meter label="Published apps" used={usage?.apps} show={number} />
      <Meter label="Spent this month" used={usage?.spent} most={budget} show={amount} />
    </dl>
  );
}

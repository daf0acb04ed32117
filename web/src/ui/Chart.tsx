// Bars or lines over time, with the values under the pointer in words.
import { useState, type PointerEvent } from "react";

export interface Series {
  name: string;
  /** A text colour. */
  className: string;
  /** One for each time. A line has a gap where there is none. */
  values: (number | undefined)[];
}

interface Props {
  title: string;
  /** The figure for the whole span. */
  summary: string;
  kind: "bars" | "lines";
  times: string[];
  series: Series[];
  format: (value: number) => string;
}

/** The least of 1, 2, 5, 10, 20… that is at least `value`. */
function roundUp(value: number): number {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return power * ([1, 2, 5].find((step) => step * power >= value) ?? 10);
}

// The picture is one unit wide for each time, and one unit high.
const bars = (values: Series["values"], top: number) =>
  values.map((value, x) => (value ? `M${x + 0.12} 1v${-Math.max(value / top, 0.02)}h.76V1z` : "")).join("");

// With round caps, `h0` draws a value that has no neighbours as a dot.
const line = (values: Series["values"], top: number) =>
  values
    .map((value, x) =>
      value === undefined ? "" : `${values[x - 1] === undefined ? "M" : "L"}${x + 0.5} ${1 - value / top}h0`,
    )
    .join("");

export function Chart({ title, summary, kind, times, series, format }: Props) {
  const [pointed, setPointed] = useState<number>();
  const most = Math.max(0, ...series.flatMap(({ values }) => values.map((value) => value ?? 0)));
  const top = roundUp(most);
  const isLong = Date.parse(times.at(-1) ?? "") - Date.parse(times[0]) > 12 * 3600_000;
  const timeAt = (index: number) =>
    times.length > 0 &&
    new Date(times.at(index) ?? "").toLocaleString([], {
      weekday: isLong ? "short" : undefined,
      hour: "numeric",
      minute: "2-digit",
    });
  const point = ({ currentTarget, clientX }: PointerEvent) => {
    const { left, width } = currentTarget.getBoundingClientRect();
    setPointed(Math.max(0, Math.min(times.length - 1, Math.floor(((clientX - left) / width) * times.length))));
  };
  return (
    <figure aria-label={title} className="card min-w-0 p-3.5">
      <figcaption>
        <span className="block text-xs text-soft">{title}</span>
        <span className="text-xl font-semibold tracking-tight tabular-nums">{summary}</span>
      </figcaption>
      <p className="mt-1 h-4 text-right text-[11px] text-faint tabular-nums">{most > 0 && format(top)}</p>
      <svg
        aria-hidden
        viewBox={`0 0 ${times.length || 1} 1`}
        preserveAspectRatio="none"
        onPointerMove={point}
        onPointerDown={point}
        onPointerLeave={() => setPointed(undefined)}
        className="h-20 w-full overflow-visible border-y border-b-edge [border-top-style:dashed]"
      >
        {pointed !== undefined && <rect x={pointed} width={1} height={1} className="fill-ink/10" />}
        {series.map(({ name, className, values }) => (
          <path
            key={name}
            d={(kind === "bars" ? bars : line)(values, top)}
            vectorEffect="non-scaling-stroke"
            strokeLinecap="round"
            strokeLinejoin="round"
            className={`${className} ${kind === "bars" ? "fill-current" : "fill-none stroke-current stroke-2"}`}
          />
        ))}
      </svg>
      <p className="mt-1 flex justify-between text-[11px] text-faint">
        <span>{timeAt(pointed ?? 0)}</span>
        {pointed === undefined && <span>Now</span>}
      </p>
      <ul className="mt-1.5 flex flex-wrap gap-x-3 text-xs text-soft tabular-nums">
        {series.map(({ name, className, values }) => {
          const value = pointed === undefined ? undefined : values[pointed];
          return (
            <li key={name} className="flex items-center gap-1.5">
              <span className={`size-2 rounded-xs bg-current ${className}`} />
              {name} {value !== undefined && <b className="font-medium text-ink">{format(value)}</b>}
            </li>
          );
        })}
      </ul>
    </figure>
  );
}

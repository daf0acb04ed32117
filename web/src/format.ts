// Numbers, times and errors in words.
import { plain } from "./plain";

export { plain };

export const count = (number: number, noun: string): string =>
  `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  const seconds = Math.round(ms / 1000);
  return seconds < 60 ? `${seconds} s` : `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
}

export function size(bytes: number): string {
  if (bytes < 1000) return `${bytes} B`;
  if (bytes < 1e6) return `${(bytes / 1e3).toFixed(1)} kB`;
  return bytes < 1e9 ? `${(bytes / 1e6).toFixed(1)} MB` : `${(bytes / 1e9).toFixed(1)} GB`;
}

/** Money, in the currency of the server's prices, which has no name. A task often costs less than a cent. */
export const amount = (money: number): string =>
  money > 0 && money < 0.1
    ? money.toLocaleString("en", { maximumSignificantDigits: 2 })
    : money.toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: 2 });

/** Such as "Mar 4, 2027, 2:05 PM", in the reader's zone. */
export const dateAndTime = (time: string): string =>
  new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

const UNITS = [
  ["year", 365 * 86400],
  ["month", 30 * 86400],
  ["day", 86400],
  ["hour", 3600],
  ["minute", 60],
] as const;

/** Such as "3 hours ago" or "in 2 days". */
export function relative(time: string): string {
  const seconds = (Date.parse(time) - Date.now()) / 1000;
  const unit = UNITS.find(([, length]) => Math.abs(seconds) >= length * 0.95);
  return unit ? new Intl.RelativeTimeFormat("en").format(Math.round(seconds / unit[1]), unit[0]) : "just now";
}

export const capitalized = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

export const explain = (error: { message: string }): string => plain(error.message);

// oxlint-disable-next-line no-control-regex -- A terminal's escape sequences are what it removes.
const ESCAPES = /\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)?|[\0-\x08\x0b-\x1f\x7f]/g;

export const withoutEscapes = (text: string): string => text.replace(ESCAPES, "");

/** The lines of a stack trace that are not about the app's own code. They would bury its message. */
const FOREIGN_FRAMES = /^ +at .*(?:\/node_modules\/|\bnode:).*\n?/gm;

export const readableOutput = (text: string): string => withoutEscapes(text).replace(FOREIGN_FRAMES, "");

const FRAMEWORKS: Record<string, string | undefined> = {
  fullstack: "React with a database",
  next: "Next.js",
  static: "Plain HTML",
  sveltekit: "SvelteKit",
};

export const frameworkName = (name: string): string => FRAMEWORKS[name] ?? capitalized(name);

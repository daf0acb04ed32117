// What the page in the frame may tell the console (P5). The app can forge all of it, so it is
// only ever shown as text, or passed to the agent as untrusted data at the user's click.
import { withoutEscapes } from "../../format";

export interface Report {
  /** `load` is a new document; `sign-in` is a password field that got the focus; `no-storage` is a lost write. */
  kind: "load" | "path" | "error" | "sign-in" | "no-storage";
  text: string;
}

const KINDS = ["load", "path", "error", "sign-in", "no-storage"] as const;
const MAX_CHARACTERS = 2000;

export function reportIn(
  event: MessageEvent<unknown>,
  frame: Window | null | undefined,
  origin: string,
): Report | undefined {
  if (!frame || event.source !== frame || event.origin !== origin) return undefined;
  const { data } = event;
  if (typeof data !== "object" || !data || !("redstone" in data) || !("text" in data)) return undefined;
  const kind = KINDS.find((known) => known === data.redstone);
  if (!kind || typeof data.text !== "string") return undefined;
  return { kind, text: withoutEscapes(data.text.slice(0, MAX_CHARACTERS)).toWellFormed() };
}

/** The path that `text` names on `origin`, or the root if it leads elsewhere. */
export function pathOn(origin: string, text: string): string {
  const url = URL.parse(text, origin);
  return url?.origin === origin ? url.pathname.replace(/^\/+/, "/") + url.search + url.hash : "/";
}

// The transport under client.ts: JSON, pages, server-sent events and the one error shape.
import { EventSourceParserStream } from "eventsource-parser/stream";
import type { Failure } from "./types";

export class ApiError extends Error {
  readonly code: string;

  constructor({ code, message }: Failure) {
    super(message);
    this.code = code;
  }
}

export const hasCode = (error: unknown, code: string): boolean => error instanceof ApiError && error.code === code;

const unreachable = () =>
  new ApiError({ code: "UNAVAILABLE", message: "Redstone does not answer. Check your connection and try again." });

export async function request(method: string, path: string, init: RequestInit = {}): Promise<Response> {
  const response = await fetch(`/api/v1${path}`, { method, cache: "no-store", ...init }).catch((error: unknown) => {
    throw init.signal?.aborted ? error : unreachable();
  });
  if (response.ok) return response;
  const body: { error?: Failure } | null = await response.json().catch(() => null);
  if (body?.error) throw new ApiError(body.error);
  // A reverse proxy answers in its own words.
  if (response.status >= 500) throw unreachable();
  throw new ApiError({ code: "HTTP", message: `The server answered with status ${response.status}.` });
}

export async function json<T>(method: string, path: string, body?: object): Promise<T> {
  const headers = { accept: "application/json", ...(body && { "content-type": "application/json" }) };
  const response = await request(method, path, { headers, body: JSON.stringify(body) });
  return JSON.parse((await response.text()) || "{}");
}

export interface Page<T> {
  items: T[];
  next: string;
}

/** One page of the list that the answer holds under `field`. */
export async function page<T>(path: string, field: string, size: number, token: string): Promise<Page<T>> {
  const query = new URLSearchParams({ page_size: String(size), page_token: token });
  const answer = await json<Record<string, T[]> & { next_page_token?: string }>("GET", `${path}?${query}`);
  return { items: answer[field], next: answer.next_page_token ?? "" };
}

export async function all<T>(path: string, field: string): Promise<T[]> {
  const items: T[] = [];
  let token = "";
  do {
    const part = await page<T>(path, field, 1000, token);
    items.push(...part.items);
    token = part.next;
  } while (token);
  return items;
}

/** Resolves when the server ends the stream. `after` is the id of the last event already seen. */
export async function stream<T>(
  method: string,
  path: string,
  options: { signal?: AbortSignal; after?: number },
  onEvent: (event: T) => void,
): Promise<void> {
  const headers = { accept: "text/event-stream", ...(options.after ? { "last-event-id": String(options.after) } : {}) };
  const { body } = await request(method, path, { headers, signal: options.signal });
  if (!body) throw unreachable();
  const reader = body.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream()).getReader();
  for (;;) {
    const { value } = await reader.read().catch(() => Promise.reject(unreachable()));
    if (!value) return;
    if (value.event === "error") throw new ApiError(JSON.parse(value.data).error);
    onEvent(JSON.parse(value.data));
  }
}

// The API's client, typed by docs/openapi.json, and the three ways to read an answer: whole, by pages, as events.
import { EventSourceParserStream } from "eventsource-parser/stream";
import createClient, { defaultPathSerializer } from "openapi-fetch";
import { noteAnswer } from "./connection";
import { ApiError, errorIn, unreachable } from "./errors";
import type { paths, Progress } from "./types";

export const PREFIX = "/api/v1";

type Routes = { [Path in keyof paths as Path extends `${typeof PREFIX}${infer Route}` ? Route : never]: paths[Path] };

async function fetchOrThrow(request: Request): Promise<Response> {
  const response = await fetch(request).catch((error: unknown) => {
    if (request.signal.aborted) throw error;
    noteAnswer(false);
    throw unreachable();
  });
  // A reverse proxy answers for a server that is down, but never in JSON.
  noteAnswer(response.status < 500 || !!response.headers.get("content-type")?.includes("json"));
  if (!response.ok) throw await errorIn(response);
  return response;
}

/** A call that fails throws an `ApiError`. */
export const api = createClient<Routes, "application/json">({
  baseUrl: PREFIX,
  cache: "no-store",
  fetch: fetchOrThrow,
  // A file's path keeps its slashes, since some reverse proxies refuse escaped ones.
  pathSerializer: (route, values) => defaultPathSerializer(route, values).replaceAll("%2F", "/"),
});

/** Fills in a route's `{names}`. */
export const at = <Path>(path: Path) => ({ params: { path } });

/** Sends `content` as it is, in place of JSON. */
export const rawBody = (content: BodyInit) => ({
  body: "",
  bodySerializer: () => content,
  headers: { "content-type": "application/octet-stream" },
});

export async function answer<Data>(call: Promise<{ data?: Data }>): Promise<Data> {
  const { data } = await call;
  if (data === undefined) throw unreachable();
  return data;
}

/** The list that `field` holds, from every page. */
export async function all<Field extends string, Page extends Record<Field, unknown[]> & { next_page_token: string }>(
  list: (query: { page_size: number; page_token: string }) => Promise<{ data?: Page }>,
  field: Field,
): Promise<Page[Field]> {
  const pages: Page[] = [];
  do {
    pages.push(await answer(list({ page_size: 1000, page_token: pages.at(-1)?.next_page_token ?? "" })));
  } while (pages.at(-1)?.next_page_token);
  return pages.flatMap((page) => page[field]) as Page[Field];
}

/** The options of a call that is given to `follow`. */
export const AS_EVENTS = { parseAs: "stream", headers: { accept: "text/event-stream" } } as const;

/** Resolves when the server ends the stream. */
export async function follow<Event>(call: Promise<{ response: Response }>, onEvent: (event: Event) => void) {
  const { body } = (await call).response;
  if (!body) throw unreachable();
  const reader = body.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream()).getReader();
  for (;;) {
    const { value } = await reader.read().catch(() => Promise.reject(unreachable()));
    if (!value) return;
    if (value.event === "error") throw new ApiError(JSON.parse(value.data).error);
    onEvent(JSON.parse(value.data));
  }
}

/** The last event of a stream that first tells of its progress. */
export async function resultOf<Result>(call: Promise<{ response: Response }>, onProgress: (news: Progress) => void) {
  let last: Result | undefined;
  await follow(call, ({ progress, result }: { progress?: Progress; result?: Result }) => {
    if (progress) onProgress(progress);
    last = result ?? last;
  });
  if (last === undefined) throw unreachable();
  return last;
}

// The dev server of a project that is only files: serves its folder, and reloads pages on an edit.
import { randomUUID } from "node:crypto";
import { readFile, stat } from "node:fs/promises";
import { createServer } from "node:http";
import { extname, join } from "node:path";

/** @import { IncomingMessage, ServerResponse } from "node:http" */

const EVENTS = "/@redstone/reload";
// A browser retries a stream that broke, but not one that was answered with an error page.
const RELOADER = `<script>(function listen() {
  const events = new EventSource("${EVENTS}");
  events.onmessage = (event) => event.data === "VERSION" || location.reload();
  events.onerror = () => events.readyState === events.CLOSED && setTimeout(listen, 3000);
})();</script>`;

/** @type {Record<string, string>} */
const TYPES = {
  ".avif": "image/avif",
  ".css": "text/css; charset=utf-8",
  ".gif": "image/gif",
  ".htm": "text/html; charset=utf-8",
  ".html": "text/html; charset=utf-8",
  ".ico": "image/x-icon",
  ".jpeg": "image/jpeg",
  ".jpg": "image/jpeg",
  ".js": "text/javascript; charset=utf-8",
  ".json": "application/json",
  ".mjs": "text/javascript; charset=utf-8",
  ".mp3": "audio/mpeg",
  ".mp4": "video/mp4",
  ".pdf": "application/pdf",
  ".png": "image/png",
  ".svg": "image/svg+xml",
  ".txt": "text/plain; charset=utf-8",
  ".wasm": "application/wasm",
  ".webm": "video/webm",
  ".webmanifest": "application/manifest+json",
  ".webp": "image/webp",
  ".woff": "font/woff",
  ".woff2": "font/woff2",
  ".xml": "application/xml",
};
const DOT_FILE = /\/\.(?!well-known\/)/;

/** @type {Set<ServerResponse>} */
const listeners = new Set();
let version = randomUUID();

// The shim says when a batch of edits is in place. It replaces each file, which ends a watch on it.
process.on("SIGURG", () => {
  version = randomUUID();
  for (const listener of listeners) listener.write(`data: ${version}\n\n`);
});

/**
 * @param {IncomingMessage} request
 * @param {ServerResponse} response
 * @returns {Promise<unknown>}
 */
async function answer(request, response) {
  const url = new URL(`http://localhost${request.url}`);
  if (url.pathname === EVENTS) {
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.write(`retry: 500\ndata: ${version}\n\n`);
    listeners.add(response);
    return response.on("close", () => listeners.delete(response));
  }
  const path = decodeURIComponent(url.pathname);
  const reloader = RELOADER.replace("VERSION", version);
  const names = path.endsWith("/") ? [`${path}index.html`] : [path, `${path}.html`];
  for (const name of names.filter((name) => !DOT_FILE.test(name))) {
    const file = join(".", name);
    const found = await stat(file).catch(() => undefined);
    if (found?.isDirectory()) {
      return response.writeHead(302, { location: `${url.pathname}/${url.search}` }).end();
    }
    if (found) {
      const type = TYPES[extname(file).toLowerCase()] ?? "application/octet-stream";
      const content = await readFile(file);
      response.writeHead(200, { "content-type": type, "cache-control": "no-store" }).write(content);
      return response.end(type.startsWith("text/html") ? reloader : "");
    }
  }
  response.writeHead(404, { "content-type": "text/html; charset=utf-8" });
  return response.end(`<!doctype html><title>Not found</title><p>No such file.</p>${reloader}`);
}

createServer((request, response) => {
  answer(request, response).catch(() => response.writeHead(400).end());
}).listen(Number(process.env.PORT), "127.0.0.1", () => console.log("Serving the project's files"));

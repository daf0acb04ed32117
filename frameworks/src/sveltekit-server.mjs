// The production server of a SvelteKit app. With the Node adapter it is that adapter's own. Any other
// adapter builds for some other host, so this serves what every build leaves in `.svelte-kit/output`.
import { createReadStream, existsSync, statSync } from "node:fs";
import { createServer } from "node:http";
import { resolve } from "node:path";
import { Readable } from "node:stream";
import { pathToFileURL } from "node:url";

/** @import { IncomingMessage, ServerResponse } from "node:http" */

const KIT_FOR_NODE = "@sveltejs/kit/node";
const OUTPUT = resolve(".svelte-kit/output");

/** @type {Record<string, string>} */
const TYPES = {
  css: "text/css; charset=utf-8",
  html: "text/html; charset=utf-8",
  ico: "image/x-icon",
  jpg: "image/jpeg",
  js: "text/javascript; charset=utf-8",
  json: "application/json",
  png: "image/png",
  svg: "image/svg+xml",
  txt: "text/plain; charset=utf-8",
  wasm: "application/wasm",
  webp: "image/webp",
  woff2: "font/woff2",
  xml: "application/xml",
};

/** @param {string} path */
const load = (path) => import(pathToFileURL(path).href);

/**
 * An asset or a prerendered page.
 * @param {string} path
 */
function builtFile(path) {
  if (path.includes("\0") || /\/\.(?!well-known\/)/.test(path)) return undefined;
  const page = `prerendered/pages${path}`;
  const places = [`client${path}`, page, `${page}.html`, `${page}/index.html`];
  return [...places, `prerendered/dependencies${path}`]
    .map((place) => `${OUTPUT}/${place}`)
    .find((file) => existsSync(file) && statSync(file).isFile());
}

async function serveOutput() {
  const { Server } = await load(`${OUTPUT}/server/index.js`);
  const { manifest } = await load(`${OUTPUT}/server/manifest.js`);
  const { getRequest, setResponse } = await import(KIT_FOR_NODE);
  const server = new Server(manifest);
  /** @param {string} file */
  const read = (file) => Readable.toWeb(createReadStream(`${OUTPUT}/server/${file}`));
  await server.init({ env: process.env, read });

  /**
   * @param {IncomingMessage} request
   * @param {ServerResponse} response
   */
  async function answer(request, response) {
    const { host, "x-forwarded-proto": scheme, "x-forwarded-for": client } = request.headers;
    const base = `${String(scheme ?? "http")}://${String(host)}`;
    const path = decodeURI(new URL(request.url ?? "/", base).pathname);
    const file = /^(GET|HEAD)$/.test(request.method ?? "") ? builtFile(path) : undefined;
    if (!file) {
      const asked = await getRequest({ request, base });
      return setResponse(response, await server.respond(asked, { getClientAddress: () => client }));
    }
    const extension = file.slice(file.lastIndexOf(".") + 1);
    response.writeHead(200, {
      "content-type":
        TYPES[extension] ?? manifest.mimeTypes?.[`.${extension}`] ?? "application/octet-stream",
      "content-length": statSync(file).size,
      "cache-control": path.includes("/immutable/") ? "max-age=31536000, immutable" : "no-cache",
    });
    return createReadStream(file).pipe(response);
  }

  createServer((request, response) => {
    answer(request, response).catch((/** @type {unknown} */ error) => {
      console.error(error);
      if (!response.headersSent) response.statusCode = error instanceof URIError ? 400 : 500;
      response.end();
    });
  }).listen(Number(process.env["PORT"]), process.env["HOST"]);
}

if (existsSync("build/handler.js")) {
  process.env["PROTOCOL_HEADER"] ??= "x-forwarded-proto";
  process.env["ADDRESS_HEADER"] ??= "x-forwarded-for";
  await load(resolve("build/index.js"));
} else {
  await serveOutput();
}

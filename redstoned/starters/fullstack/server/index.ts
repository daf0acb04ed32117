// The production server: the API, and the pages that `npm run build` made.

import { serve } from "@hono/node-server";
import { serveStatic } from "@hono/node-server/serve-static";
import { Hono } from "hono";
import { api } from "./api";
import { db } from "./db";

const app = new Hono()
  .route("/", api)
  .all("/api/*", (c) => c.notFound())
  .use(serveStatic({ root: "dist" }))
  .get("*", serveStatic({ path: "dist/index.html" }));

const server = serve({ fetch: app.fetch, port: Number(process.env.PORT ?? 3000) }, ({ port }) => {
  console.log(`Listening on port ${port}`);
});

process.once("SIGTERM", () => server.close(() => db.destroy().finally(() => process.exit())));

import { getRequestListener } from "@hono/node-server";
import tailwindcss from "@tailwindcss/vite";
import react from "@vitejs/plugin-react";
import { defineConfig, type Plugin } from "vite";

/** Answers /api in the dev server, with server/api.ts as it is now. */
const api: Plugin = {
  name: "api",
  configureServer(vite) {
    const load = () => vite.ssrLoadModule("/server/api.ts");
    const answer = getRequestListener(async (request) => (await load()).api.fetch(request));
    vite.middlewares.use((request, response, next) => (request.url?.startsWith("/api/") ? answer(request, response) : next()));
    // Ahead of the first request, which reports a failure too.
    vite.httpServer?.once("listening", () => load().catch(() => {}));
  },
};

export default defineConfig({
  plugins: [react(), tailwindcss(), api],
  resolve: { tsconfigPaths: true },
});

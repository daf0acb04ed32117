import { svelte } from "@sveltejs/vite-plugin-svelte";
import tailwindcss from "@tailwindcss/vite";
import { defineConfig } from "vite";

export default defineConfig(({ mode }) => ({
  plugins: [svelte(), tailwindcss()],
  // Tests mount components in a page, so they need Svelte's browser build.
  resolve: { tsconfigPaths: true, conditions: mode === "test" ? ["browser"] : undefined },
}));

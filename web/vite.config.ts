import tailwindcss from "@tailwindcss/vite";
import { defineConfig } from "vite";

export default defineConfig({
  plugins: [tailwindcss()],
  // Without this, Vite looks for a PostCSS config in every folder above the build directory.
  css: { postcss: {} },
  build: {
    // The content security policy allows no font from a data: URL.
    assetsInlineLimit: 0,
    license: { fileName: "licenses.txt" },
    reportCompressedSize: false,
    // "use client" in React's libraries means nothing without a server.
    rolldownOptions: { onLog: (level, log, next) => log.code === "MODULE_LEVEL_DIRECTIVE" || next(level, log) },
    chunkSizeWarningLimit: 800,
  },
});

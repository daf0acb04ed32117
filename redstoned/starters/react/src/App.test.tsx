// @vitest-environment happy-dom
import { flushSync } from "react-dom";
import { createRoot } from "react-dom/client";
import { expect, test } from "vitest";
import App from "./App";

test("the app renders", () => {
  const page = document.createElement("div");
  const root = createRoot(page);
  flushSync(() => root.render(<App />));
  expect(page.innerHTML).not.toBe("");
  root.unmount();
});

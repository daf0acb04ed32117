// @vitest-environment happy-dom
import { expect, test } from "vitest";
import { createApp } from "vue";
import App from "./App.vue";

test("the app renders", () => {
  const page = document.createElement("div");
  const app = createApp(App);
  app.mount(page);
  expect(page.children).not.toHaveLength(0);
  app.unmount();
});

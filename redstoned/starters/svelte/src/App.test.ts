// @vitest-environment happy-dom
import { mount, unmount } from "svelte";
import { expect, test } from "vitest";
import App from "./App.svelte";

test("the app renders", async () => {
  const page = document.createElement("div");
  const app = mount(App, { target: page });
  expect(page.children).not.toHaveLength(0);
  await unmount(app);
});

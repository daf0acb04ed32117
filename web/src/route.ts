// The screen that the address names after its `#`.
import { createStore, useStore } from "./store";

export type Route =
  | { screen: "home" }
  | { screen: "setup" | "invite"; code: string }
  | { screen: "settings"; section: string }
  /** `item` is a file's path, or the id of a task or a snapshot. */
  | { screen: "project"; id: string; tab: string; item: string };

function parse(hash: string): Route {
  const link = /^#(setup|invite)=(.+)$/.exec(hash);
  if (link) return { screen: link[1] === "setup" ? "setup" : "invite", code: link[2] };
  try {
    const [, screen, id = "", tab = "", ...item] = hash.split("/").map(decodeURIComponent);
    if (screen === "settings") return { screen, section: id };
    if (screen === "projects" && /^[\w-]+$/.test(id)) return { screen: "project", id, tab, item: item.join("/") };
  } catch {
    // A malformed escape names no screen.
  }
  return { screen: "home" };
}

const route = createStore(parse(location.hash));
let lastPlace = "#/";

addEventListener("hashchange", ({ oldURL }) => {
  if (["home", "project"].includes(route.get().screen)) lastPlace = new URL(oldURL).hash || "#/";
  route.set(parse(location.hash));
});

/** Where the user was before they opened the settings. */
export const placeBeforeSettings = (): string => lastPlace;

export const useRoute = (): Route => useStore(route);

export const links = {
  home: "#/",
  settings: (section: string) => `#/settings/${section}`,
  project: (id: string, tab = "", item = "") =>
    `#/projects/${[id, tab, ...item.split("/")].filter(Boolean).map(encodeURIComponent).join("/")}`,
};

export const go = (link: string): void => location.assign(link);

/** Whether nobody at another computer could open `url`. */
export const isLocal = (url: string): boolean => /^(127\.[\d.]+|\[::1\]|(.*\.)?localhost)$/.test(new URL(url).hostname);

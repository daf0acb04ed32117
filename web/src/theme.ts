// Light, dark, or whichever the system has.
import { createStore } from "./store";

const KEY = "redstone-theme";

export const theme = createStore("system");

export function chooseTheme(name: string): void {
  theme.set(name);
  document.documentElement.dataset.theme = name;
  localStorage.setItem(KEY, name);
}

export function restoreTheme(): void {
  chooseTheme(localStorage.getItem(KEY) ?? "system");
}

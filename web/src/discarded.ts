// Edits that were discarded without being saved. The server never saw them, so this browser keeps them.
import { createStore, useStore } from "./store";

export interface Discarded {
  project: string;
  path: string;
  text: string;
  at: string;
}

const KEY = "redstone-discarded";
const AUTHOR_KEY = "redstone-discarded-by";
const MAX_KEPT = 50;

function stored(): Discarded[] {
  try {
    return JSON.parse(localStorage.getItem(KEY) ?? "[]");
  } catch {
    return [];
  }
}

/** Newest first. */
const discarded = createStore(stored());

// Another tab has changed them.
addEventListener("storage", ({ key }) => key === KEY && discarded.set(stored()));

function keep(edits: Discarded[]): void {
  discarded.set(edits);
  for (let count = edits.length; count >= 0; count--) {
    try {
      return localStorage.setItem(KEY, JSON.stringify(edits.slice(0, count)));
    } catch {
      // Storage is full. The oldest edit stays in memory only.
    }
  }
}

export const keepDiscarded = (edit: Omit<Discarded, "at">): void =>
  keep([{ ...edit, at: new Date().toISOString() }, ...discarded.get()].slice(0, MAX_KEPT));

export const forgetDiscarded = (which: (edit: Discarded) => boolean = () => true): void =>
  keep(discarded.get().filter((edit) => !which(edit)));

/** Another user of this browser gets none of them. */
export function claimDiscarded(user: string): void {
  if (localStorage.getItem(AUTHOR_KEY) !== user) forgetDiscarded();
  localStorage.setItem(AUTHOR_KEY, user);
}

export const useDiscarded = (project: string): Discarded[] =>
  useStore(discarded).filter((edit) => edit.project === project);

// Text that was typed and not yet sent or saved. It outlives a reload, but not the tab.
import { forgetRemembered } from "./remembered";
import { createStore, useStore } from "./store";

export interface Draft {
  text: string;
  /** For a file, the hash of the version that the text began as. */
  base?: string;
}

const KEY = "redstone-drafts";

function stored(): Record<string, Draft | undefined> {
  try {
    return JSON.parse(sessionStorage.getItem(KEY) ?? "{}");
  } catch {
    return {};
  }
}

const drafts = createStore(stored());

export function setDraft(key: string, draft: Draft | undefined): void {
  drafts.set({ ...drafts.get(), [key]: draft });
  try {
    sessionStorage.setItem(KEY, JSON.stringify(drafts.get()));
  } catch {
    // Storage is full or forbidden. The draft is still in memory.
  }
}

export function forgetDrafts(): void {
  for (const key of Object.keys(drafts.get())) setDraft(key, undefined);
  forgetRemembered();
}

export const getDraft = (key: string) => drafts.get()[key];
export const useDrafts = () => useStore(drafts);

export function useDraft(key: string): [string, (text: string) => void] {
  return [useDrafts()[key]?.text ?? "", (text) => setDraft(key, text ? { text } : undefined)];
}

export const promptKey = (project: string) => `prompt:${project}`;
export const fileKey = (project: string, path: string) => `file:${project}:${path}`;

export interface UnsavedFile extends Draft {
  project: string;
  path: string;
}

/** The files that have edits which are not saved: those of one project, or all. */
export function unsavedFiles(only?: string, among = drafts.get()): UnsavedFile[] {
  return Object.entries(among).flatMap(([key, draft]) => {
    const [, project, path] = /^file:([^:]+):(.+)$/s.exec(key) ?? [];
    return draft && path && (only ?? project) === project ? [{ ...draft, project, path }] : [];
  });
}

export const useUnsavedFiles = (project: string) => unsavedFiles(project, useDrafts());

export function forgetUnsavedFiles(project: string): void {
  for (const { path } of unsavedFiles(project)) setDraft(fileKey(project, path), undefined);
}

/** Makes the browser ask before it closes the tab. */
export function warnOfUnsavedFiles(): void {
  addEventListener("beforeunload", (event) => unsavedFiles().length > 0 && event.preventDefault());
}

// Ctrl+S, wherever the focus is.
import { useMutation } from "@tanstack/react-query";
import { useEffect, useEffectEvent } from "react";
import { refreshFiles } from "../../api/queries";
import { fileKey, getDraft, setDraft, unsavedFiles, type UnsavedFile } from "../../drafts";
import { count } from "../../format";
import { go, links } from "../../route";
import { toast } from "../../ui/Toasts";
import { readFile, writeFile } from "../content";
import { useRights } from "../role";
import { textIn, withLineEnds } from "./text";

/** The document hears of a key before the window does, and only the first listener acts. */
export function useOnSaveKey(target: Document | Window, save: () => void): void {
  const onKey = useEffectEvent((event: KeyboardEvent) => {
    const isSave = (event.ctrlKey || event.metaKey) && !event.altKey && event.key.toLowerCase() === "s";
    if (!isSave || event.defaultPrevented) return;
    event.preventDefault();
    if (!event.repeat && !document.querySelector("dialog[open]")) save();
  });
  useEffect(() => {
    const listener = (event: Event) => onKey(event as KeyboardEvent);
    target.addEventListener("keydown", listener);
    return () => target.removeEventListener("keydown", listener);
  }, [target]);
}

/** Resolves to false if the file is no longer the one that was edited. */
async function save({ project, path, text, base }: UnsavedFile): Promise<boolean> {
  const stored = base ? await readFile(project, path).catch(() => undefined) : undefined;
  if (base && stored?.hash !== base) return false;
  const raw = withLineEnds(text, (stored && textIn(stored.bytes).raw) ?? "");
  const { hash } = await writeFile(project, path, raw, base ? { hash: base } : "nothing");
  const latest = getDraft(fileKey(project, path));
  setDraft(fileKey(project, path), latest && latest.text !== text ? { text: latest.text, base: hash } : undefined);
  return true;
}

/** Saves every unsaved file of the project, unless an open editor has taken the key for its own. */
export function useSaveKey(project: string): void {
  const { canEdit } = useRights(project);
  const saveAll = useMutation({
    mutationFn: async (files: UnsavedFile[]) => {
      const left = [];
      for (const file of files) if (!(await save(file))) left.push(file.path);
      await refreshFiles(project);
      if (left.length === 0) return toast(`Saved ${files.length === 1 ? files[0].path : count(files.length, "file")}.`);
      go(links.project(project, "code", left[0]));
      toast(`${left[0]} is not saved yet.`, { isError: true });
    },
  });
  useOnSaveKey(window, () => {
    const files = unsavedFiles(project);
    if (canEdit && files.length > 0 && !saveAll.isPending) saveAll.mutate(files);
  });
}

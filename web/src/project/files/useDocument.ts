// One file being edited. A save names the version that it began as, so it never replaces a newer one.
import { keepPreviousData, useMutation, useQuery } from "@tanstack/react-query";
import { useEffect } from "react";
import { hasCode } from "../../api/errors";
import { cache, refreshFiles, SHOWN_IN_PLACE } from "../../api/queries";
import type { FileEntry } from "../../api/types";
import { fileKey, getDraft, setDraft, useDrafts } from "../../drafts";
import { readFile, writeFile } from "../content";
import { MAX_EDITABLE_BYTES, textIn, withLineEnds, type Text } from "./text";

interface Content extends Text {
  /** Empty if there is no such file. */
  hash: string;
}

async function read(project: string, entry?: FileEntry): Promise<Content> {
  if (!entry) return { hash: "", text: "" };
  if (entry.size > MAX_EDITABLE_BYTES) return { hash: entry.hash };
  const { hash, bytes } = await readFile(project, entry.path);
  return { hash, ...textIn(bytes) };
}

export function useDocument(project: string, path: string, entry?: FileEntry) {
  const key = fileKey(project, path);
  const draft = useDrafts()[key];
  const queryKey = ["project", project, "files", "content", path];
  const query = useQuery({
    queryKey: [...queryKey, entry?.hash],
    queryFn: () => read(project, entry),
    placeholderData: keepPreviousData,
    gcTime: 0,
  });
  const stored = query.data;

  const save = useMutation({
    mutationFn: async ({ text, base }: { text: string; base?: string }) => {
      const raw = withLineEnds(text, stored?.raw ?? "");
      const { hash } = await writeFile(project, path, raw, base ? { hash: base } : "nothing");
      await cache.cancelQueries({ queryKey });
      cache.setQueriesData({ queryKey }, { hash, text, raw });
      // More may have been typed while the save was on its way.
      setDraft(key, { text: getDraft(key)?.text ?? text, base: hash });
    },
    onSettled: async (_nothing, error, { text }) => {
      await refreshFiles(project);
      if (!error && getDraft(key)?.text === text) setDraft(key, undefined);
    },
    meta: SHOWN_IN_PLACE,
  });

  // A save can arrive while its answer is lost with the connection.
  const isSaved = !!stored?.hash && draft?.text === stored.text && !!draft && !save.isPending && !query.isPlaceholderData;
  useEffect(() => {
    if (isSaved) setDraft(key, undefined);
  }, [key, isSaved]);

  const isOvertaken = !!draft && !!stored && draft.base !== stored.hash && !save.isPending && !isSaved;
  return {
    query,
    text: draft?.text ?? stored?.text,
    draft,
    savedText: stored?.text,
    isOvertaken,
    isSaving: save.isPending,
    error: draft && !hasCode(save.error, "CONFLICT") ? save.error : null,
    edit: (text: string) => {
      const isAsStored = text === stored?.text && !save.isPending;
      setDraft(key, isAsStored ? undefined : { text, base: getDraft(key)?.base ?? stored?.hash });
    },
    save: () => {
      const latest = getDraft(key);
      if (latest && !save.isPending) save.mutate(latest);
    },
    overwrite: () => draft && save.mutate({ text: draft.text, base: stored?.hash }),
  };
}

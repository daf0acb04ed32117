// A project's list of files, of which only the changes are fetched after the first time.
import { answer, api } from "./client";
import type { FileEntry, FileList } from "./types";

const revisions = new WeakMap<FileEntry[], string>();

const secretsIn = (files: FileEntry[]) => files.flatMap(({ secret, path }) => (secret ? [path] : [])).toSorted();

function withChanges(known: FileEntry[], { files, removed }: FileList): FileEntry[] {
  const isSame = files.every(({ secret }) => secret) && secretsIn(files).join("\n") === secretsIn(known).join("\n");
  if (isSame && removed.length === 0) return known;
  const outdated = new Set([...removed, ...files.map(({ path }) => path)]);
  const kept = known.filter(({ path, secret }) => !secret && !outdated.has(path));
  return [...kept, ...files].toSorted((a, b) => (a.path < b.path ? -1 : 1));
}

/** Resolves to `known` itself if nothing has changed, so that nothing is drawn again. */
export async function listFiles(project: string, known?: FileEntry[]): Promise<FileEntry[]> {
  const page = (query: { since?: string; page_token?: string }) =>
    answer(api.GET("/projects/{project}/files", { params: { path: { project }, query: { page_size: 1000, ...query } } }));
  const first = await page({ since: known && revisions.get(known) });
  const files = known && first.only_changes ? withChanges(known, first) : first.files;
  for (let last = first; last.next_page_token; files.push(...last.files)) {
    last = await page({ page_token: last.next_page_token });
  }
  revisions.set(files, first.revision);
  return files;
}

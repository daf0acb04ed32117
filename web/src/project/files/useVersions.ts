// A project's earlier versions of files: those that the server keeps, and the edits that this browser does.
import { useInfiniteQuery } from "@tanstack/react-query";
import { answer, api, at } from "../../api/client";
import { refreshFiles } from "../../api/queries";
import type { FileEntry, FileVersion } from "../../api/types";
import { useDiscarded, type Discarded } from "../../discarded";
import { go, links } from "../../route";
import { toast } from "../../ui/Toasts";
import { readFile } from "../content";
import { openEdits } from "./edits";

export interface Version {
  key: string;
  path: string;
  at: string;
  fate: string;
  size: number;
  read: () => Promise<ArrayBuffer>;
  /** Takes the file that has the path at present. */
  recover: (present?: FileEntry) => Promise<void>;
}

const fromServer = (project: string, { id, path, size, created_at, reason }: FileVersion): Version => ({
  key: `${id}`,
  path,
  at: created_at,
  fate: reason === "deleted" ? "Deleted" : "Replaced",
  size,
  read: async () => (await readFile(project, path, id)).bytes,
  recover: async () => {
    await api.POST("/projects/{project}/versions/{version}/recover", at({ project, version: id }));
    await refreshFiles(project);
    go(links.project(project, "code", path));
    toast(`${path} is recovered.`);
  },
});

const fromBrowser = (edit: Discarded): Version => ({
  key: `${edit.at} ${edit.path}`,
  path: edit.path,
  at: edit.at,
  fate: "Edits discarded",
  size: edit.text.length,
  read: () => new Blob([edit.text]).arrayBuffer(),
  recover: async (present) => {
    openEdits(edit, present?.hash ?? "");
    toast("Your edits are back in the editor. Save to keep them.");
  },
});

/** Those of one path, or of all if it is empty. `data` is newest first. */
export function useVersions(project: string, path: string) {
  const discarded = useDiscarded(project).filter((edit) => !path || edit.path === path);
  return useInfiniteQuery({
    queryKey: ["project", project, "files", "versions", path],
    queryFn: ({ pageParam: page_token }) =>
      answer(api.GET("/projects/{project}/versions", { params: { path: { project }, query: { path, page_token } } })),
    initialPageParam: "",
    getNextPageParam: (last) => last.next_page_token || undefined,
    select: ({ pages }) => {
      const kept = pages.flatMap((page) => page.versions).map((version) => fromServer(project, version));
      return [...discarded.map(fromBrowser), ...kept].toSorted((a, b) => Date.parse(b.at) - Date.parse(a.at));
    },
    gcTime: 0,
  });
}

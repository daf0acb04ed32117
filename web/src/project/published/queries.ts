// What the screens ask about a project's published app.
import { useQuery } from "@tanstack/react-query";
import { answer, api, at } from "../../api/client";
import { POLL_MS, refresh } from "../../api/queries";
import type { App } from "../../api/types";

export const isPublished = (app: App): boolean => app.state !== "unpublished";

/** It is kept with the files' queries, since an edit makes a change that is not published. */
export const useApp = (project: string) =>
  useQuery({
    queryKey: ["project", project, "files", "app"],
    queryFn: () => answer(api.GET("/projects/{project}/app", at({ project }))),
    refetchInterval: POLL_MS,
  });

/** A release changes the published data, its snapshots and its secrets too. */
export const refreshApp = (project: string): Promise<void> => refresh("project", project);

/** Newest first. */
export const useReleases = (project: string, live: string) =>
  useQuery({
    queryKey: ["project", project, "releases", live],
    queryFn: async () => (await answer(api.GET("/projects/{project}/releases", at({ project })))).releases,
    placeholderData: (before) => before,
  });

/** What the release `to` changed. Without one, what is not yet published. */
export const useReleaseDiff = (project: string, to?: string) =>
  useQuery({
    queryKey: ["project", project, "files", "release-diff", to],
    queryFn: () =>
      answer(api.GET("/projects/{project}/release-diff", { params: { path: { project }, query: { to } } })),
  });

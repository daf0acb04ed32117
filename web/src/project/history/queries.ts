// What the screens ask about a project's history.
import { queryOptions } from "@tanstack/react-query";
import { all, answer, api, at } from "../../api/client";

/** Newest first. */
export const snapshotsOf = (project: string) =>
  queryOptions({
    queryKey: ["project", project, "files", "snapshots"],
    queryFn: () =>
      all((query) => api.GET("/projects/{project}/snapshots", { params: { path: { project }, query } }), "snapshots"),
  });

/** Without `to`, up to the present. */
export const diffOf = (project: string, from: string, to?: string) =>
  queryOptions({
    queryKey: ["project", project, "files", "diff", from, to],
    queryFn: () => answer(api.GET("/projects/{project}/diff", { params: { path: { project }, query: { from, to } } })),
  });

export const receiptOf = (project: string, task: string) =>
  queryOptions({
    queryKey: ["project", project, "files", "receipt", task],
    queryFn: () => answer(api.GET("/tasks/{task}", at({ task }))),
  });

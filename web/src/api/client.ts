// Every call that the console makes. No other module knows a route.
import { all, hasCode, json, page, request, stream } from "./http";
import type * as v1 from "./types";

const escape = encodeURIComponent;
const project = (id: string) => `/projects/${escape(id)}`;
const file = (id: string, path: string) => `${project(id)}/files/${path.split("/").map(escape).join("/")}`;
const task = (id: string) => `/tasks/${escape(id)}`;

export const api = {
  session: () => json<v1.User>("GET", "/session"),
  signIn: (name: string, password: string) => json<v1.User>("POST", "/session", { name, password }),
  signOut: () => json("DELETE", "/session"),
  redeem: (code: string, name: string, password: string) => json<v1.User>("POST", "/setup", { code, name, password }),
  changePassword: (old_password: string, new_password: string) =>
    json("POST", "/session/password", { old_password, new_password }),

  server: () => json<v1.ServerInfo>("GET", "/server"),
  testModel: (model?: v1.ModelChoice) => json<v1.ModelReport>("POST", "/server/test-model", { model }),
  backupUrl: "/api/v1/backup",
  audit: (token: string) => page<v1.AuditEntry>("/audit", "entries", 50, token),
  users: () => all<v1.User>("/users", "users"),
  addUser: (name: string, admin: boolean) => json<v1.User>("POST", "/users", { name, admin }),
  updateUser: (
    id: string,
    change: { admin?: boolean; disabled?: boolean; reset?: boolean; quotas?: Partial<v1.Quotas> },
  ) => json<v1.User>("PATCH", `/users/${escape(id)}`, change),
  deleteUser: (id: string) => json("DELETE", `/users/${escape(id)}`),
  tokens: () => all<v1.Token>("/tokens", "tokens"),
  createToken: (name: string) => json<v1.Token>("POST", "/tokens", { name }),
  revokeToken: (id: string) => json("DELETE", `/tokens/${escape(id)}`),

  starters: async () => (await json<{ starters: string[] }>("GET", "/starters")).starters,
  projects: () => all<v1.Project>("/projects", "projects"),
  project: (id: string) => json<v1.ProjectDetails>("GET", project(id)),
  createProject: (name: string, starter: string) => json<v1.Project>("POST", "/projects", { name, starter }),
  renameProject: (id: string, name: string) => json<v1.Project>("PATCH", project(id), { name }),
  forkProject: (id: string) => json<v1.Project>("POST", `${project(id)}/fork`, {}),
  deleteProject: (id: string) => json("DELETE", project(id)),
  importProject: async (name: string, suggested: string, body: Blob): Promise<v1.ProjectDetails> =>
    (
      await request("POST", `/projects/import?name=${escape(name)}&suggested_name=${escape(suggested)}`, { body })
    ).json(),
  exportProject: async (id: string, build: boolean) =>
    (await request("GET", `${project(id)}/export?build=${build}`)).blob(),

  files: (id: string) => all<v1.FileEntry>(`${project(id)}/files`, "files"),
  readFile: async (id: string, path: string) => {
    const response = await request("GET", file(id, path));
    // A proxy that compresses the answer marks the tag as weak.
    const hash = (response.headers.get("etag") ?? "").replace(/^W\/|"/g, "");
    return { hash, bytes: await response.arrayBuffer() };
  },
  /** The server alone knows which names are secret. It refuses to read those, whether they exist or not. */
  isSecret: (id: string, path: string) =>
    request("GET", file(id, path)).then(
      () => false,
      (error) => hasCode(error, "SECRET_FILE") || (hasCode(error, "NOT_FOUND") ? false : Promise.reject(error)),
    ),
  /** `over` is the hash that the file must still have, "nothing" for a new file, or "anything". */
  writeFile: async (id: string, path: string, body: BodyInit, over: { hash: string } | "nothing" | "anything") => {
    const headers = new Headers({ "content-type": "application/octet-stream" });
    if (over === "nothing") headers.set("if-none-match", "*");
    else if (over !== "anything") headers.set("if-match", `"${over.hash}"`);
    const written: v1.FileEntry = await (await request("PUT", file(id, path), { headers, body })).json();
    return written;
  },
  moveFile: (id: string, source: string, destination: string) =>
    json("POST", `${project(id)}/move`, { source, destination }),
  deleteFile: (id: string, path: string) => json("DELETE", file(id, path)),

  snapshots: (id: string) => all<v1.Snapshot>(`${project(id)}/snapshots`, "snapshots"),
  createSnapshot: (id: string, name: string) => json<v1.Snapshot>("POST", `${project(id)}/snapshots`, { name }),
  restore: (id: string, snapshot: string) =>
    json<v1.Restored>("POST", `${project(id)}/snapshots/${escape(snapshot)}/restore`, {}),
  undo: (id: string) => json<v1.Restored>("POST", `${project(id)}/undo`, {}),
  diffSince: (id: string, snapshot: string) => json<v1.Diff>("GET", `${project(id)}/diff?from=${escape(snapshot)}`),

  preview: (id: string) => json<v1.Preview>("GET", `${project(id)}/preview`),
  startPreview: (id: string, onEvent: (event: { progress?: v1.Progress }) => void) =>
    stream("POST", `${project(id)}/preview`, {}, onEvent),
  stopPreview: (id: string) => json<v1.Preview>("DELETE", `${project(id)}/preview`),
  followLogs: (id: string, signal: AbortSignal, onEvent: (event: v1.Progress) => void) =>
    stream("GET", `${project(id)}/logs?follow=true`, { signal }, onEvent),
  shares: (id: string) => all<v1.Share>(`${project(id)}/shares`, "shares"),
  share: (id: string, valid_seconds: number) => json<v1.Share>("POST", `${project(id)}/shares`, { valid_seconds }),
  revokeShare: (id: string, share: string) => json("DELETE", `${project(id)}/shares/${escape(share)}`),

  tasks: (id: string, token: string) => page<v1.Task>(`${project(id)}/tasks`, "tasks", 30, token),
  startTask: (id: string, wanted: v1.TaskRequest) => json<v1.Task>("POST", `${project(id)}/tasks`, wanted),
  task: (id: string) => json<v1.Task>("GET", task(id)),
  cancelTask: (id: string) => json<v1.Task>("POST", `${task(id)}/cancel`, {}),
  watchTask: (id: string, after: number, signal: AbortSignal, onEvent: (event: v1.TaskEvent) => void) =>
    stream("GET", `${task(id)}/events`, { signal, after }, onEvent),
};

// The audit log's actions and ids in words.
import type { AuditEntry } from "../api/types";
import { capitalized } from "../format";

/** For each group of actions: its name, and the words for each of its verbs. */
export const ACTIONS: Record<string, [string, Record<string, string>]> = {
  session: [
    "Signing in",
    { begin: "Signed in", sign_on: "Signed in by single sign-on", refuse: "Was refused a sign-in", end: "Signed out" },
  ],
  invite: ["Invitations", { accept: "Used an invitation or reset link" }],
  user: [
    "Users",
    {
      create: "Added a user",
      create_admin: "Added an admin",
      join: "Joined by single sign-on",
      promote: "Made an admin",
      demote: "Made a member",
      disable: "Disabled a user",
      enable: "Enabled a user",
      quotas: "Changed quotas",
      reset: "Made a reset link",
      cancel_link: "Cancelled a reset link or invitation",
      password: "Changed the password",
      link: "Linked to single sign-on",
      unlink: "Unlinked from single sign-on",
      token: "Made a token for a user",
      stop_work: "Stopped tasks and previews",
      delete: "Deleted a user",
    },
  ],
  token: ["Tokens", { create: "Made a token", revoke: "Revoked a token" }],
  project: [
    "Projects",
    {
      create: "Created a project",
      import: "Imported a project",
      fork: "Duplicated a project",
      rename: "Renamed a project",
      configure: "Changed run settings",
      update: "Updated from an upload",
      export: "Exported a project",
      run: "Ran a check",
      packages: "Changed packages",
      restore: "Restored a snapshot",
      undo: "Undid a task",
      transfer: "Handed a project over",
      delete: "Deleted a project",
    },
  ],
  member: ["Members", { add: "Added a member or set their role", remove: "Removed a member", leave: "Left a project" }],
  task: ["Tasks", { start: "Started a task", cancel: "Stopped a task", answer: "Answered the agent" }],
  file: ["Files", { write: "Saved a file", move: "Moved a file", delete: "Deleted a file", recover: "Recovered a file" }],
  snapshot: ["Snapshots", { create: "Took a snapshot", delete: "Deleted a snapshot" }],
  secret: [
    "Secrets",
    {
      write: "Set a secret",
      delete: "Deleted a secret",
      bind: "Chose a secret's hosts",
      decline: "Declined to give a secret",
      on: "Made a file secret",
      off: "Made a file ordinary",
    },
  ],
  connection: ["Hosts", { add: "Approved a host", remove: "Removed a host" }],
  preview: ["Previews", { start: "Started a preview", restart: "Restarted a preview", stop: "Stopped a preview" }],
  share: ["Preview links", { create: "Made a preview link", revoke: "Revoked a preview link", visit: "Opened a preview link" }],
  app: [
    "Published apps",
    {
      publish: "Published",
      rollback: "Went back to a release",
      change: "Changed an app's settings",
      unpublish: "Unpublished",
      stop: "Stopped an app",
      start: "Started a stopped app",
      free_name: "Freed an app's name",
    },
  ],
  release: ["Releases", { delete: "Deleted a release" }],
  domain: ["Domains", { add: "Added a domain", remove: "Removed a domain", free: "Freed a domain" }],
  data: [
    "Data",
    {
      change: "Changed data",
      download: "Downloaded data",
      keep: "Kept a path as data",
      unkeep: "Stopped keeping a path",
      snapshot: "Took a snapshot of data",
      delete_snapshot: "Deleted a snapshot of data",
      restore: "Restored data",
      reset: "Erased data",
      export: "Exported data",
      import: "Imported data",
    },
  ],
  database: ["Databases", { add: "Added PostgreSQL" }],
  git: [
    "Git",
    {
      connect: "Connected a repository",
      disconnect: "Disconnected a repository",
      pull: "Pulled",
      push: "Pushed",
      resolve: "Resolved a conflict",
    },
  ],
  tool: ["Outside agents", { edit: "Edited with an outside agent", check: "Checked with an outside agent" }],
  model: ["The model", { set: "Set the model", clear: "Removed the model" }],
  instructions: ["Instructions", { set: "Changed the team's instructions" }],
  server: ["Backups", { backup: "Downloaded a backup" }],
  audit: ["Audit log", { export: "Exported the audit log" }],
};

export function actionInWords(action: string): string {
  const [group, verb] = action.split(".");
  return ACTIONS[group]?.[1][verb] ?? action;
}

/** One line for each thing that changed. */
export const detailsInWords = (details: string): string =>
  details
    .split(", ")
    .map((part) => capitalized(part.replace(/^storage_mb/, "storage (MiB)").replace(/^previews/, "live previews")))
    .join("\n");

/** Enough of an id to tell apart two things that have no name here. */
const mark = (id: string) => `#${id.slice(-4)}`;

/** `projects` has the names that the reader may see. The log itself has none. */
export function targetInWords(entry: AuditEntry, projects: Map<string, string>): string {
  const { target, target_kind, target_owner, target_name } = entry;
  if (target_kind === "project") {
    return projects.get(target) ?? `${target_owner ? `${target_owner}'s` : "Deleted"} project ${mark(target)}`;
  }
  if (target_kind === "user" && target === entry.user) return "Their own account";
  if (target_kind !== "token") return target || "The server";
  return target_owner ? `${target_owner}'s token “${target_name}”` : `Former token ${mark(target)}`;
}

const WAYS: Record<string, string | undefined> = { session: "A browser", share: "A preview link", invite: "An invitation" };

/** How the caller came, and from which address if that is known. */
export function viaInWords({ via, via_kind, via_name }: AuditEntry): [string, string] {
  if (via.startsWith("uid ")) return ["On the server", ""];
  const [id, address = ""] = via.split(" from ");
  if (!id.startsWith("cr")) return ["Not signed in", via];
  return [via_kind === "token" ? `Token “${via_name}”` : (WAYS[via_kind] ?? `Ended sign-in ${mark(id)}`), address];
}

// Finds the edits that going back to a snapshot would remove, beyond those that the user means to remove.
import { answer, api, AS_EVENTS, at, follow } from "../../api/client";
import { cache } from "../../api/queries";
import type { Change, Snapshot, Task, TaskEvent } from "../../api/types";
import { sectionsOf } from "./diff";
import { diffOf, receiptOf, snapshotsOf } from "./queries";

/** What an install writes, without any tool naming it. */
const PACKAGE_FILES = /(^|\/)(package(-lock)?\.json|npm-shrinkwrap\.json|pnpm-lock\.yaml|yarn\.lock)$/;

const pathsOf = ({ changes }: { changes: Change[] }) => changes.map(({ path }) => path);

export const changedSince = async (project: string, snapshot: string): Promise<string[]> =>
  pathsOf(await cache.fetchQuery(diffOf(project, snapshot)));

/** The files that may not be as the task left them. One whose lines no diff shows cannot be told, so it counts. */
async function editedAfter(project: string, task: Task): Promise<string[]> {
  const present = await cache.fetchQuery(diffOf(project, task.snapshot));
  const [then, now] = [sectionsOf(task.diff), sectionsOf(present.diff)];
  const isAsLeft = (path: string) =>
    now.has(path) && now.get(path) === then.get(path) && !/^(Binary files|Files) /m.test(now.get(path) ?? "");
  return [...pathsOf(present), ...pathsOf(task)].filter((path) => !isAsLeft(path));
}

/** A task's diff also holds what a person did while it ran. These are its files that none of its tools named. */
async function notByTools(task: Task): Promise<string[]> {
  const named = new Set<string>();
  let hasRenamed = false;
  const events = api.GET("/tasks/{task}/events", { ...at({ task: task.id }), ...AS_EVENTS });
  await follow(events, ({ tool_started: call }: TaskEvent) => {
    if (call && call.tool !== "read_file") named.add(call.target);
    // A rename's event lacks the new name.
    hasRenamed ||= call?.tool === "rename_file";
  });
  const isByTool = ({ path, kind }: Change) =>
    named.has(path) || PACKAGE_FILES.test(path) || (hasRenamed && kind === "added");
  return pathsOf({ changes: task.changes.filter((change) => !isByTool(change)) });
}

/** Where a person and the task wrote the same file, the version that the save replaced gives it away. */
async function savedAfter(project: string, snapshot: Snapshot): Promise<string[]> {
  const params = { path: { project }, query: { page_size: 1000 } };
  const { versions } = await answer(api.GET("/projects/{project}/versions", { params }));
  const later = versions.filter((version) => Date.parse(version.created_at) > Date.parse(snapshot.created_at));
  return later.map(({ path }) => path);
}

/** The files that restoring `snapshot` would change, and that hold more than the work of the task `taskId`. */
export async function editsBesideTask(project: string, snapshot: string, taskId: string): Promise<string[]> {
  const [changed, task, history] = await Promise.all([
    changedSince(project, snapshot),
    cache.fetchQuery(receiptOf(project, taskId)),
    cache.fetchQuery(snapshotsOf(project)),
  ]);
  const start = history.findIndex(({ id }) => id === task.snapshot);
  if (start < 0) return changed;
  const isBeforeTask = history.findIndex(({ id }) => id === snapshot) > start;
  const edits = await Promise.all([
    isBeforeTask ? cache.fetchQuery(diffOf(project, snapshot, task.snapshot)).then(pathsOf) : [],
    savedAfter(project, history[start]),
    editedAfter(project, task),
    notByTools(task),
  ]);
  const edited = new Set(edits.flat());
  return changed.filter((path) => edited.has(path));
}

/** Likewise for the server's undo, which goes back to before the last task, restore or undo that made a difference. */
export async function editsBesideLastChange(project: string): Promise<string[]> {
  for (const { id, reason, task } of await cache.fetchQuery(snapshotsOf(project))) {
    const changed = reason.startsWith("before_") ? await changedSince(project, id) : [];
    if (changed.length > 0) return task ? editsBesideTask(project, id, task) : changed;
  }
  return [];
}

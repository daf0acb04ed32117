// Going back to an earlier state, after asking if later edits would go.
import { useMutation } from "@tanstack/react-query";
import { answer, api, at } from "../../api/client";
import { refresh, refreshFiles } from "../../api/queries";
import type { Restored } from "../../api/types";
import { count } from "../../format";
import { confirm, PathList } from "../../ui/Confirm";
import { toast } from "../../ui/Toasts";
import { useRestoreData } from "../data/useRestoreData";
import { firstOf } from "../files/paths";
import { changedSince, editsBesideLastChange, editsBesideTask } from "./laterEdits";

interface Target {
  /** Without one, the last task, restore or undo is undone. */
  snapshot?: string;
  /** The task whose work the user means to remove. */
  task?: string;
  /** The snapshot up to which the user means to remove everything. */
  upTo?: string;
}

function laterEdits(project: string, { snapshot, task, upTo }: Target): Promise<string[]> {
  if (!snapshot) return editsBesideLastChange(project);
  return task ? editsBesideTask(project, snapshot, task) : changedSince(project, upTo ?? snapshot);
}

const mayRemove = (paths: string[]) =>
  confirm({
    title: `Remove later edits to ${count(paths.length, "file")}?`,
    description:
      "Going back also removes the edits that were made to these files since. History keeps the present state, so you can return to it.",
    details: <PathList paths={firstOf(paths)} />,
    verb: "Go back anyway",
  });

export function useRestore(project: string) {
  const restoreData = useRestoreData({ project, published: false });
  const restore = useMutation<Restored | undefined, Error, Target>({
    mutationFn: async (target) => {
      const [{ snapshot }, edits] = [target, await laterEdits(project, target)];
      if (edits.length > 0 && !(await mayRemove(edits))) return undefined;
      return snapshot
        ? answer(api.POST("/projects/{project}/snapshots/{snapshot}/restore", at({ project, snapshot })))
        : answer(api.POST("/projects/{project}/undo", at({ project })));
    },
    onSuccess: async (restored) => {
      if (!restored) return;
      await Promise.all([refreshFiles(project), refresh("project", project, "tasks")]);
      const { id, saved, changes, data_snapshot } = restored;
      const action = { label: "Take it back", run: () => restore.mutate({ snapshot: saved, upTo: id }) };
      const done = changes.length > 0 ? `Restored ${count(changes.length, "file")}.` : "The files are already in that state.";
      toast(done, changes.length > 0 ? { action } : {});
      if (!data_snapshot) return;
      const run = () => restoreData.mutate(data_snapshot);
      toast(`${done} The app's data was left as it is.`, { action: { label: "Take the data back too…", run } });
    },
  });
  return restore;
}

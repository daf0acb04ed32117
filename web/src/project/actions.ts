// What changes a project from more than one place on its screen.
import { useMutation } from "@tanstack/react-query";
import { api } from "../api/client";
import { refresh, refreshFiles } from "../api/queries";
import type { Restored, TaskRequest } from "../api/types";
import { count } from "../format";
import { ownModel } from "../model";
import { toast } from "../ui/Toasts";

export const useStartTask = (project: string) =>
  useMutation({
    mutationFn: (wanted: TaskRequest) => api.startTask(project, { ...wanted, model: ownModel.get() }),
    onSettled: () => refresh("project", project, "tasks"),
  });

/** Takes a snapshot's id, or nothing to undo the last task, restore or undo. */
export function useRestore(project: string) {
  const restore = useMutation<Restored, Error, string | undefined>({
    mutationFn: (snapshot) => (snapshot ? api.restore(project, snapshot) : api.undo(project)),
    onSuccess: async ({ saved, changes }) => {
      await refreshFiles(project);
      if (changes.length === 0) return toast("The files are already in that state.");
      toast(`Restored ${count(changes.length, "file")}.`, {
        action: { label: "Take it back", run: () => restore.mutate(saved) },
      });
    },
  });
  return restore;
}

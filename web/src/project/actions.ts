// What changes a project from more than one place on its screen.
import { useMutation } from "@tanstack/react-query";
import { answer, api, at } from "../api/client";
import { refresh, refreshFiles } from "../api/queries";
import type { BodyOf, Restored } from "../api/types";
import { count } from "../format";
import { ownModel } from "../model";
import { toast } from "../ui/Toasts";

type NewTask = BodyOf<"StartTask">;

export const useStartTask = (project: string) =>
  useMutation({
    mutationFn: (wanted: NewTask) =>
      api.POST("/projects/{project}/tasks", { ...at({ project }), body: { ...wanted, model: ownModel.get() } }),
    onSettled: () => refresh("project", project, "tasks"),
  });

/** Takes a snapshot's id, or nothing to undo the last task, restore or undo. */
export function useRestore(project: string) {
  const restore = useMutation<Restored, Error, string | undefined>({
    mutationFn: (snapshot) =>
      answer(
        snapshot
          ? api.POST("/projects/{project}/snapshots/{snapshot}/restore", at({ project, snapshot }))
          : api.POST("/projects/{project}/undo", at({ project })),
      ),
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

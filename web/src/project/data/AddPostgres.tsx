// Gives a project PostgreSQL, which may first have to be fetched.
import { AS_EVENTS, api, at, resultOf } from "../../api/client";
import { refresh } from "../../api/queries";
import type { AddedDatabase } from "../../api/types";
import { plain } from "../../format";
import { FormDialog } from "../../ui/Dialog";
import { Steps, useProgress } from "../../ui/Progress";
import { toast } from "../../ui/Toasts";

export function AddPostgresDialog({ project, onClose }: { project: string; onClose: () => void }) {
  const progress = useProgress();
  const add = async () => {
    progress.reset();
    const call = api.POST("/projects/{project}/database", { ...at({ project }), ...AS_EVENTS });
    const { note } = await resultOf<AddedDatabase>(call, progress.report);
    await refresh("project", project);
    toast(note ? plain(note) : "The app now has PostgreSQL.");
  };
  return (
    <FormDialog
      title="Add PostgreSQL"
      description="The app gets a database of its own. Its files stay as they are. The first time on this server, it can take a few minutes."
      verb="Add PostgreSQL"
      whileBusy={<Steps steps={progress.steps} />}
      onSubmit={add}
      onClose={onClose}
    />
  );
}

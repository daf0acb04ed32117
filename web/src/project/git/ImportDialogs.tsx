// Importing from a git repository, and into a project that exists.
import { answer, api, AS_EVENTS, at, rawBody, resultOf } from "../../api/client";
import { refresh } from "../../api/queries";
import type { ImportedProject } from "../../api/types";
import { count, plain } from "../../format";
import { Field } from "../../ui/Bits";
import { FormDialog } from "../../ui/Dialog";
import type { Fields } from "../../ui/forms";
import { Steps, useProgress } from "../../ui/Progress";
import { toast } from "../../ui/Toasts";
import { RepositoryFields } from "./RepositoryFields";

interface CloneProps {
  onImported: (id: string, warnings: string[]) => void;
  onClose: () => void;
}

export function CloneDialog({ onImported, onClose }: CloneProps) {
  const progress = useProgress();
  const clone = async ({ text }: Fields) => {
    progress.reset();
    const body = { url: text("url"), branch: text("branch"), token: text("token"), name: text("name") };
    const { id, warnings } = await resultOf<ImportedProject>(api.POST("/git/import", { body, ...AS_EVENTS }), progress.report);
    onImported(id, warnings);
  };
  return (
    <FormDialog
      title="Import from git"
      description="The project stays connected, so you can pull and push later."
      verb="Import"
      whileBusy={<Steps steps={progress.steps} />}
      onSubmit={clone}
      onClose={onClose}
    >
      <RepositoryFields />
      <Field label="Name" hint="Leave it empty to use the repository's name.">
        <input name="name" maxLength={100} autoComplete="off" className="field" />
      </Field>
    </FormDialog>
  );
}

export function UpdateDialog({ project, onClose }: { project: string; onClose: () => void }) {
  const update = async ({ file }: Fields) => {
    const archive = file("archive");
    if (!archive) throw new Error("Choose a file to import.");
    const call = api.POST("/projects/{project}/import", { ...at({ project }), ...rawBody(archive) });
    const { changes, warnings } = await answer(call);
    await refresh("project", project);
    const done = changes.length > 0 ? `Updated ${count(changes.length, "file")}. History can undo it.` : "The project has these files already.";
    toast([done, ...warnings.map(plain)].join("\n• "), { isError: warnings.length > 0 });
  };
  return (
    <FormDialog
      title="Update from an archive"
      description="The project's files become those of a zip, tar or tar.gz, and any others are deleted. Its secrets, data and address stay, and you can undo it."
      verb="Update"
      onSubmit={update}
      onClose={onClose}
    >
      <input name="archive" type="file" required aria-label="Archive" accept=".zip,.tar,.tgz,.gz" className="file-field" />
    </FormDialog>
  );
}

// A project's secret files, which can be set and removed but never read back.
import { FileKey, KeyRound, Plus, Trash2 } from "lucide-react";
import { useState } from "react";
import { api, at } from "../api/client";
import { refreshFiles, useFiles } from "../api/queries";
import { Field } from "../ui/Bits";
import { Button, IconButton } from "../ui/Button";
import { FormDialog } from "../ui/Dialog";
import type { Fields } from "../ui/forms";
import { Row, Rows, Section } from "../ui/Section";
import { Empty, Loaded } from "../ui/States";
import { isSecret, writeFile } from "./content";

function SecretDialog({ project, path, onClose }: { project: string; path?: string; onClose: () => void }) {
  const save = async ({ text }: Fields) => {
    const name = path ?? text("path");
    if (!(await isSecret(project, name))) {
      throw new Error(
        `${name} would be an ordinary file, which the model can read. Use a name such as .env or secrets.json.`,
      );
    }
    await writeFile(project, name, text("content"), "anything");
    await refreshFiles(project);
  };
  return (
    <FormDialog
      title={path ? `Replace ${path}` : "Add a secret file"}
      description="Once it is saved, it cannot be shown again."
      verb="Save"
      onSubmit={save}
      onClose={onClose}
    >
      {!path && (
        <Field label="Path">
          <input name="path" required defaultValue=".env" autoComplete="off" className="field font-mono" />
        </Field>
      )}
      <Field label="Content">
        <textarea
          name="content"
          required
          rows={6}
          spellCheck={false}
          autoComplete="off"
          placeholder="NAME=value"
          className="field h-auto py-2 font-mono"
        />
      </Field>
    </FormDialog>
  );
}

export function Secrets({ project }: { project: string }) {
  const files = useFiles(project);
  const [editing, setEditing] = useState<{ path?: string }>();
  const [removing, setRemoving] = useState("");
  const remove = async () => {
    await api.DELETE("/projects/{project}/files/{path}", at({ project, path: removing }));
    await refreshFiles(project);
  };
  const add = (
    <Button icon={Plus} onClick={() => setEditing({})}>
      Add a file
    </Button>
  );
  return (
    <div className="flex-1 overflow-y-auto">
      <div className="mx-auto max-w-2xl px-4 py-8">
        <Section
          title="Secret files"
          description="The app gets them when it runs. The model, the history and exports do not."
          action={add}
        >
          <Loaded query={files}>
            {(all) => (
              <Rows
                empty={
                  <Empty icon={KeyRound} title="No secret files">
                    Put keys and passwords in a file such as .env, never in the code or in a prompt.
                  </Empty>
                }
              >
                {all
                  .filter((file) => file.secret)
                  .map(({ path }) => (
                    <Row key={path} lead={<FileKey className="text-faint" />} title={<code>{path}</code>}>
                      <Button isSmall onClick={() => setEditing({ path })}>
                        Replace
                      </Button>
                      <IconButton label={`Delete ${path}`} icon={Trash2} onClick={() => setRemoving(path)} />
                    </Row>
                  ))}
              </Rows>
            )}
          </Loaded>
        </Section>
      </div>
      {editing && <SecretDialog project={project} path={editing.path} onClose={() => setEditing(undefined)} />}
      {removing && (
        <FormDialog
          title={`Delete ${removing}?`}
          description="A secret file is in no snapshot, so this cannot be undone."
          verb="Delete"
          isDestructive
          onSubmit={remove}
          onClose={() => setRemoving("")}
        />
      )}
    </div>
  );
}

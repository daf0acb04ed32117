// A project's secret files, which can be set and removed but never read back.
import { FileKey, KeyRound, Plus, Trash2 } from "lucide-react";
import { useState } from "react";
import { api, at } from "../api/client";
import { refresh, refreshFiles, useFiles } from "../api/queries";
import { Field } from "../ui/Bits";
import { Button, IconButton } from "../ui/Button";
import { confirm } from "../ui/Confirm";
import { FormDialog } from "../ui/Dialog";
import type { Fields } from "../ui/forms";
import { Row, Rows, Section } from "../ui/Section";
import { Empty, Loaded } from "../ui/States";
import { addFile, isSecret, writeFile } from "./content";
import { SECRET_MEANS, setSecret, useSecretSwitch } from "./secretFiles";

const REPLACING =
  "All that it holds is lost for good, since a secret file has no earlier versions. Put in every line that the app needs, not only the new ones.";

const mayReplace = (path: string) =>
  confirm({ title: `Replace ${path}?`, description: `There is a ${path} already. ${REPLACING}`, verb: "Replace it" });

function SecretDialog({ project, path, onClose }: { project: string; path?: string; onClose: () => void }) {
  const save = async ({ text }: Fields) => {
    const name = path ?? text("path");
    if (!(await isSecret(project, name))) {
      throw new Error(
        `${name} would be an ordinary file, which the model can read. Use a name such as .env or secrets.json.`,
      );
    }
    if (path) await writeFile(project, path, text("content"), "anything");
    else if (!(await addFile(project, name, text("content"), () => mayReplace(name)))) return false;
    return Promise.all([refreshFiles(project), refresh("project", project, "secrets")]);
  };
  return (
    <FormDialog
      title={path ? `Replace ${path}` : "Add a secret file"}
      description={path ? REPLACING : "Once it is saved, it is not shown again."}
      verb={path ? "Replace it" : "Save"}
      isDestructive={!!path}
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

const MOST_LISTED = 1000;

function MakeSecretDialog({ project, onClose }: { project: string; onClose: () => void }) {
  const sources = useFiles(project).data?.filter((file) => !file.secret) ?? [];
  return (
    <FormDialog
      title="Make a file secret"
      description={SECRET_MEANS}
      verb="Make it secret"
      onSubmit={({ text }) => setSecret(project, text("path"), true)}
      onClose={onClose}
    >
      <Field label="File" hint={sources.length > MOST_LISTED && "Any other can be made secret from its menu under Code."}>
        <select name="path" required defaultValue="" className="field font-mono">
          <option value="" disabled>
            Choose a file
          </option>
          {sources.slice(0, MOST_LISTED).map(({ path }) => (
            <option key={path} value={path}>
              {path}
            </option>
          ))}
        </select>
      </Field>
    </FormDialog>
  );
}

export function SecretFiles({ project }: { project: string }) {
  const [files, secretSwitch] = [useFiles(project), useSecretSwitch(project)];
  const [isChoosing, setChoosing] = useState(false);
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
    <>
      <Section
        title="Secret files"
        description="The app gets them when it runs. Visitors, the model, the history and exports do not."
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
                    <Button isSmall look="quiet" onClick={() => secretSwitch.mutate({ path, secret: false })}>
                      Make ordinary…
                    </Button>
                    <Button isSmall onClick={() => setEditing({ path })}>
                      Replace
                    </Button>
                    <IconButton label={`Delete ${path}`} icon={Trash2} onClick={() => setRemoving(path)} />
                  </Row>
                ))}
            </Rows>
          )}
        </Loaded>
        <div className="flex flex-wrap items-center gap-x-4 gap-y-2">
          <p className="min-w-60 flex-1 text-xs leading-relaxed text-faint">
            Files with names such as .env or secrets.json are secret from the start. If another file holds keys or
            passwords, make it secret too.
          </p>
          <Button isSmall onClick={() => setChoosing(true)}>
            Make a file secret…
          </Button>
        </div>
      </Section>
      {editing && <SecretDialog project={project} path={editing.path} onClose={() => setEditing(undefined)} />}
      {isChoosing && <MakeSecretDialog project={project} onClose={() => setChoosing(false)} />}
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
    </>
  );
}

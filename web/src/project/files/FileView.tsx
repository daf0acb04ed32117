// One file: its editor, and what can be done with it.
import { useMutation } from "@tanstack/react-query";
import { Download, Ellipsis, FileClock, FileDigit, KeyRound, Pencil, Trash2, Undo2 } from "lucide-react";
import { useState } from "react";
import { api, at } from "../../api/client";
import { refreshFiles } from "../../api/queries";
import type { FileEntry } from "../../api/types";
import { download } from "../../download";
import { size } from "../../format";
import { go, links } from "../../route";
import { Field } from "../../ui/Bits";
import { Button } from "../../ui/Button";
import { FormDialog } from "../../ui/Dialog";
import type { Fields } from "../../ui/forms";
import { Menu, MenuItem, MenuRule } from "../../ui/Menu";
import { DetailBar } from "../../ui/Split";
import { Empty, ErrorNotice, Loaded } from "../../ui/States";
import { readFile } from "../content";
import { useSecretSwitch } from "../secretFiles";
import { Conflict } from "./Conflict";
import { Editor } from "./Editor";
import { discardEdits, replaceEdits } from "./edits";
import { isPicture, Picture } from "./Picture";
import { useDocument } from "./useDocument";

interface Props {
  project: string;
  path: string;
  entry?: FileEntry;
  onShowVersions: () => void;
}

export function FileView({ project, path, entry, onShowVersions }: Props) {
  const [file, secretSwitch] = [useDocument(project, path, entry), useSecretSwitch(project)];
  const isDirty = file.draft !== undefined;
  const [dialog, setDialog] = useState<"rename" | "delete">();
  const close = () => setDialog(undefined);
  const fetchCopy = useMutation({
    mutationFn: async () => download(path, (await readFile(project, path)).bytes),
  });
  const rename = async ({ text }: Fields) => {
    await api.POST("/projects/{project}/move", {
      ...at({ project }),
      body: { source: path, destination: text("path") },
    });
    await refreshFiles(project);
    go(links.project(project, "code", text("path")));
  };
  const remove = async () => {
    await api.DELETE("/projects/{project}/files/{path}", at({ project, path }));
    replaceEdits(project, path, undefined);
    go(links.project(project, "code"));
    await refreshFiles(project);
  };
  return (
    <>
      <DetailBar back={links.project(project, "code")}>
        <h3 className="flex-1 truncate font-mono text-xs font-medium">{path}</h3>
        {file.text !== undefined && (
          <Button
            isSmall
            look={isDirty ? "strong" : "quiet"}
            disabled={!isDirty || file.isOvertaken}
            isBusy={file.isSaving}
            title="Ctrl+S or ⌘S"
            onClick={file.save}
          >
            {isDirty ? "Save" : "Saved"}
          </Button>
        )}
        <Menu label="Actions for this file" face={<Ellipsis />}>
          <MenuItem icon={Undo2} disabled={!isDirty} onClick={() => discardEdits(project, path)}>
            Discard my edits
          </MenuItem>
          <MenuItem icon={Pencil} disabled={isDirty} onClick={() => setDialog("rename")}>
            Rename or move…
          </MenuItem>
          <MenuItem icon={Download} disabled={!entry} onClick={() => fetchCopy.mutate()}>
            Download
          </MenuItem>
          <MenuItem icon={FileClock} onClick={onShowVersions}>
            Earlier versions…
          </MenuItem>
          <MenuRule />
          <MenuItem icon={KeyRound} disabled={isDirty} onClick={() => secretSwitch.mutate({ path, secret: true })}>
            Make secret…
          </MenuItem>
          <MenuItem icon={Trash2} isDestructive disabled={!entry} onClick={() => setDialog("delete")}>
            Delete…
          </MenuItem>
        </Menu>
      </DetailBar>
      <div className="border-b p-1.5 empty:hidden">
        <ErrorNotice error={file.error} />
      </div>
      {file.draft && file.isOvertaken && (
        <Conflict mine={{ ...file.draft, project, path }} savedText={file.savedText} onOverwrite={file.overwrite} />
      )}
      {entry && isPicture(path) ? (
        <Picture project={project} entry={entry} />
      ) : (
        <Loaded query={file.query}>
          {() =>
            file.text === undefined ? (
              <Empty
                icon={FileDigit}
                title="This file cannot be edited here"
                action={
                  <Button icon={Download} onClick={() => fetchCopy.mutate()}>
                    Download {size(entry?.size ?? 0)}
                  </Button>
                }
              >
                It is not text, or it is too large.
              </Empty>
            ) : (
              <Editor path={path} text={file.text} onEdit={file.edit} onSave={file.save} />
            )
          }
        </Loaded>
      )}
      {dialog === "rename" && (
        <FormDialog title="Rename or move the file" verb="Move" onSubmit={rename} onClose={close}>
          <Field label="Path">
            <input name="path" required defaultValue={path} autoComplete="off" className="field font-mono" />
          </Field>
        </FormDialog>
      )}
      {dialog === "delete" && (
        <FormDialog
          title={`Delete ${path}?`}
          description="You can bring it back from Earlier versions, above the list of files."
          verb="Delete"
          isDestructive
          onSubmit={remove}
          onClose={close}
        />
      )}
    </>
  );
}

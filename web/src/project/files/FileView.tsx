// One file: its editor, and what can be done with it.
import { useMutation } from "@tanstack/react-query";
import { Download, Ellipsis, FileClock, FileDigit, KeyRound, Pencil, Trash2, Undo2 } from "lucide-react";
import type { FileEntry } from "../../api/types";
import { download } from "../../download";
import { explain, size } from "../../format";
import { links } from "../../route";
import { Badge } from "../../ui/Bits";
import { Button } from "../../ui/Button";
import { Menu, MenuItem, MenuRule } from "../../ui/Menu";
import { DetailBar } from "../../ui/Split";
import { Empty, Loaded, Notice } from "../../ui/States";
import { readFile } from "../content";
import { useLastEditor } from "../members/useTogether";
import { useRights } from "../role";
import { useSecretSwitch } from "../secretFiles";
import { Conflict } from "./Conflict";
import { Editor } from "./Editor";
import { discardEdits } from "./edits";
import type { Intent } from "./PathDialogs";
import { isPicture, Picture } from "./Picture";
import { useDocument } from "./useDocument";
import { useOnSaveKey } from "./useSaveKey";

interface Props {
  project: string;
  path: string;
  entry?: FileEntry;
  onIntent: (intent: Intent) => void;
  onShowVersions: () => void;
}

export function FileView({ project, path, entry, onIntent, onShowVersions }: Props) {
  const [file, secretSwitch] = [useDocument(project, path, entry), useSecretSwitch(project)];
  const isDirty = file.draft !== undefined;
  const [{ canEdit, isOwner }, who] = [useRights(project), useLastEditor(project, path)];
  const fetchCopy = useMutation({
    mutationFn: async () => download(path, file.draft?.text ?? (await readFile(project, path)).bytes),
  });
  useOnSaveKey(document, () => canEdit && file.save());
  return (
    <>
      <DetailBar back={links.project(project, "code")}>
        <h3 className="flex-1 truncate font-mono text-xs font-medium">{path}</h3>
        <output className="truncate text-xs text-soft">{who && `Changed by ${who}`}</output>
        {!canEdit && <Badge>View only</Badge>}
        {canEdit && file.text !== undefined && (
          <Button
            isSmall
            look={isDirty ? "strong" : "quiet"}
            disabled={!isDirty || file.isOvertaken}
            isBusy={file.isSaving}
            title="Ctrl+S or ⌘S"
            className="w-15"
            onClick={file.save}
          >
            {isDirty ? "Save" : "Saved"}
          </Button>
        )}
        <Menu label="Actions for this file" face={<Ellipsis />}>
          {(canEdit || isDirty) && (
            <MenuItem icon={Undo2} disabled={!isDirty} onClick={() => discardEdits(project, path)}>
              Discard my edits
            </MenuItem>
          )}
          {canEdit && (
            <MenuItem icon={Pencil} disabled={!entry} onClick={() => onIntent({ to: "move", path })}>
              Rename or move…
            </MenuItem>
          )}
          <MenuItem icon={Download} onClick={() => fetchCopy.mutate()}>
            Download
          </MenuItem>
          <MenuItem icon={FileClock} onClick={onShowVersions}>
            Earlier versions…
          </MenuItem>
          {canEdit && <MenuRule />}
          {isOwner && (
            <MenuItem icon={KeyRound} disabled={isDirty} onClick={() => secretSwitch.mutate({ path, secret: true })}>
              Make secret…
            </MenuItem>
          )}
          {canEdit && (
            <MenuItem icon={Trash2} isDestructive disabled={!entry} onClick={() => onIntent({ to: "delete", path })}>
              Delete…
            </MenuItem>
          )}
        </Menu>
      </DetailBar>
      {entry && isPicture(path) ? (
        <Picture project={project} entry={entry} />
      ) : (
        <Loaded query={file.query}>
          {() =>
            file.text === undefined ? (
              <Empty
                icon={FileDigit}
                title="This file cannot be shown here"
                action={
                  <Button icon={Download} onClick={() => fetchCopy.mutate()}>
                    Download {size(entry?.size ?? 0)}
                  </Button>
                }
              >
                It is not text, or it is too large.
              </Empty>
            ) : (
              <Editor project={project} path={path} text={file.text} isReadOnly={!canEdit} onEdit={file.edit} />
            )
          }
        </Loaded>
      )}
      {/* Below the text, which then stays where it is. */}
      <div className="border-t p-1.5 empty:hidden">
        {file.error && <Notice tone="bad">Your edits are still here, but not saved. {explain(file.error)}</Notice>}
        {isDirty && !canEdit && (
          <Notice tone="warn">You can now only view this project, so your edits cannot be saved. You can still download them.</Notice>
        )}
      </div>
      {file.draft && file.isOvertaken && canEdit && (
        <Conflict mine={{ ...file.draft, project, path }} savedText={file.savedText} onOverwrite={file.overwrite} />
      )}
    </>
  );
}

// The list beside the editor: the search, the tree, and where new files go.
import { CornerLeftUp, Ellipsis, FilePlus, FolderPlus, FolderUp, Pencil, Plus, Trash2, Upload } from "lucide-react";
import { useRef } from "react";
import { useRemembered } from "../../remembered";
import { Button, buttonClass, Spinner } from "../../ui/Button";
import { Menu, MenuItem, MenuRule } from "../../ui/Menu";
import { picked, type Chosen } from "./chosenFiles";
import type { Intent } from "./PathDialogs";
import { folderOf } from "./paths";
import { Search } from "./Search";
import { Tree } from "./Tree";
import { placeOf, useUpload } from "./uploads";

interface Adding {
  folder: string;
  onIntent: (intent: Intent) => void;
}

function NewItems({ folder, onIntent }: Adding) {
  return (
    <>
      <MenuItem icon={FilePlus} onClick={() => onIntent({ to: "make a file", path: folder })}>
        New file…
      </MenuItem>
      <MenuItem icon={FolderPlus} onClick={() => onIntent({ to: "make a folder", path: folder })}>
        New folder…
      </MenuItem>
    </>
  );
}

export function AddMenu({ onFiles, ...adding }: Adding & { onFiles: (files: Chosen[]) => void }) {
  const [files, folder] = [useRef<HTMLInputElement>(null), useRef<HTMLInputElement>(null)];
  const take = ({ target }: { target: HTMLInputElement }) => {
    onFiles(picked(target.files ?? []));
    target.value = "";
  };
  return (
    <>
      <Menu label="Add files" face={<><Plus /> Add</>} className={buttonClass("quiet", "h-8 px-2")}>
        <NewItems {...adding} />
        <MenuRule />
        <MenuItem icon={Upload} onClick={() => files.current?.click()}>
          Upload files…
        </MenuItem>
        <MenuItem icon={FolderUp} onClick={() => folder.current?.click()}>
          Upload a folder…
        </MenuItem>
      </Menu>
      <input ref={files} name="files" type="file" multiple hidden onChange={take} />
      <input ref={folder} name="folder" type="file" {...{ webkitdirectory: "" }} hidden onChange={take} />
    </>
  );
}

interface Props extends Adding {
  project: string;
  paths: string[];
  shown: string;
  canEdit: boolean;
  /** The folder that a drag is over. */
  over?: string;
  onChooseFolder: (folder: string) => void;
}

function Destination({ project, folder, over, onChooseFolder }: Props) {
  const upload = useUpload(project);
  const isSending = upload.stage === "sending";
  return (
    <div className="flex h-10 shrink-0 items-center gap-1.5 border-t pr-1.5 pl-3.5 text-xs text-soft">
      {isSending && <Spinner />}
      <output title={folder} className="flex-1 truncate">
        {isSending ? (
          `Uploading ${upload.total > 0 ? `${upload.done + 1} of ${upload.total}` : "…"}`
        ) : (
          <>
            {over === undefined ? "New files go in" : "Drop into"}{" "}
            <b className="font-medium text-ink">{placeOf(over ?? folder)}</b>
          </>
        )}
      </output>
      {isSending && upload.total > 0 && (
        <Button isSmall look="quiet" onClick={upload.stop}>
          Stop
        </Button>
      )}
      {!isSending && folder && over === undefined && (
        <Button isSmall icon={CornerLeftUp} title="Put new files one folder up" onClick={() => onChooseFolder(folderOf(folder))}>
          Up
        </Button>
      )}
    </div>
  );
}

export function Sidebar(props: Props) {
  const { project, paths, shown, folder, over, canEdit, onIntent, onChooseFolder } = props;
  const [typed, setTyped] = useRemembered(`search:${project}`, "");
  const folderMenu = (path: string) =>
    canEdit && (
      <Menu label={`Actions for the folder ${path}`} face={<Ellipsis />} className={buttonClass("quiet", "size-7")}>
        <NewItems folder={path} onIntent={onIntent} />
        <MenuRule />
        <MenuItem icon={Pencil} onClick={() => onIntent({ to: "move", path })}>
          Rename or move…
        </MenuItem>
        <MenuItem icon={Trash2} isDestructive onClick={() => onIntent({ to: "delete", path })}>
          Delete…
        </MenuItem>
      </Menu>
    );
  return (
    <div className="flex h-full flex-col">
      <div className="p-1.5">
        <input
          type="search"
          aria-label="Search all files"
          placeholder="Search all files"
          maxLength={250}
          autoCapitalize="none"
          spellCheck={false}
          value={typed}
          onChange={(event) => setTyped(event.target.value)}
          className="field h-8 px-2.5"
        />
      </div>
      {typed.trim() ? (
        <Search project={project} paths={paths} typed={typed.trim()} />
      ) : (
        <Tree
          project={project}
          paths={paths}
          shown={shown}
          chosen={folder}
          over={over}
          canMove={canEdit}
          onChooseFolder={onChooseFolder}
          folderMenu={folderMenu}
        />
      )}
      {canEdit && <Destination {...props} />}
    </div>
  );
}

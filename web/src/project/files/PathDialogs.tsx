// The questions before a file or a folder is made, moved or deleted.
import { count } from "../../format";
import { Field } from "../../ui/Bits";
import { PathList } from "../../ui/Confirm";
import { FormDialog } from "../../ui/Dialog";
import { FOLDER_KEEPER } from "./folders";
import { firstOf, nameOf, pathIn } from "./paths";
import type { Rearranging } from "./rearrange";

/** For a new file or folder, `path` is the folder that it goes into. */
export interface Intent {
  to: "make a file" | "make a folder" | "move" | "delete";
  path: string;
}

function PathField({ value, hint }: { value: string; hint: string }) {
  return (
    <Field label="Name" hint={hint}>
      <input
        name="path"
        required
        defaultValue={value}
        autoComplete="off"
        autoCapitalize="none"
        spellCheck={false}
        // Typing then replaces the name alone, and keeps its folder and its ending.
        onFocus={({ target }) => {
          const [start, dot] = [value.lastIndexOf("/") + 1, value.lastIndexOf(".")];
          if (target.value === value) target.setSelectionRange(start, dot > start ? dot : value.length);
        }}
        className="field font-mono"
      />
    </Field>
  );
}

interface Props extends Intent {
  files: Rearranging;
  onFolder: (folder: string) => void;
  onClose: () => void;
}

export function PathDialog({ to, path, files, onFolder, onClose }: Props) {
  const isFolder = files.inside(path).length > 0;
  if (to === "make a file") {
    return (
      <FormDialog title="New file" verb="Create" onSubmit={({ text }) => files.makeFile(text("path"))} onClose={onClose}>
        <PathField value={pathIn(path, "")} hint="Such as notes.txt, or pages/about.html to put it in a folder." />
      </FormDialog>
    );
  }
  if (to === "make a folder") {
    return (
      <FormDialog
        title="New folder"
        verb="Create"
        onSubmit={async ({ text }) => onFolder(await files.makeFolder(text("path")))}
        onClose={onClose}
      >
        <PathField value={pathIn(path, "")} hint="Such as photos, or public/photos to put it in another folder." />
      </FormDialog>
    );
  }
  if (to === "move") {
    return (
      <FormDialog
        title={`Rename or move the ${isFolder ? "folder" : "file"}`}
        description={`Code that uses the old name is not changed.${files.secretsStay(path)}`}
        verb="Move"
        onSubmit={async ({ text }) => {
          const moved = await files.move(path, text("path"));
          if (isFolder) onFolder(moved);
        }}
        onClose={onClose}
      >
        <PathField value={path} hint="To move it, change the folders before the last “/”." />
      </FormDialog>
    );
  }
  const lost = files.inside(path).filter((file) => !file.secret && nameOf(file.path) !== FOLDER_KEEPER);
  const withFiles = lost.length > 0 ? ` and the ${count(lost.length, "file")} in it` : "";
  return (
    <FormDialog
      title={isFolder ? `Delete the folder ${path}${withFiles}?` : `Delete ${path}?`}
      description={
        isFolder
          ? `A snapshot is saved first, so you can bring it back under History.${files.secretsStay(path)}`
          : "You can bring it back from Earlier versions, above the list of files."
      }
      verb="Delete"
      isDestructive
      onSubmit={() => files.remove(path)}
      onClose={onClose}
    >
      {lost.length > 0 && <PathList paths={firstOf(lost.map((file) => file.path))} />}
    </FormDialog>
  );
}

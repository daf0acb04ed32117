// A project's files beside the editor.
import { useMutation } from "@tanstack/react-query";
import { CodeXml, FilePlus, FileX, Upload } from "lucide-react";
import { useRef, useState } from "react";
import { refreshFiles, useFiles } from "../../api/queries";
import { fileKey, useDrafts } from "../../drafts";
import { go, links } from "../../route";
import { Field } from "../../ui/Bits";
import { IconButton } from "../../ui/Button";
import { FormDialog } from "../../ui/Dialog";
import type { Fields } from "../../ui/forms";
import { DetailBar, Split } from "../../ui/Split";
import { Empty, Loaded } from "../../ui/States";
import { isSecret, writeFile } from "../content";
import { FileView } from "./FileView";
import { Tree } from "./Tree";

const MAIN_FILES = [/^src\/App\.\w+$/, /^(src\/)?app\/page\.\w+$/, /^index\.html$/];

export function Files({ project, path }: { project: string; path: string }) {
  const [files, drafts] = [useFiles(project), useDrafts()];
  const picker = useRef<HTMLInputElement>(null);
  const [isAdding, setAdding] = useState(false);
  const sources = files.data?.filter((file) => !file.secret) ?? [];
  const paths = sources.map((file) => file.path);
  const shown = path || MAIN_FILES.flatMap((main) => paths.filter((each) => main.test(each))).at(0) || "";
  const entry = sources.find((file) => file.path === shown);
  const folder = shown.slice(0, shown.lastIndexOf("/") + 1);

  const add = async (name: string, content: BodyInit) => {
    if (await isSecret(project, name)) throw new Error(`${name} is a secret file, so add it under Secrets.`);
    await writeFile(project, name, content, "nothing");
    await refreshFiles(project);
    go(links.project(project, "code", name));
  };
  const upload = useMutation({
    mutationFn: async (chosen: File[]) => {
      for (const file of chosen) await add(folder + file.name, file);
    },
  });
  const tools = (
    <>
      <IconButton label="New file" icon={FilePlus} onClick={() => setAdding(true)} />
      <IconButton
        label={`Upload to /${folder}`}
        icon={Upload}
        isBusy={upload.isPending}
        onClick={() => picker.current?.click()}
      />
      <input
        ref={picker}
        type="file"
        multiple
        hidden
        onChange={({ target }) => {
          upload.mutate([...(target.files ?? [])]);
          target.value = "";
        }}
      />
      {isAdding && (
        <FormDialog
          title="New file"
          verb="Create"
          onSubmit={({ text }: Fields) => add(text("path"), "")}
          onClose={() => setAdding(false)}
        >
          <Field label="Path" hint="Folders are made as needed.">
            <input name="path" required defaultValue={folder} autoComplete="off" className="field font-mono" />
          </Field>
        </FormDialog>
      )}
    </>
  );
  const tree = <Loaded query={files}>{() => <Tree project={project} paths={paths} shown={shown} />}</Loaded>;
  const canShow = entry !== undefined || drafts[fileKey(project, shown)] !== undefined;
  return (
    <Split title="Files" tools={tools} list={tree} isOnDetail={path !== ""}>
      {files.data && canShow && <FileView key={shown} project={project} path={shown} entry={entry} />}
      {files.data && !canShow && (
        <>
          <DetailBar back={links.project(project, "code")}>{null}</DetailBar>
          {shown ? (
            <Empty icon={FileX} title="No such file">
              {shown}
            </Empty>
          ) : (
            <Empty icon={CodeXml} title="Choose a file" />
          )}
        </>
      )}
    </Split>
  );
}

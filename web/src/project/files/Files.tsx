// A project's files beside the editor.
import { useMutation } from "@tanstack/react-query";
import { CodeXml, FileClock, FilePlus, FileX, KeyRound, Upload } from "lucide-react";
import { useRef, useState } from "react";
import { refreshFiles, useFiles } from "../../api/queries";
import { useUnsavedFiles } from "../../drafts";
import { go, links } from "../../route";
import { Field } from "../../ui/Bits";
import { Button, buttonClass, IconButton } from "../../ui/Button";
import { confirm } from "../../ui/Confirm";
import { FormDialog } from "../../ui/Dialog";
import type { Fields } from "../../ui/forms";
import { DetailBar, Split } from "../../ui/Split";
import { Empty, Loaded } from "../../ui/States";
import { addFile, isSecret, writeFile } from "../content";
import { FileView } from "./FileView";
import { Tree } from "./Tree";
import { VersionsDialog } from "./VersionsDialog";

const MAIN_FILES = [/^src\/App\.\w+$/, /^(src\/)?app\/page\.\w+$/, /^index\.html$/];

const mayReplace = (path: string) =>
  confirm({
    title: `Replace ${path}?`,
    description: "A file has that name already. You can bring it back from Earlier versions.",
    verb: "Replace it",
  });

function NoFile(props: { project: string; path: string; isSecret: boolean; onShowVersions: () => void }) {
  if (!props.path) return <Empty icon={CodeXml} title="Choose a file" />;
  if (props.isSecret) {
    const secrets = (
      <a href={links.project(props.project, "secrets")} className={buttonClass("plain")}>
        Go to Secrets
      </a>
    );
    return (
      <Empty icon={KeyRound} title="This file is secret" action={secrets}>
        {props.path} cannot be opened while it is secret.
      </Empty>
    );
  }
  const versions = (
    <Button icon={FileClock} onClick={props.onShowVersions}>
      Look for earlier versions
    </Button>
  );
  return (
    <Empty icon={FileX} title="No such file" action={versions}>
      {props.path}
    </Empty>
  );
}

export function Files({ project, path }: { project: string; path: string }) {
  const [files, unsaved] = [useFiles(project), useUnsavedFiles(project)];
  const picker = useRef<HTMLInputElement>(null);
  const [isAdding, setAdding] = useState(false);
  const [versionsOf, setVersionsOf] = useState<string>();
  const sources = files.data?.filter((file) => !file.secret) ?? [];
  // A file with unsaved edits stays in the list when it is moved or deleted from elsewhere.
  const paths = [...new Set([...sources, ...unsaved].map((file) => file.path))].toSorted();
  const shown = path || MAIN_FILES.flatMap((main) => paths.filter((each) => main.test(each))).at(0) || "";
  const entry = sources.find((file) => file.path === shown);
  const folder = shown.slice(0, shown.lastIndexOf("/") + 1);

  const refuseSecret = async (name: string) => {
    if (await isSecret(project, name)) throw new Error(`${name} is a secret file, so add it under Secrets.`);
  };
  const show = async (name: string) => {
    await refreshFiles(project);
    go(links.project(project, "code", name));
  };
  const create = async ({ text }: Fields) => {
    await refuseSecret(text("path"));
    await writeFile(project, text("path"), "", "nothing");
    await show(text("path"));
  };
  const upload = useMutation({
    mutationFn: async (chosen: File[]) => {
      for (const file of chosen) {
        const name = folder + file.name;
        await refuseSecret(name);
        if (await addFile(project, name, file, () => mayReplace(name))) await show(name);
      }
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
      <IconButton label="Earlier versions and deleted files" icon={FileClock} onClick={() => setVersionsOf("")} />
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
        <FormDialog title="New file" verb="Create" onSubmit={create} onClose={() => setAdding(false)}>
          <Field label="Path" hint="Folders are made as needed.">
            <input name="path" required defaultValue={folder} autoComplete="off" className="field font-mono" />
          </Field>
        </FormDialog>
      )}
    </>
  );
  const tree = <Loaded query={files}>{() => <Tree project={project} paths={paths} shown={shown} />}</Loaded>;
  const showVersions = () => setVersionsOf(shown);
  const canShow = paths.includes(shown);
  return (
    <>
      <Split title="Files" tools={tools} list={tree} isOnDetail={path !== ""}>
        {files.data && canShow && (
          <FileView key={shown} project={project} path={shown} entry={entry} onShowVersions={showVersions} />
        )}
        {files.data && !canShow && (
          <>
            <DetailBar back={links.project(project, "code")}>{null}</DetailBar>
            <NoFile
              project={project}
              path={shown}
              isSecret={files.data.some((file) => file.path === shown)}
              onShowVersions={showVersions}
            />
          </>
        )}
      </Split>
      {versionsOf !== undefined && (
        <VersionsDialog project={project} path={versionsOf} onClose={() => setVersionsOf(undefined)} />
      )}
    </>
  );
}

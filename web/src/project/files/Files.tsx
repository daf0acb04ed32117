// A project's files beside the editor.
import { useMutation } from "@tanstack/react-query";
import { CodeXml, FileClock, FileX, KeyRound } from "lucide-react";
import { useEffect, useEffectEvent, useLayoutEffect, useMemo, useState } from "react";
import { cache, useFiles } from "../../api/queries";
import type { FileEntry } from "../../api/types";
import { useDraft, useUnsavedFiles } from "../../drafts";
import { recall, remember } from "../../remembered";
import { go, links } from "../../route";
import { Button, buttonClass, IconButton } from "../../ui/Button";
import { DetailBar, Split } from "../../ui/Split";
import { Empty, Loaded } from "../../ui/States";
import { toast } from "../../ui/Toasts";
import { useRights } from "../role";
import type { Chosen } from "./chosenFiles";
import { FileView } from "./FileView";
import { PathDialog, type Intent } from "./PathDialogs";
import { folderOf, isWithin, nameOf, pathIn } from "./paths";
import { openFileKey, rearranging } from "./rearrange";
import { AddMenu, Sidebar } from "./Sidebar";
import { reveal } from "./Tree";
import { UploadDialogs } from "./UploadDialogs";
import { placeOf, upload } from "./uploads";
import { useDrop } from "./useDrop";
import { VersionsDialog } from "./VersionsDialog";

const MAIN_FILES = [/^src\/App\.\w+$/, /^(src\/)?app\/page\.\w+$/, /^index\.html$/];

function NoFile(props: { project: string; path: string; isSecret: boolean; onShowVersions: () => void }) {
  const { canEdit, isOwner } = useRights(props.project);
  if (!props.path) {
    return (
      <Empty icon={CodeXml} title="Choose a file">
        {canEdit && "Or drop files and folders here to add them."}
      </Empty>
    );
  }
  if (props.isSecret) {
    const secrets = isOwner && (
      <a href={links.project(props.project, "connections")} className={buttonClass("plain")}>
        Go to Connections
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
      {props.path} was moved or deleted, or never existed.
    </Empty>
  );
}

/** A file with unsaved edits stays in the list when it is moved or deleted from elsewhere. */
function usePaths(project: string, files: FileEntry[]): string[] {
  const unsaved = useUnsavedFiles(project).map(({ path }) => path);
  // As one text, it stays the same from one key press to the next.
  const joined = unsaved.join("\n");
  return useMemo(() => {
    const sources = files.filter(({ secret }) => !secret).map(({ path }) => path);
    return [...new Set([...sources, ...joined.split("\n").filter(Boolean)])];
  }, [files, joined]);
}

/** The file that the address names, or else the one that was open last, or else the app's main one. */
function useShownFile(project: string, path: string, paths: string[]): string {
  const [last, setLast] = useDraft(openFileKey(project));
  const main = useMemo(() => MAIN_FILES.flatMap((name) => paths.find((each) => name.test(each)) ?? []).at(0), [paths]);
  const shown = path || (paths.includes(last) ? last : (main ?? ""));
  const keep = useEffectEvent(setLast);
  useEffect(() => keep(shown), [shown]);

  // A narrow screen shows the list or the file, and comes back to the same one.
  const key = `on a file:${project}`;
  const resume = useEffectEvent(() => {
    if (!path && shown && recall(key)) location.replace(links.project(project, "code", shown));
  });
  useLayoutEffect(() => resume(), []);
  useEffect(() => remember(key, path !== ""), [key, path]);
  return shown;
}

function Browser({ project, path, files }: { project: string; path: string; files: FileEntry[] }) {
  const [{ canEdit }, paths] = [useRights(project), usePaths(project, files)];
  const shown = useShownFile(project, path, paths);
  const [intent, setIntent] = useState<Intent>();
  const [versionsOf, setVersionsOf] = useState<string>();
  const [choice, setChoice] = useState<{ folder: string; whileShown: string }>();
  const isChosen = choice?.whileShown === shown && paths.some((each) => !choice.folder || isWithin(each, choice.folder));
  const folder = isChosen ? choice.folder : folderOf(paths.includes(shown) ? shown : "");
  const chooseFolder = (chosen: string) => setChoice({ folder: chosen, whileShown: shown });

  const add = async (into: string, chosen: Chosen[] | Promise<Chosen[]>) => {
    const place = location.hash;
    const written = await upload(project, into, chosen);
    if (written.length > 0) reveal(project, written[0]);
    if (written.length === 1 && location.hash === place) go(links.project(project, "code", written[0]));
  };
  const drag = useMutation({
    mutationFn: async ({ from, to }: { from: string; to: string }) => {
      // "Move it back" comes later, when the list is another.
      const now = cache.getQueryData<FileEntry[]>(["project", project, "files", "list"]) ?? files;
      await rearranging(project, now, shown).move(from, to);
      const action = { label: "Move it back", run: (): void => drag.mutate({ from: to, to: from }) };
      toast(`Moved ${nameOf(from)} to ${placeOf(folderOf(to))}.`, { action });
    },
  });
  const { over, handlers } = useDrop({
    isAllowed: canEdit,
    folder,
    onFiles: add,
    onMove: (from, into) => {
      if (into !== folderOf(from) && !isWithin(into, from)) drag.mutate({ from, to: pathIn(into, nameOf(from)) });
    },
  });

  const tools = (
    <>
      {canEdit && <AddMenu folder={folder} onIntent={setIntent} onFiles={(chosen) => add(folder, chosen)} />}
      <IconButton label="Earlier versions and deleted files" icon={FileClock} onClick={() => setVersionsOf("")} />
    </>
  );
  const list = (
    <Sidebar {...{ project, paths, shown, folder, over, canEdit }} onIntent={setIntent} onChooseFolder={chooseFolder} />
  );
  const entry = files.find((file) => file.path === shown);
  const showVersions = () => setVersionsOf(shown);
  return (
    <>
      <div {...handlers} className="relative flex min-h-0 flex-1 flex-col">
        <Split title="Files" tools={tools} list={list} isOnDetail={path !== ""}>
          {paths.includes(shown) ? (
            <FileView
              key={shown}
              project={project}
              path={shown}
              entry={entry?.secret ? undefined : entry}
              onIntent={setIntent}
              onShowVersions={showVersions}
            />
          ) : (
            <>
              <DetailBar back={links.project(project, "code")}>{null}</DetailBar>
              <NoFile project={project} path={shown} isSecret={!!entry} onShowVersions={showVersions} />
            </>
          )}
        </Split>
        {over !== undefined && (
          <div className="pointer-events-none absolute inset-1 z-10 rounded-lg border-2 border-dashed border-info bg-info/5" />
        )}
      </div>
      {intent && (
        <PathDialog
          {...intent}
          files={rearranging(project, files, shown)}
          onFolder={chooseFolder}
          onClose={() => setIntent(undefined)}
        />
      )}
      <UploadDialogs project={project} />
      {versionsOf !== undefined && (
        <VersionsDialog project={project} path={versionsOf} onClose={() => setVersionsOf(undefined)} />
      )}
    </>
  );
}

export function Files({ project, path }: { project: string; path: string }) {
  return <Loaded query={useFiles(project)}>{(files) => <Browser project={project} path={path} files={files} />}</Loaded>;
}

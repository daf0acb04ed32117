// Makes, moves and deletes files and folders. Unsaved edits follow their file, or are put aside.
import { api, at } from "../../api/client";
import { refreshFiles } from "../../api/queries";
import type { FileEntry } from "../../api/types";
import { fileKey, getDraft, setDraft, unsavedFiles } from "../../drafts";
import { count } from "../../format";
import { go, links } from "../../route";
import { refuseSecret, writeFile } from "../content";
import { replaceEdits } from "./edits";
import { FOLDER_KEEPER } from "./folders";
import { afterMove, cleanPath, isWithin, pathIn } from "./paths";

/** The draft that names the file which Code showed last. */
export const openFileKey = (project: string) => `open:${project}`;

export function rearranging(project: string, files: FileEntry[], shown: string) {
  const inside = (folder: string) => files.filter(({ path }) => path.startsWith(`${folder}/`));
  const freePath = (typed: string) => {
    const path = cleanPath(typed.trim());
    if (inside(path).some(({ secret }) => !secret)) throw new Error(`There is a folder “${path}” already.`);
    if (files.some((file) => file.path === path)) throw new Error(`There is a file “${path}” already.`);
    return path;
  };
  const secretsStay = (folder: string) => {
    const secrets = inside(folder).filter(({ secret }) => secret).length;
    return secrets > 0 ? ` The ${count(secrets, "secret file")} in it will stay in place.` : "";
  };

  const makeFile = async (typed: string) => {
    if (/[\\/]\s*$/.test(typed)) throw new Error("Type the file's name after the last “/”.");
    const path = freePath(typed);
    await refuseSecret(project, path);
    await writeFile(project, path, "", "nothing");
    await refreshFiles(project);
    go(links.project(project, "code", path));
  };

  const makeFolder = async (typed: string) => {
    const folder = freePath(typed);
    await writeFile(project, pathIn(folder, FOLDER_KEEPER), "", "nothing");
    await refreshFiles(project);
    return folder;
  };

  /** Resolves to where it is now. */
  const move = async (source: string, typed: string) => {
    if (cleanPath(typed.trim()) === source) return source;
    const [destination, recursive] = [freePath(typed), inside(source).length > 0];
    const last = getDraft(openFileKey(project))?.text ?? shown;
    await api.POST("/projects/{project}/move", { ...at({ project }), body: { source, destination, recursive } });
    for (const { path, text, base } of unsavedFiles(project).filter((file) => isWithin(file.path, source))) {
      setDraft(fileKey(project, path), undefined);
      replaceEdits(project, afterMove(path, source, destination), { text, base });
    }
    await refreshFiles(project);
    setDraft(openFileKey(project), { text: afterMove(last, source, destination) });
    if (location.hash === links.project(project, "code", last)) {
      location.replace(links.project(project, "code", afterMove(last, source, destination)));
    }
    return destination;
  };

  const remove = async (path: string) => {
    const query = { recursive: inside(path).length > 0 };
    await api.DELETE("/projects/{project}/files/{path}", { params: { path: { project, path }, query } });
    for (const file of unsavedFiles(project)) if (isWithin(file.path, path)) replaceEdits(project, file.path, undefined);
    if (isWithin(shown, path)) go(links.project(project, "code"));
    await refreshFiles(project);
  };

  return { inside, secretsStay, makeFile, makeFolder, move, remove };
}

export type Rearranging = ReturnType<typeof rearranging>;

// The files whose names or text hold some words, in any letter case.
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useMemo } from "react";
import { answer, api } from "../../api/client";
import type { SearchHit } from "../../api/types";
import { fileKey } from "../../drafts";
import { count } from "../../format";
import { remember } from "../../remembered";
import { links } from "../../route";
import { Loaded } from "../../ui/States";
import { useSettled } from "../useSettled";
import { FOLDER_KEEPER } from "./folders";
import { nameOf } from "./paths";
import { FileIcon } from "./Tree";
import { useWhenFilesChange } from "./useWhenFilesChange";

const MAX_NAMES = 30;
const MAX_HITS = 100;
/** What comes before a match is cut to this, so that the match is in sight. */
const LEAD_CHARACTERS = 16;

const ROW = "flex min-h-7 items-center gap-1.5 rounded-md px-2 text-soft -outline-offset-2 hover:bg-wash max-md:min-h-9";
const HEADING = "px-2 pt-2 pb-1 text-xs text-faint";

/** Where the editor of a file looks for a line to go to. */
export const lineKey = (project: string, path: string) => `line:${fileKey(project, path)}`;

function Excerpt({ text, words }: { text: string; words: string }) {
  const start = text.toLowerCase().indexOf(words.toLowerCase());
  if (start < 0) return text;
  const lead = text.slice(0, start).trimStart();
  return (
    <>
      {lead.length > LEAD_CHARACTERS ? `…${lead.slice(-LEAD_CHARACTERS)}` : lead}
      <mark className="rounded-xs bg-warn/20 text-ink">{text.slice(start, start + words.length)}</mark>
      {text.slice(start + words.length)}
    </>
  );
}

function Hits({ project, hits, words }: { project: string; hits: SearchHit[]; words: string }) {
  return hits.map(({ path, line, excerpt }, index) => (
    <div key={`${line} ${path}`}>
      {hits[index - 1]?.path !== path && (
        <p className="flex items-center gap-1.5 px-2 pt-1.5 font-medium wrap-anywhere">
          <FileIcon path={path} /> {path}
        </p>
      )}
      <a
        href={links.project(project, "code", path)}
        title={`Line ${line} of ${path}`}
        onClick={() => remember(lineKey(project, path), line)}
        className={`${ROW} pl-7 text-xs`}
      >
        <span className="truncate">
          <Excerpt text={excerpt} words={words} />
        </span>
      </a>
    </div>
  ));
}

export function Search({ project, paths, typed }: { project: string; paths: string[]; typed: string }) {
  const words = useSettled(typed, "");
  const named = useMemo(
    () => paths.filter((path) => path.toLowerCase().includes(typed.toLowerCase()) && nameOf(path) !== FOLDER_KEEPER),
    [paths, typed],
  );
  const found = useQuery({
    queryKey: ["project", project, "search", words],
    queryFn: ({ signal }) => {
      const query = { query: words, ignore_case: true, limit: MAX_HITS };
      return answer(api.GET("/projects/{project}/search", { params: { path: { project }, query }, signal }));
    },
    enabled: words !== "",
    placeholderData: keepPreviousData,
    gcTime: 0,
  });
  useWhenFilesChange(project, () => words && found.refetch());
  return (
    <div className="min-h-0 flex-1 overflow-y-auto px-1.5 pb-6">
      {named.length > 0 && (
        <h3 className={HEADING}>
          {named.length > MAX_NAMES ? `The first ${MAX_NAMES} of ` : ""}
          {count(named.length, "file")} with that name
        </h3>
      )}
      {named.slice(0, MAX_NAMES).map((path) => (
        <a key={path} href={links.project(project, "code", path)} className={`${ROW} wrap-anywhere`}>
          <FileIcon path={path} /> {path}
        </a>
      ))}
      <Loaded query={found}>
        {({ hits, truncated }) => (
          <div aria-busy={found.isPlaceholderData} className="aria-busy:opacity-60">
            <h3 aria-live="polite" className={HEADING}>
              {truncated ? "The first " : ""}
              {hits.length > 0 ? `${count(hits.length, "line")} with that text` : "No file has that text"}
            </h3>
            <Hits project={project} hits={hits} words={words} />
          </div>
        )}
      </Loaded>
    </div>
  );
}

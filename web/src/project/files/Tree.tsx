// Paths as folders that open and close.
import { Braces, ChevronRight, File, FileCode, FileImage, FileText, Palette } from "lucide-react";
import { useState } from "react";
import { fileKey, useDrafts } from "../../drafts";
import { links } from "../../route";

const ICONS = [
  [/\.([cm]?[jt]sx?|vue|svelte|astro)$/, FileCode, "text-info"],
  [/\.html?$/, FileCode, "text-accent"],
  [/\.s?css$/, Palette, "text-plum"],
  [/\.json$/, Braces, "text-warn"],
  [/\.(svg|png|jpe?g|gif|webp|avif|ico)$/, FileImage, "text-good"],
  [/\.(md|txt)$/, FileText, "text-faint"],
] as const;

/** A project with no more files than this shows them all at first. */
const SMALL = 40;
const ROW = "flex h-7 w-full items-center gap-1.5 rounded-md pr-2 text-soft hover:bg-wash max-md:h-9";

interface Props {
  project: string;
  paths: string[];
  shown: string;
}

interface Level extends Props {
  prefix: string;
  isSmall: boolean;
}

const indent = (prefix: string) => ({ paddingLeft: prefix.split("/").length * 14 - 6 });

function Folder({ name, ...level }: Level & { name: string }) {
  const [choice, setChoice] = useState<boolean>();
  const prefix = `${level.prefix}${name}/`;
  const isOpen = choice ?? (level.isSmall || level.shown.startsWith(prefix));
  return (
    <li>
      <button aria-expanded={isOpen} onClick={() => setChoice(!isOpen)} style={indent(level.prefix)} className={ROW}>
        <ChevronRight className={`size-3.5 text-faint transition ${isOpen ? "rotate-90" : ""}`} />
        <span className="truncate">{name}</span>
      </button>
      {isOpen && <Entries {...level} prefix={prefix} paths={level.paths.filter((path) => path.startsWith(prefix))} />}
    </li>
  );
}

function Entries(level: Level) {
  const { project, paths, prefix, shown } = level;
  const drafts = useDrafts();
  const parts = paths.map((path) => path.slice(prefix.length).split("/"));
  const folders = new Set(parts.filter((names) => names.length > 1).map(([name]) => name));
  return (
    <ul>
      {[...folders].map((name) => (
        <Folder key={name} {...level} name={name} />
      ))}
      {parts
        .filter((names) => names.length === 1)
        .map(([name]) => {
          const path = prefix + name;
          const [, Icon, colour] = ICONS.find(([pattern]) => pattern.test(name)) ?? [null, File, "text-faint"];
          return (
            <li key={path}>
              <a
                href={links.project(project, "code", path)}
                title={path}
                aria-current={path === shown}
                style={indent(prefix)}
                className={`${ROW} aria-[current=true]:bg-wash aria-[current=true]:font-medium aria-[current=true]:text-ink`}
              >
                <Icon className={`size-3.5 ${colour}`} />
                <span className="flex-1 truncate">{name}</span>
                {drafts[fileKey(project, path)] && <span title="Not saved" className="size-1.5 rounded-full bg-warn" />}
              </a>
            </li>
          );
        })}
    </ul>
  );
}

export function Tree(props: Props) {
  return (
    <div className="p-1.5">
      {props.paths.length === 0 && <p className="p-2.5 text-faint">No files yet.</p>}
      <Entries {...props} prefix="" isSmall={props.paths.length <= SMALL} />
    </div>
  );
}

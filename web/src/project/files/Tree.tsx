// Paths as folders that open and close. Only the rows in sight are drawn. It is one stop for Tab, and the arrow keys move in it.
import { Braces, File, FileCode, FileImage, FileText, Folder, FolderOpen, Palette } from "lucide-react";
import { useEffectEvent, useLayoutEffect, useMemo, useRef, useState, type KeyboardEvent, type ReactNode } from "react";
import { flushSync } from "react-dom";
import { fileKey, useDrafts } from "../../drafts";
import { recall, remember, useRemembered } from "../../remembered";
import { links } from "../../route";
import { entriesOf, rowsOf, type Entry } from "./folders";
import { folderOf, foldersAbove } from "./paths";
import { dragging } from "./useDrop";

const ICONS = [
  [/\.([cm]?[jt]sx?|vue|svelte|astro)$/, FileCode, "text-info"],
  [/\.html?$/, FileCode, "text-accent"],
  [/\.s?css$/, Palette, "text-plum"],
  [/\.json$/, Braces, "text-warn"],
  [/\.(svg|png|jpe?g|gif|webp|avif|ico)$/i, FileImage, "text-good"],
  [/\.(md|txt)$/, FileText, "text-faint"],
] as const;

export function FileIcon({ path }: { path: string }) {
  const [, Icon, colour] = ICONS.find(([pattern]) => pattern.test(path)) ?? [null, File, "text-faint"];
  return <Icon className={`size-3.5 ${colour}`} />;
}

/** A project with no more files than this shows them all at first. */
const SMALL = 40;
const SPARE_ROWS = 10;
const FOLDER = "size-3.5 fill-current/15";
const ROW = "flex h-full min-w-0 flex-1 items-center gap-1.5 rounded-md pr-2 text-left -outline-offset-2";

interface Props {
  project: string;
  paths: string[];
  shown: string;
  /** The folder that new files go into. */
  chosen: string;
  /** The folder that a drag is over. */
  over?: string;
  canMove: boolean;
  onChooseFolder: (folder: string) => void;
  folderMenu: (folder: string) => ReactNode;
}

const openKey = (project: string) => `open folders:${project}`;

/** Opens the folders above `path`, and `atFirst` if the tree has not been seen yet. */
export const reveal = (project: string, path: string, atFirst: Iterable<string> = []): void =>
  remember(openKey(project), new Set([...(recall<Set<string>>(openKey(project)) ?? atFirst), ...foldersAbove(path)]));

/** A folder stays open until it is closed by hand, so that no row moves when another file is chosen. */
function useRows({ project, paths, shown, chosen }: Props) {
  const [first] = useState(() => new Set(paths.length <= SMALL ? paths.flatMap(foldersAbove) : []));
  const [open, setOpen] = useRemembered(openKey(project), first);
  useLayoutEffect(() => reveal(project, shown, first), [project, shown, first]);
  useLayoutEffect(() => reveal(project, chosen, first), [project, chosen, first]);
  const entries = useMemo(() => entriesOf(paths), [paths]);
  const rows = useMemo(() => rowsOf(entries, open), [entries, open]);
  const toggle = (folder: string) => {
    const next = new Set(open);
    if (!next.delete(folder)) next.add(folder);
    setOpen(next);
  };
  return { rows, open, toggle };
}

export function Tree(props: Props) {
  const { project, shown, chosen, over, canMove, onChooseFolder, folderMenu } = props;
  const [{ rows, open, toggle }, drafts] = [useRows(props), useDrafts()];
  const box = useRef<HTMLDivElement>(null);
  const [sight, setSight] = useState({ top: 0, height: 0, row: 28 });
  const [focused, setFocused] = useState(shown);
  const active = Math.max(0, rows.findIndex(({ path }) => path === focused));

  const scrollKey = `scroll:${project}`;
  const measure = () => {
    // A narrow screen hides the list behind the file, and that must not count as scrolling.
    if (!box.current?.clientHeight) return;
    const { scrollTop: top, clientHeight: height } = box.current;
    remember(scrollKey, top);
    setSight({ top, height, row: matchMedia("(min-width: 48rem)").matches ? 28 : 36 });
  };
  const onResize = useEffectEvent(() => {
    box.current?.scrollTo(0, recall<number>(scrollKey) ?? 0);
    measure();
  });
  useLayoutEffect(() => {
    const sizes = new ResizeObserver(() => onResize());
    if (box.current) sizes.observe(box.current);
    return () => sizes.disconnect();
  }, []);

  const isShownListed = rows.some(({ path }) => path === shown);
  const bringIntoSight = useEffectEvent(() => {
    const top = rows.findIndex(({ path }) => path === shown) * sight.row;
    if (top < 0 || recall(`in sight:${project}`) === shown) return;
    remember(`in sight:${project}`, shown);
    const [from, height] = [recall<number>(scrollKey) ?? 0, box.current?.clientHeight ?? 0];
    if (top + sight.row > from && top < from + (height || sight.height || innerHeight / 2)) return;
    remember(scrollKey, Math.max(0, top - height / 2));
    box.current?.scrollTo(0, top - height / 2);
  });
  useLayoutEffect(() => bringIntoSight(), [shown, isShownListed]);

  const moveFocus = (event: KeyboardEvent) => {
    const [{ path, entries: inside }, page] = [rows[active], Math.floor(sight.height / sight.row)];
    if (inside && event.key === (open.has(path) ? "ArrowLeft" : "ArrowRight")) return toggle(path);
    const wanted = {
      ArrowDown: active + 1,
      ArrowUp: active - 1,
      PageDown: active + page,
      PageUp: active - page,
      Home: 0,
      End: rows.length,
      ArrowRight: inside ? active + 1 : active,
      ArrowLeft: rows.findIndex((row) => row.path === (folderOf(path) || path)),
    }[event.key];
    if (wanted === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    const list = event.currentTarget.closest("ul");
    flushSync(() => setFocused(rows[Math.max(0, Math.min(wanted, rows.length - 1))].path));
    const row = list?.querySelector<HTMLElement>("[tabindex='0']");
    row?.focus({ preventScroll: true });
    row?.scrollIntoView({ block: "nearest" });
  };

  const draw = ({ path, name, depth, entries: inside }: Entry, index: number) => {
    const control = {
      title: path,
      tabIndex: index === active ? 0 : -1,
      onFocus: () => setFocused(path),
      onKeyDown: moveFocus,
      style: { paddingLeft: Math.min(depth, 8) * 14 + 8 },
      className: ROW,
      ...(canMove && dragging(path)),
    };
    let look = path === shown || path === chosen ? "font-medium text-ink" : "text-soft";
    if (path === shown) look += " bg-wash";
    if (path === over) look += " bg-info/15";
    return (
      <li
        key={path}
        data-folder={inside ? path : folderOf(path)}
        style={{ top: index * sight.row, height: sight.row }}
        className={`group absolute inset-x-0 flex items-center rounded-md hover:bg-wash ${look}`}
      >
        {inside ? (
          <>
            <button
              {...control}
              aria-expanded={open.has(path)}
              onClick={() => {
                toggle(path);
                onChooseFolder(path);
              }}
            >
              {open.has(path) ? <FolderOpen className={FOLDER} /> : <Folder className={FOLDER} />}
              <span className="truncate">{name}</span>
            </button>
            <div className={index === active ? "flex" : "invisible flex group-hover:visible has-[:popover-open]:visible"}>
              {folderMenu(path)}
            </div>
          </>
        ) : (
          <a
            {...control}
            href={links.project(project, "code", path)}
            aria-current={path === shown}
            onClick={() => onChooseFolder(folderOf(path))}
          >
            <FileIcon path={path} />
            <span className="flex-1 truncate">{name}</span>
            {drafts[fileKey(project, path)] && <span title="Not saved" className="size-1.5 rounded-full bg-warn" />}
          </a>
        )}
      </li>
    );
  };

  const first = Math.floor(sight.top / sight.row) - SPARE_ROWS;
  const last = Math.ceil((sight.top + sight.height) / sight.row) + SPARE_ROWS;
  // The row that has the focus stays, or scrolling would take the focus away.
  const isDrawn = (index: number) => index === active || (index >= first && index <= last);
  return (
    <div ref={box} data-folder="" onScroll={measure} className="min-h-0 flex-1 overflow-y-auto px-1.5 pb-6">
      {rows.length === 0 && <p className="p-2.5 text-faint">No files yet.</p>}
      <ul style={{ height: rows.length * sight.row }} className="relative">
        {rows.flatMap((row, index) => (isDrawn(index) ? draw(row, index) : []))}
      </ul>
    </div>
  );
}

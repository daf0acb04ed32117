// A flat list of paths as the rows of a tree.

/** A project stores only files, so an empty folder is kept by this one, as in git. It has no row. */
export const FOLDER_KEEPER = ".gitkeep";

export interface Entry {
  path: string;
  name: string;
  depth: number;
  /** Only a folder has them. Folders come first. */
  entries?: Entry[];
}

const { compare } = new Intl.Collator("en", { numeric: true });

export function entriesOf(paths: string[]): Entry[] {
  const folders = new Map<string, Entry[]>([["", []]]);
  for (const path of paths) {
    const names = path.split("/");
    let folder = "";
    for (const [depth, name] of names.entries()) {
      const siblings = folders.get(folder);
      if (depth < names.length - 1) {
        folder = depth > 0 ? `${folder}/${name}` : name;
        if (folders.has(folder)) continue;
        folders.set(folder, []);
        siblings?.push({ path: folder, name, depth, entries: folders.get(folder) });
      } else if (name !== FOLDER_KEEPER) siblings?.push({ path, name, depth });
    }
  }
  for (const entries of folders.values()) {
    entries.sort((a, b) => Number(!a.entries) - Number(!b.entries) || compare(a.name, b.name));
  }
  return folders.get("") ?? [];
}

export const rowsOf = (entries: Entry[], open: ReadonlySet<string>): Entry[] =>
  entries.flatMap((entry) => (entry.entries && open.has(entry.path) ? [entry, ...rowsOf(entry.entries, open)] : entry));

// The files that a person picked or dropped, each with its path below the folder that receives it.

export interface Chosen {
  path: string;
  file: File;
}

/** The server keeps this many earlier versions, so an upload replaces no more files than can be brought back. */
export const MAX_FILES = 1000;

/** What tools and desktops leave in a folder. */
const CLUTTER = /(^|\/)(node_modules|\.git|\.DS_Store|Thumbs\.db|desktop\.ini)(\/|$)/;

export const picked = (files: Iterable<File>): Chosen[] =>
  [...files].map((file) => ({ path: file.webkitRelativePath || file.name, file })).filter(({ path }) => !CLUTTER.test(path));

async function gather(entry: FileSystemEntry, chosen: Chosen[]): Promise<void> {
  if (CLUTTER.test(entry.name) || chosen.length > MAX_FILES) return;
  if (entry.isFile) {
    const file = await new Promise<File>((resolve, reject) => (entry as FileSystemFileEntry).file(resolve, reject));
    chosen.push({ path: entry.fullPath.slice(1), file });
    return;
  }
  const reader = (entry as FileSystemDirectoryEntry).createReader();
  // A folder's entries come a hundred at a time.
  const more = () => new Promise<FileSystemEntry[]>((resolve, reject) => reader.readEntries(resolve, reject));
  for (let batch = await more(); batch.length > 0; batch = await more()) {
    for (const inner of batch) await gather(inner, chosen);
  }
}

/** Call it during the drop, after which the browser hides what was dropped. It stops just past `MAX_FILES`. */
export async function dropped({ items, files }: DataTransfer): Promise<Chosen[]> {
  const entries = [...items].flatMap((item) => item.webkitGetAsEntry() ?? []);
  if (entries.length === 0) return picked(files);
  const chosen: Chosen[] = [];
  for (const entry of entries) await gather(entry, chosen);
  return chosen;
}

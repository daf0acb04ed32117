// Paths in a project, and what people mean by those that they type.

/**
 * Without `.`, `..` and empty names, which a browser would resolve in the address of the call, and
 * so send it elsewhere. The server judges the names that are left.
 */
export function cleanPath(typed: string): string {
  const names: string[] = [];
  for (const name of typed.split(/[\\/]/)) {
    if (name === ".." && names.length === 0) throw new Error(`“${typed}” is outside the project. Leave out the “..”.`);
    if (name === "..") names.pop();
    else if (name !== "" && name !== ".") names.push(name);
  }
  if (names.length === 0) throw new Error("Type a name.");
  return names.join("/");
}

export const nameOf = (path: string): string => path.slice(path.lastIndexOf("/") + 1);

/** Empty for the top folder. */
export const folderOf = (path: string): string => path.slice(0, Math.max(0, path.lastIndexOf("/")));

export const pathIn = (folder: string, name: string): string => (folder ? `${folder}/${name}` : name);

export const isWithin = (path: string, folder: string): boolean => path === folder || path.startsWith(`${folder}/`);

/** `a` and `a/b`, for `a/b/c`. */
export const foldersAbove = (path: string): string[] =>
  [...path.matchAll(/\//g)].map(({ index }) => path.slice(0, index));

/** Where `path` is once the file or folder `from` has become `to`. */
export const afterMove = (path: string, from: string, to: string): string =>
  isWithin(path, from) ? to + path.slice(from.length) : path;

const MAX_LISTED = 200;

/** As many as a question can list. */
export const firstOf = (paths: string[]): string[] =>
  paths.length > MAX_LISTED
    ? [...paths.slice(0, MAX_LISTED), `and ${(paths.length - MAX_LISTED).toLocaleString("en")} more`]
    : paths;

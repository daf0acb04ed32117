// Finds an element's line in the project's source. What the page says of it is only a hint: it may
// be forged, older than the last edit, or without a line.
import type { Pointed } from "../../prompt/extras";
import type { Picked, Place } from "./messages";

export interface Sources {
  paths: string[];
  read: (path: string) => Promise<string>;
  /** The files that hold these words. */
  search: (words: string) => Promise<string[]>;
}

type Looks = Pick<Picked, "id" | "classes" | "text">;

const NO_LOOKS: Looks = { id: "", classes: "", text: "" };
/** How far after a tag's start its attributes and first words are looked for. */
const TAG_CHARACTERS = 2000;
const MAX_TAGS = 5000;
const MAX_SEARCHED_FILES = 5;
const MAX_USES = 2;
const MAX_PATH_CHARACTERS = 250;
const MAX_NAME_CHARACTERS = 80;
/** At three bytes each, they fit the API's limit. */
const MAX_DESCRIPTION_CHARACTERS = 1300;

function decoded(address: string): string {
  try {
    return decodeURIComponent(address);
  } catch {
    return address;
  }
}

/** The page's name for a file has more folders before it, as in the sandbox, or fewer, as in a workspace. */
function fileNamed(name: string, paths: string[]): string | undefined {
  const told = `/${decoded(name).replace(/^\.?\/+/, "")}`;
  if (told.includes("/node_modules/")) return undefined;
  const inside = paths.filter((path) => `/${path}`.endsWith(told));
  const around = paths.filter((path) => told.endsWith(`/${path}`)).sort((a, b) => b.length - a.length);
  if (inside.includes(told.slice(1))) return told.slice(1);
  return inside.length > 0 ? (inside.length === 1 ? inside[0] : undefined) : around[0];
}

/** How much the tag that `source` starts with is like the element. Below 0 if it is written otherwise. */
function likeness(source: string, { id, classes, text }: Looks): number {
  const [, attributes, words] = /^((?:=>|"[^"]*"|[^>"])*)>?([^<]*)/.exec(source) ?? ["", "", ""];
  const literal = (name: string) => new RegExp(`\\s${name}=["']([^"'{]+)["']`).exec(attributes)?.[1];
  const [writtenId, writtenClasses] = [literal("id"), literal("class(?:Name)?")?.trim().split(/\s+/)];
  const [worn, written] = [classes.split(" "), words.replace(/\s+/g, " ").trim()];
  const before = written.split("{")[0];
  let points = 0;
  if (writtenId) points += writtenId === id ? 6 : -2;
  if (writtenClasses) points += writtenClasses.every((name) => worn.includes(name)) ? 2 : -2;
  if (text && before && (before === written ? text === written : `${text} `.startsWith(before))) points += 2;
  return points;
}

/** The line of the one `<tag` that fits best, or 0. `isSure` says that the element is written in this file. */
function lineOf(source: string, place: Omit<Place, "file">, looks: Looks, isSure: boolean): number {
  const { tag, line: told } = place;
  const found: { line: number; points: number }[] = [];
  let line = 1;
  for (const { 0: match, 1: name, index } of source.matchAll(/\n|<([A-Za-z][\w.:-]*)/g)) {
    if (match === "\n") line++;
    else if (name === tag && found.length < MAX_TAGS) {
      const points = looks === NO_LOOKS ? 0 : likeness(source.slice(index, index + TAG_CHARACTERS), looks);
      found.push({ line, points: points + (line === told ? 3 : 0) });
    }
  }
  const [best, ...others] = found.sort((a, b) => b.points - a.points);
  const rival = others.find((other) => other.line !== best.line);
  if (best?.points > Math.max(0, rival?.points ?? 0)) return best.line;
  // The tag may be written under another name, as `<Comp>` or `<motion.div>` is.
  if (source.split("\n")[told - 1]?.includes("<")) return told;
  return isSure && best && !rival ? best.line : 0;
}

const written = (path: string, line: number) => (line ? `${path}:${line}` : path);

/** The element's own place, and then those of the components around it, one in each file. */
async function toldPlaces(picked: Picked, { paths, read }: Sources): Promise<string[]> {
  const places = new Map<string, string>();
  for (const place of picked.places) {
    const path = fileNamed(place.file, paths);
    if (!path || places.has(path) || places.size > MAX_USES) continue;
    const looks = place.tag === picked.tag ? picked : NO_LOOKS;
    places.set(path, written(path, lineOf(await read(path), place, looks, true)));
  }
  return [...places.values()];
}

/** In the page's own HTML file, or else in the one file that has such a tag with its words. */
async function guessedPlace(picked: Picked, { paths, read, search }: Sources): Promise<string | undefined> {
  const placesIn = async (files: string[], isSure = false) => {
    const lines = await Promise.all(
      files.map(async (path) => lineOf(await read(path), { tag: picked.tag, line: 0 }, picked, isSure)),
    );
    return files.flatMap((path, at) => (lines[at] ? written(path, lines[at]) : []));
  };
  const names = [picked.page, `${picked.page}.html`, `${picked.page.replace(/\/$/, "")}/index.html`];
  const page = names.map((name) => fileNamed(name, paths)).find((path) => path?.endsWith(".html"));
  // An element without words, such as a field, has nothing to tell it from the page's only such tag.
  const [inPage] = await placesIn(page ? [page] : [], !picked.text);
  const words = picked.id || picked.text || picked.classes;
  if (inPage || !words) return inPage;
  const files = [...new Set(await search(words))].filter((path) => paths.includes(path));
  const places = await placesIn(files.length <= MAX_SEARCHED_FILES ? files : []);
  return places.length === 1 ? places[0] : undefined;
}

export async function locate(picked: Picked, all: Sources): Promise<Pointed> {
  // The element is still of use to the agent without its line, so no failure here loses it.
  const sources: Sources = {
    paths: all.paths.filter((path) => path.length <= MAX_PATH_CHARACTERS),
    read: (path) => all.read(path).catch(() => ""),
    search: (words) => all.search(words).catch(() => []),
  };
  const [told, ...uses] = await toldPlaces(picked, sources);
  const { tag, name, selector, page } = picked;
  const isLong = name.length > MAX_NAME_CHARACTERS;
  const lines = [
    name && !isLong ? `${tag} "${name}"` : tag,
    selector && `Selector: ${selector}`,
    page && `Page: ${page}`,
    uses.length > 0 && `Inside what is written at: ${uses.join(", ")}`,
    // The service masks half a secret only at the end of a long description, so what may be cut comes last.
    isLong && `Text: ${name}`,
  ];
  const description = lines.filter(Boolean).join("\n").slice(0, MAX_DESCRIPTION_CHARACTERS).toWellFormed();
  return { source: told ?? (await guessedPlace(picked, sources)) ?? "", description };
}

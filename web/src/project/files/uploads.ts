// Uploads several files. It asks once about those that exist, goes on past a failure, and outlasts a change of tab.
import { hasCode } from "../../api/errors";
import { listFiles } from "../../api/fileList";
import { cache, refreshFiles } from "../../api/queries";
import { count, explain } from "../../format";
import { recall, remember, useRemembered } from "../../remembered";
import { toast } from "../../ui/Toasts";
import { refuseSecret, writeFile } from "../content";
import { MAX_FILES, type Chosen } from "./chosenFiles";
import { pathIn } from "./paths";

export type Answer = "replace" | "skip" | "cancel";

export type Upload =
  | { stage: "idle" }
  | { stage: "asking"; taken: string[]; total: number; answer: (answer: Answer) => void }
  | { stage: "sending"; done: number; total: number; stop: () => void }
  | { stage: "failed"; summary: string; failures: (Chosen & { reason: string })[]; retry: () => void };

const IDLE: Upload = { stage: "idle" };
const keyOf = (project: string) => `upload:${project}`;

export const useUpload = (project: string): Upload => useRemembered<Upload>(keyOf(project), IDLE)[0];
export const endUpload = (project: string): void => remember(keyOf(project), IDLE);

export const placeOf = (folder: string): string => folder || "the top folder";

const reasonFor = (error: Error) =>
  hasCode(error, "CONFLICT") || hasCode(error, "ALREADY_EXISTS")
    ? "Someone else saved a file of that name just now."
    : explain(error);

/** Resolves to the paths that it wrote. */
async function send(project: string, folder: string, chosen: Chosen[]): Promise<string[]> {
  const show = (upload: Upload) => remember(keyOf(project), upload);
  const listed = await listFiles(project, cache.getQueryData(["project", project, "files", "list"]));
  const hashes = new Map(listed.filter(({ secret }) => !secret).map(({ path, hash }) => [path, hash]));
  const taken = chosen.map(({ path }) => pathIn(folder, path)).filter((path) => hashes.has(path));
  const ask = () => new Promise<Answer>((answer) => show({ stage: "asking", taken, total: chosen.length, answer }));
  const answer = taken.length > 0 ? await ask() : "skip";
  const queue = chosen.filter(({ path }) => answer === "replace" || !hashes.has(pathIn(folder, path)));

  const [written, failures]: [string[], (Chosen & { reason: string })[]] = [[], []];
  let [isStopped, lost] = [answer === "cancel", ""];
  for (const [done, each] of queue.entries()) {
    if (isStopped) break;
    show({ stage: "sending", done, total: queue.length, stop: () => (isStopped = true) });
    const path = pathIn(folder, each.path);
    const hash = hashes.get(path);
    const write = async () => {
      if (!hash) await refuseSecret(project, path);
      // Only the version that was asked about is replaced.
      written.push((await writeFile(project, path, each.file, hash ? { hash } : "nothing")).path);
    };
    if (lost) failures.push({ ...each, reason: lost });
    else {
      await write().catch((error: Error) => {
        failures.push({ ...each, reason: reasonFor(error) });
        if (hasCode(error, "UNAUTHENTICATED") || hasCode(error, "UNAVAILABLE")) lost = reasonFor(error);
      });
    }
  }
  if (!lost) await refreshFiles(project);

  const summary = [
    `Uploaded ${count(written.length, "file")} to ${placeOf(folder)}.`,
    queue.length < chosen.length && `Skipped ${chosen.length - queue.length} that the project had.`,
    isStopped && `Stopped before the other ${queue.length - written.length - failures.length}.`,
  ];
  const text = summary.filter(Boolean).join(" ");
  const retry = () => void upload(project, folder, failures);
  show(failures.length > 0 ? { stage: "failed", summary: text, failures, retry } : IDLE);
  if (failures.length > 0) toast(`${count(failures.length, "file")} could not be uploaded.`, { isError: true });
  else if (answer !== "cancel") toast(text);
  return written;
}

const holdTab = (event: Event) => event.preventDefault();

/** It reports its own failures. */
export async function upload(project: string, folder: string, files: Chosen[] | Promise<Chosen[]>): Promise<string[]> {
  if (["asking", "sending"].includes(recall<Upload>(keyOf(project))?.stage ?? "")) {
    toast("Another upload is under way. Add these files when it has ended.", { isError: true });
    return [];
  }
  remember(keyOf(project), { stage: "sending", done: 0, total: 0, stop: () => {} } satisfies Upload);
  addEventListener("beforeunload", holdTab);
  try {
    const chosen = await files;
    if (chosen.length === 0) throw new Error("There are no files in that to upload.");
    if (chosen.length > MAX_FILES) {
      throw new Error(`That is more than ${count(MAX_FILES, "file")}, so none was uploaded. Upload fewer at a time.`);
    }
    return await send(project, folder, chosen);
  } catch (error) {
    endUpload(project);
    toast(explain(error as Error), { isError: true });
    return [];
  } finally {
    removeEventListener("beforeunload", holdTab);
  }
}

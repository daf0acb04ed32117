// Puts unsaved edits aside and back, so that none is ever lost to a click.
import { keepDiscarded, type Discarded } from "../../discarded";
import { fileKey, getDraft, setDraft, type Draft } from "../../drafts";
import { go, links } from "../../route";
import { toast } from "../../ui/Toasts";

/** The edits that the file had are kept among the discarded ones. */
export function replaceEdits(project: string, path: string, draft: Draft | undefined): void {
  const before = getDraft(fileKey(project, path));
  if (before && before.text !== draft?.text) keepDiscarded({ project, path, text: before.text });
  setDraft(fileKey(project, path), draft);
}

/** Opens the file with `text` as its unsaved edits. `base` is the hash of the version that a save may replace. */
export function openEdits({ project, path, text }: Omit<Discarded, "at">, base: string | undefined): void {
  replaceEdits(project, path, { text, base });
  go(links.project(project, "code", path));
}

export function discardEdits(project: string, path: string): void {
  const draft = getDraft(fileKey(project, path));
  if (!draft) return;
  replaceEdits(project, path, undefined);
  toast("Your edits stay under Earlier versions until you sign out.", {
    action: { label: "Bring them back", run: () => openEdits({ project, path, text: draft.text }, draft.base) },
  });
}

// What goes with an unsent prompt besides its words and images. It is kept as the words are.
import { getDraft, setDraft, useDrafts, type Draft } from "../drafts";

/** An element in the preview. The app chose these words, so they are only ever shown as text. */
export interface Pointed {
  /** `path:line` or `path`, of a file in the project. Empty if the page could not tell. */
  source?: string;
  /** Such as `button "Add"`. */
  description?: string;
}

export interface Extras {
  element?: Pointed;
  browser_errors?: string[];
  new_conversation?: boolean;
}

const keyOf = (draftKey: string) => `extras:${draftKey}`;
const extrasIn = (draft?: Draft): Extras => JSON.parse(draft?.text ?? "{}");

export const getExtras = (draftKey: string): Extras => extrasIn(getDraft(keyOf(draftKey)));
export const useExtras = (draftKey: string): Extras => extrasIn(useDrafts()[keyOf(draftKey)]);

export function changeExtras(draftKey: string, change: Extras): void {
  setDraft(keyOf(draftKey), { text: JSON.stringify({ ...getExtras(draftKey), ...change }) });
}

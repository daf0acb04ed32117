// The images of prompts that are not sent yet.
import { useMutation } from "@tanstack/react-query";
import { SHOWN_IN_PLACE } from "../api/queries";
import { explain } from "../format";
import { createStore, useStore } from "../store";
import { attachmentFrom, MOST_IMAGES, type Attachment } from "./images";
import { keepImages, keptImages, type Unsent } from "./keptImages";

const BEFORE_LOADING: Unsent = {};
const attachments = createStore(BEFORE_LOADING);

// They may have been forgotten meanwhile, because the tab has another user now.
void keptImages().then((kept) => attachments.get() === BEFORE_LOADING && attachments.set(kept));

function store(images: Unsent): Promise<void> {
  attachments.set(images);
  return keepImages(images);
}

export const getAttachments = (draftKey: string): Attachment[] => attachments.get()[draftKey] ?? [];
export const useAttachments = (draftKey: string): Attachment[] => useStore(attachments)[draftKey] ?? [];
export const forgetAttachments = (): Promise<void> => store({});

export function setAttachments(draftKey: string, images: Attachment[]): void {
  void store({ ...attachments.get(), [draftKey]: images });
}

/** Attaches every file that it can, and then fails with a line for each of the others. */
async function attach(draftKey: string, files: File[]): Promise<void> {
  const problems: string[] = [];
  for (const file of files) {
    if (getAttachments(draftKey).length >= MOST_IMAGES) {
      problems.push(`A message can have ${MOST_IMAGES} images. Remove one to attach “${file.name}”.`);
      break;
    }
    await attachmentFrom(file).then(
      (image) => setAttachments(draftKey, [...getAttachments(draftKey), image]),
      (error: Error) => problems.push(explain(error)),
    );
  }
  if (problems.length > 0) throw new Error(problems.join("\n"));
}

export const useAttach = (draftKey: string) =>
  useMutation({
    mutationFn: (files: File[]) => attach(draftKey, files),
    // One at a time, or two quick pastes would both see room for one more.
    scope: { id: draftKey },
    meta: SHOWN_IN_PLACE,
  });

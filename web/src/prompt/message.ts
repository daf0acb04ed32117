// A prompt with all that goes with it: sending it, and taking it back into its box.
import { answer, api, at } from "../api/client";
import type { BodyOf, Task } from "../api/types";
import { getDraft, setDraft } from "../drafts";
import { ownModel } from "../model";
import { getAttachments, setAttachments } from "./attachments";
import { changeExtras, getExtras, type Extras } from "./extras";
import { attachmentFrom, type Attachment } from "./images";
import { modeNamed, setMode, type Mode } from "./modes";

export interface Message extends Extras {
  prompt: string;
  mode?: Mode;
  images?: Attachment[];
}

async function start(project: string, request: BodyOf<"StartTask">): Promise<void> {
  const body = { ...request, model: ownModel.get(), interactive: true, queue: true };
  await api.POST("/projects/{project}/tasks", { ...at({ project }), body });
}

export const send = (project: string, message: Message): Promise<void> =>
  start(project, { ...message, images: message.images?.map(({ media_type, data }) => ({ media_type, data })) });

/** The server has the whole request, so nothing depends on what this tab remembers. */
export const retry = (task: Task): Promise<void> => start(task.project_id, { retry: task.id });

export const imageNumbers = (task: Task): number[] => Array.from({ length: task.image_count }, (_, index) => index + 1);

async function storedImage(task: string, number: number): Promise<Attachment> {
  const blob = await answer(api.GET("/tasks/{task}/images/{number}", { ...at({ task, number }), parseAs: "blob" }));
  return attachmentFrom(new File([blob], `Image ${number}`, { type: blob.type }));
}

/** What started `task`, without the images that the server no longer has. */
export async function messageOf(task: Task): Promise<Message> {
  const { id, prompt, mode, element, browser_errors, new_conversation } = task;
  const fetched = await Promise.allSettled(imageNumbers(task).map((number) => storedImage(id, number)));
  const images = fetched.flatMap((image) => (image.status === "fulfilled" ? [image.value] : []));
  return { prompt, mode: modeNamed(mode), element: element ?? undefined, images, browser_errors, new_conversation };
}

/** Takes a message that was sent out of its box. What was typed, attached or pointed at meanwhile stays. */
export function takeOut(draftKey: string, { prompt, images = [], ...sent }: Message): void {
  setDraft(draftKey, { text: getDraft(draftKey)?.text.replace(prompt, "").trimStart() ?? "" });
  const others = getAttachments(draftKey).filter((image) => !images.includes(image));
  setAttachments(draftKey, others);
  for (const name of ["element", "browser_errors", "new_conversation"] as const) {
    const isAsSent = JSON.stringify(getExtras(draftKey)[name]) === JSON.stringify(sent[name]);
    if (isAsSent) changeExtras(draftKey, { [name]: undefined });
  }
}

/** Puts a message into a box, before what is there already. */
export function putBack(draftKey: string, { prompt, mode, images = [], ...extras }: Message): void {
  setDraft(draftKey, { text: [prompt, getDraft(draftKey)?.text].filter(Boolean).join("\n\n") });
  setAttachments(draftKey, [...images, ...getAttachments(draftKey)]);
  setMode(draftKey, modeNamed(mode));
  const there = getExtras(draftKey);
  changeExtras(draftKey, {
    element: there.element ?? extras.element,
    browser_errors: [...(extras.browser_errors ?? []), ...(there.browser_errors ?? [])],
    new_conversation: there.new_conversation || extras.new_conversation,
  });
}

/** Moves all that is in one box to another. */
export function moveDraft(from: string, to: string, mode?: Mode): void {
  const message = { prompt: getDraft(from)?.text.trimStart() ?? "", images: getAttachments(from), mode };
  putBack(to, message);
  takeOut(from, message);
}

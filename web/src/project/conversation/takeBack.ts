// Returns a task's message to the prompt's box, or sends it again.
import { hasCode } from "../../api/errors";
import type { Task } from "../../api/types";
import { promptKey } from "../../drafts";
import { messageOf, putBack, retry } from "../../prompt/message";
import { toast } from "../../ui/Toasts";

export async function takeBack(task: Task): Promise<void> {
  const [message, draftKey] = [await messageOf(task), promptKey(task.project_id)];
  putBack(draftKey, message);
  if (message.images?.length !== task.image_count)
    toast("The text is back, but not all of its images. Attach them again.");
  document.getElementById(draftKey)?.focus();
}

/** If an image is no longer kept, the person gets the rest back to complete. */
export const sendAgain = (task: Task): Promise<void> =>
  retry(task).catch((error) =>
    task.image_count > 0 && hasCode(error, "NOT_FOUND") ? takeBack(task) : Promise.reject(error),
  );

// Starts or queues a task, from any place on a project's screen.
import { useMutation } from "@tanstack/react-query";
import { refresh } from "../api/queries";
import { send, takeOut, type Message } from "../prompt/message";
import { createStore } from "../store";

/** Counts the messages that this tab has sent. The conversation goes to its end for each. */
export const sentHere = createStore(0);

export async function afterSending(project: string): Promise<void> {
  await refresh("project", project, "tasks");
  sentHere.set(sentHere.get() + 1);
}

/** `draftKey` names the box that the message is from. It is emptied even if the screen was left meanwhile. */
export const useStartTask = (project: string, draftKey?: string) =>
  useMutation({
    mutationFn: async (message: Message) => {
      await send(project, message);
      if (draftKey) takeOut(draftKey, message);
    },
    onSuccess: () => afterSending(project),
  });

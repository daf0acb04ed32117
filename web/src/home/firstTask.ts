// Makes a project and starts its first task: both, or neither.
import { answer, api, at } from "../api/client";
import { hasCode } from "../api/errors";
import { tasksFrom } from "../api/queries";
import { getDraft, setDraft } from "../drafts";
import { send, type Message } from "../prompt/message";
import { nameFor } from "./naming";

/** Adds a number to the name for as long as it is taken. */
async function create(name: string, starter: string): Promise<string> {
  for (let number = 1; ; number++) {
    try {
      const body = { name: number === 1 ? name : `${name} ${number}`, starter };
      return (await answer(api.POST("/projects", { body }))).id;
    } catch (error) {
      if (!hasCode(error, "ALREADY_EXISTS") || number === 100) throw error;
    }
  }
}

/** The project of an earlier try, which a lost connection kept from being removed. */
async function leftOver(key: string) {
  const id = getDraft(key)?.text;
  if (!id) return undefined;
  return tasksFrom(id, "").then(
    ({ tasks }) => ({ id, tasks }),
    (error) => (hasCode(error, "NOT_FOUND") ? undefined : Promise.reject(error)),
  );
}

/** Resolves to the project's id. */
export async function startProject(message: Message, starter: string): Promise<string> {
  const name = nameFor(message.prompt);
  const key = `unstarted:${starter}:${name}`;
  const earlier = await leftOver(key);
  const project = earlier?.id ?? (await create(name, starter));
  setDraft(key, { text: project });
  try {
    // That try may have arrived, and only its answer been lost.
    if (!earlier?.tasks.some(({ prompt }) => prompt === message.prompt)) await send(project, message);
  } catch (error) {
    // An older project may have been worked in since. If this fails too, the next try finds the project.
    if (!earlier) await api.DELETE("/projects/{project}", at({ project })).catch(() => undefined);
    throw error;
  }
  setDraft(key, undefined);
  return project;
}

// Finds a new project a name, so that nobody has to before they can start.
import { hasCode } from "../api/errors";
import { capitalized } from "../format";

const OPENING = /^(?:(?:please|can you|i want|i need|i'd like|build|make|create|design|write|me|us|to|an?|the)\s+)+/i;
const DETAILS = /[.,:;!?\n]|\s(?:with|that|which|where|for|to|in|so)\s/i;

/** "Build me a habit tracker with streaks" gives "Habit tracker". */
export function nameFor(prompt: string): string {
  const [subject] = prompt.replace(OPENING, "").split(DETAILS);
  const words = subject.match(/[\p{L}\p{N}][\p{L}\p{M}\p{N}'-]*/gu) ?? ["New", "app"];
  return capitalized(Array.from(words.slice(0, 5).join(" ")).slice(0, 40).join("").trim());
}

/** Adds a number to the name for as long as it is taken. */
export async function withFreeName<T>(name: string, create: (name: string) => Promise<T>): Promise<T> {
  for (let number = 1; ; number++) {
    try {
      return await create(number === 1 ? name : `${name} ${number}`);
    } catch (error) {
      if (!hasCode(error, "ALREADY_EXISTS") || number === 100) throw error;
    }
  }
}

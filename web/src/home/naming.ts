// Finds a new project a name, so that nobody has to before they can start.

const MOST_WORDS = 5;
const MOST_CHARACTERS = 40;
/** A name is found near the start, and a pasted document should not be searched. */
const READ_CHARACTERS = 1000;

const GREETING =
  "(?:hi|hello|hey|good (?:morning|afternoon|evening))(?: there| redstone| team)?(?! world)|ok(?:ay)?|so|please|pls|kindly|thanks|thank you";
const WISH =
  "(?:can|could|would|will) (?:you|we)|(?:i|we)(?: really| just| would|'d)* (?:want|need|like|love)(?: you)?|let's|help (?:me|us)";
/** "Design" and "write" may begin a name too, as in "Design portfolio". */
const VERB =
  "build|make|create|generate|set up|(?:design|write|develop|code|give|get|have)(?= (?:me|us|an?|the|my|our) )";

const PLEASANTRIES = new RegExp(`^(?:(?:${GREETING})(?:[\\s,:;–—]+|$))+`, "i");
const REQUEST = new RegExp(
  `^(?:(?:${WISH})\\s+(?:(?:please|to(?= (?:${VERB}) ))\\s+)?)*(?:(?:${VERB})(?:\\s+|$)(?:(?:for )?(?:me|us)\\s+)?)?`,
  "i",
);
const ARTICLE = /^(?:an?|the|my|our|some)\s+/i;
const GIVEN =
  /\b(?:called|named|call it|name it) (?:["“']([^"”\n]+?)["”'](?!\p{L})|(\p{Lu}[\p{L}\p{N}'-]*(?: \p{Lu}[\p{L}\p{N}'-]*)*))/u;
const DETAILS = /[,:;(，。、]|\s[-–—]\s|\s(?:with|that|which|where|for|so|using|please)\s/i;
const WORD = /[\p{L}\p{N}](?:[\p{L}\p{M}\p{N}]|['.&/-](?=[\p{L}\p{N}]))*/gu;
/** These say nothing by themselves, so the details are kept. */
const VAGUE = /^(?:(?:simple|small|little|new|basic|web) )*(?:app|application|site|website|page|tool|something)$/i;
const DANGLING =
  /^(?:an?|the|my|our|your|to|of|in|on|at|by|and|or|for|with|that|which|where|so|from|please|i|we|can)$/i;

/** The sentence that asks for something, without the asking. If none does, the first that says anything. */
function subjectOf(prompt: string): string {
  const sentences = prompt.split(/[.!?]+(?:\s+|$)|\n/).map((sentence) => sentence.trim().replace(PLEASANTRIES, ""));
  const parts = sentences.map((whole) => ({ whole, rest: whole.replace(REQUEST, "") }));
  const telling = parts.filter(({ rest }) => /[\p{L}\p{N}]/u.test(rest));
  // Later sentences ask for details, as in "A recipe book. Make it green."
  const isFirstANoun = ARTICLE.test(telling[0]?.whole ?? "");
  const asking = telling.find(({ whole, rest }) => rest !== whole && !/^(?:it|them|sure)\b/i.test(rest));
  return ((isFirstANoun ? undefined : asking) ?? telling[0])?.rest.replace(ARTICLE, "") ?? "";
}

function shortened(text: string): string {
  const words = (text.match(WORD) ?? []).slice(0, MOST_WORDS);
  const isTooLong = () => Array.from(words.join(" ")).length > MOST_CHARACTERS;
  while (words.length > 1 && (isTooLong() || DANGLING.test(words.at(-1) ?? ""))) words.pop();
  return Array.from(words.join(" ")).slice(0, MOST_CHARACTERS).join("");
}

/** "Hi, please build me a habit tracker with streaks" gives "Habit tracker". */
export function nameFor(prompt: string): string {
  const text = prompt
    .slice(0, READ_CHARACTERS)
    .replaceAll("’", "'")
    .replace(/[^\S\n]+/g, " ");
  const [given, subject] = [GIVEN.exec(text), subjectOf(text)];
  const [head] = subject.split(DETAILS);
  const name = shortened(given?.[1] ?? given?.[2] ?? (VAGUE.test(head.trim()) ? subject : head)) || "New app";
  // "iPhone" stays as it is.
  return name.replace(/^\p{Ll}(?!\p{Lu})/u, (first) => first.toUpperCase());
}

// Finds the place where a log was cleared. The server keeps the log for others, and sends its end again at each connection.

const TAIL_CHARACTERS = 400;
/** The line that the server puts in place of a log's beginning can be longer than what it replaces. */
const SLACK_CHARACTERS = 100;

/** What one connection has brought, without the first `dropped` characters. */
export interface Received {
  text: string;
  dropped: number;
}

export interface Mark {
  end: number;
  tail: string;
}

export const markOf = ({ text, dropped }: Received): Mark => ({
  end: dropped + text.length,
  tail: text.slice(-TAIL_CHARACTERS),
});

/** The log's beginning may have gone since, which moves the place up. Another log is shown whole. */
export function afterMark({ text, dropped }: Received, { end, tail }: Mark): string {
  const place = end - dropped;
  if (place <= 0) return text;
  if (place < tail.length) return text.startsWith(tail.slice(-place)) ? text.slice(place) : text;
  const above = text.lastIndexOf(tail, place - tail.length);
  const start = above >= 0 ? above : text.slice(0, place + SLACK_CHARACTERS).indexOf(tail);
  return start < 0 ? text : text.slice(start + tail.length);
}

// The server's messages in the console's words. They are written to follow "error:" in a terminal,
// so they start in lower case, name things by id, and end in a command to run.

const COMMAND = /`redstone [^`]*`|\bredstone (?:data keep|db add|packages add|secret-file) .*/;

/** Where the console does what a command does. The first that fits counts. */
const PLACES: [RegExp, string][] = [
  [/^(db|data) /, "under Data"],
  [/^(connect|secret|secret-file|put)\b/, "under Connections"],
  [/^configure\b/, "under Run settings, in the project's menu"],
  [/^git /, "under Git"],
  [/^snapshot\b/, "under History"],
  [/^(domain rm|publish PROJECT --name)\b/, "under Published app"],
  [/^undo\b/, "with Undo"],
  [/^cancel\b/, "with Stop"],
];

const OPERATOR = "ask whoever runs this Redstone";

/** Advice that needs more than another ending. */
const REWORDED: [RegExp, string][] = [
  [/\bredstoned\b(?= stopped| is| was| restarted)/g, "Redstone"],
  [/; the setting [\w.]+ sets this limit/g, `; to have more, ${OPERATOR}`],
  [/\braise [a-z]+\.[a-z_]+(?: or [a-z]+\.[a-z_]+)?/g, `${OPERATOR} for more`],
  [/publish with --copy-secrets, or set its own/, "set its own"],
  [/let this one sleep with --no-always-on/, "turn Always on off for this one"],
  [/, or in its Data tab|,? in the console or(?= with `)/, ""],
  [/ in the console's settings or with `redstone ai set`.*/, " under Settings"],
  [/run settings, with `redstone configure`/, "run settings"],
  [/for PostgreSQL, run: redstone db add.*/, "add PostgreSQL under Data"],
  [/run: redstone data keep .*/, "press Keep under Data"],
  [/run: redstone secret-file off .*/, "make it an ordinary file under Connections"],
  [/see `redstone logs[^`]*`/, "see Logs"],
  [/(?:as its operator )?(?<!to )(?:run|see) `redstone (?:status|setup|image|reload|doctor)[^`]*`[^;]*/, OPERATOR],
  [/ask an admin to run `redstone [^`]*`/, "ask an admin"],
];

/** An id, with the noun before it if the message says that there is none. */
const ID = /(?:\bno (\w+(?: snapshot)?))? ["“]?\b(?:pr|sn|tk|us|cr|sb|ly|vo|ds|rl|rq)[0-9a-f]{12}(?:[0-9a-f]{4})?\b(?![/-]|\.\w)["”]?/g;

function placeOf(command: string): string {
  const place = PLACES.find(([start]) => start.test(command))?.[1];
  return place ? ` ${place}` : "";
}

/** What the console has no place for is left out: a clause's last alternative, or else all of it. */
function withoutLeftovers(line: string): string {
  const clauses = line.split("; ").map((clause) => {
    const at = clause.search(COMMAND);
    return at < 0 ? clause : (/^(.*), (?:or|and) /.exec(clause.slice(0, at))?.[1] ?? "");
  });
  return clauses.filter(Boolean).join("; ");
}

/** For text that is partly an app's or a program's own, which must otherwise stay as it is. */
export function withoutCommands(text: string): string {
  return REWORDED.reduce((reworded, [from, to]) => reworded.replace(from, to), text)
    .replace(/ with `redstone ([^`]*)`/g, (_, command) => placeOf(command))
    .replace(/^.+$/gm, withoutLeftovers);
}

/** A first word that is a path, a host or another name: by its look, or as the subject of the sentence. */
const NAME_FIRST =
  /^(?:\S*[./_@\dA-Z]\S*\w|(?!(?:it|th(?:is|at|ere)|one|none|\w+(?:thing|body|one|ing)|sign-in|access)\b)\S+ (?:is|was|has|holds|already|exists|would|cannot|does)\b)/;

export function plain(message: string): string {
  const text = withoutCommands(message).replace(ID, (_, noun) => (noun ? `no such ${noun}` : ""));
  if (!text) return message && "That could not be done.";
  return NAME_FIRST.test(text) ? text : text.charAt(0).toUpperCase() + text.slice(1);
}

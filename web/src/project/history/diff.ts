// Reads the server's unified diff into numbered lines.

export interface DiffLine {
  kind: "same" | "added" | "removed" | "remark";
  text: string;
  before?: number;
  after?: number;
}

const HEADING = "diff --git a/";

const REMARKS = [
  ["Binary files ", "This file is not text, so its changes cannot be shown."],
  ["Files ", "This file is too large for its changes to be shown."],
  ["new mode 100755", "This file can now be run as a program."],
  ["new mode ", "This file can no longer be run as a program."],
];

/** Each file's part of a diff, by its path. */
export function sectionsOf(diff: string): Map<string, string> {
  const sections = `\n${diff}`.split(`\n${HEADING}`).slice(1);
  return new Map(
    sections.map((section) => {
      // The path stands twice, and may itself hold " b/".
      const [twice, ...lines] = section.replace(/\n$/, "").split("\n");
      return [twice.slice(0, (twice.length - " b/".length) / 2), lines.join("\n")];
    }),
  );
}

export function linesOf(section: string): DiffLine[] {
  const lines: DiffLine[] = [];
  let [before, after, isInHunk] = [0, 0, false];
  for (const line of section.split("\n")) {
    const [text, hunk] = [line.slice(1), /^@@ -(\d+)\S* \+(\d+)/.exec(line)];
    if (hunk) {
      if (isInHunk) lines.push({ kind: "remark", text: "⋯" });
      [before, after, isInHunk] = [Number(hunk[1]), Number(hunk[2]), true];
    } else if (!isInHunk) {
      const remark = REMARKS.find(([start]) => line.startsWith(start));
      if (remark) lines.push({ kind: "remark", text: remark[1] });
    } else if (line[0] === "+") lines.push({ kind: "added", text, after: after++ });
    else if (line[0] === "-") lines.push({ kind: "removed", text, before: before++ });
    else if (line[0] === " ") lines.push({ kind: "same", text, before: before++, after: after++ });
  }
  return lines;
}

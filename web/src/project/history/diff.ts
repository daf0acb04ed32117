// Reads the server's unified diff into numbered lines.

export interface DiffLine {
  kind: "same" | "added" | "removed" | "remark";
  text: string;
  before?: number;
  after?: number;
}

const HEADING = "diff --git a/";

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
      if (/^(Binary files|Files|new mode) /.test(line)) lines.push({ kind: "remark", text: line });
    } else if (line[0] === "+") lines.push({ kind: "added", text, after: after++ });
    else if (line[0] === "-") lines.push({ kind: "removed", text, before: before++ });
    else if (line[0] === " ") lines.push({ kind: "same", text, before: before++, after: after++ });
  }
  return lines;
}

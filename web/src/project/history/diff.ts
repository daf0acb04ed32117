// Reads the server's unified diff into numbered lines.

export interface DiffLine {
  kind: "same" | "added" | "removed" | "remark";
  text: string;
  before?: number;
  after?: number;
}

export interface FileDiff {
  path: string;
  lines: DiffLine[];
}

const HEADING = "diff --git a/";

export function parseDiff(diff: string): FileDiff[] {
  const files: FileDiff[] = [];
  let [before, after, isInHunk] = [0, 0, false];
  for (const line of diff.split("\n")) {
    const [lines, text] = [files.at(-1)?.lines, line.slice(1)];
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(line);
    if (line.startsWith(HEADING)) {
      // The path stands twice, and may itself hold " b/".
      const twice = line.slice(HEADING.length);
      files.push({ path: twice.slice(0, (twice.length - " b/".length) / 2), lines: [] });
      isInHunk = false;
    } else if (hunk) {
      if (isInHunk) lines?.push({ kind: "remark", text: "⋯" });
      [before, after, isInHunk] = [Number(hunk[1]), Number(hunk[2]), true];
    } else if (!isInHunk) {
      if (/^(Binary files|Files|new mode) /.test(line)) lines?.push({ kind: "remark", text: line });
    } else if (line[0] === "+") lines?.push({ kind: "added", text, after: after++ });
    else if (line[0] === "-") lines?.push({ kind: "removed", text, before: before++ });
    else if (line[0] === " ") lines?.push({ kind: "same", text, before: before++, after: after++ });
  }
  return files;
}

// Two versions of a text side by side, with the lines that differ marked.
import { diffArrays } from "diff";
import { useDeferredValue, useMemo } from "react";

const CONTEXT_LINES = 3;
const MAX_ROWS = 2000;
const EFFORT_MS = 200;

interface Line {
  number: number;
  text: string;
}

interface Row {
  left?: Line;
  right?: Line;
  differs: boolean;
}

const linesOf = (text: string): Line[] =>
  text === "" ? [] : text.split("\n").map((line, index) => ({ number: index + 1, text: line }));

function align(leftText: string, rightText: string): Row[] {
  const [left, right] = [linesOf(leftText), linesOf(rightText)];
  const options = { comparator: (a: Line, b: Line) => a.text === b.text, timeout: EFFORT_MS };
  const parts = diffArrays(left, right, options) ?? [
    { removed: true, added: false, count: left.length },
    { removed: false, added: true, count: right.length },
  ];
  const rows: Row[] = [];
  let [inLeft, inRight, unpaired] = [0, 0, 0];
  for (const { added, removed, count } of parts) {
    for (let line = 0; line < count; line++) {
      if (removed) rows.push({ left: left[inLeft++], differs: true });
      else if (!added) rows.push({ left: left[inLeft++], right: right[inRight++], differs: false });
      else if (unpaired > 0) rows[rows.length - unpaired--].right = right[inRight++];
      else rows.push({ right: right[inRight++], differs: true });
    }
    unpaired = removed ? count : 0;
  }
  return rows;
}

/** A gap stands for a run of equal lines far from any difference. */
function shorten(rows: Row[]): (Row | "gap")[] {
  if (!rows.some((row) => row.differs)) return rows;
  const isNear = rows.map((_, at) =>
    rows.slice(Math.max(0, at - CONTEXT_LINES), at + CONTEXT_LINES + 1).some((row) => row.differs),
  );
  return rows.flatMap<Row | "gap">((row, at) => (isNear[at] ? row : isNear[at - 1] === false ? [] : "gap"));
}

function Cell({ line, tint }: { line?: Line; tint: string }) {
  return (
    <td className={`align-top first:border-r ${line ? tint : "bg-wash"}`}>
      <div className="flex">
        <span className="w-9 shrink-0 pr-2.5 text-right text-soft select-none">{line?.number}</span>
        <span className="min-w-0 pr-2 whitespace-pre-wrap wrap-anywhere">{line?.text}</span>
      </div>
    </td>
  );
}

interface Props {
  labels: [string, string];
  left: string;
  right: string;
}

export function Comparison({ labels, left, right }: Props) {
  const settled = useDeferredValue(right);
  const rows = useMemo(() => shorten(align(left, settled)), [left, settled]);
  const remark = (text: string, key?: number) => (
    <tr key={key}>
      <td colSpan={2} className="bg-wash text-center font-sans text-soft">
        {text}
      </td>
    </tr>
  );
  return (
    <table aria-label="Both versions" className="w-full table-fixed font-mono text-xs leading-5">
      <thead className="sticky top-0 bg-canvas text-left font-sans">
        <tr>
          {labels.map((label) => (
            <th key={label} className="px-3 py-1.5 font-medium first:border-r">
              {label}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.slice(0, MAX_ROWS).map((row, index) =>
          row === "gap" ? (
            remark("The same in both", index)
          ) : (
            <tr key={index}>
              <Cell line={row.left} tint={row.differs ? "bg-warn/12" : ""} />
              <Cell line={row.right} tint={row.differs ? "bg-info/12" : ""} />
            </tr>
          ),
        )}
        {rows.length > MAX_ROWS && remark("The rest is too long to show here")}
      </tbody>
    </table>
  );
}

// Rows of a database as a table. Every name and cell is the app's own, and is only ever text.
import { ArrowDown, ArrowUp, Maximize2 } from "lucide-react";
import { useState } from "react";
import type { TableRow } from "../../api/types";

export type Cell = TableRow["cells"][number];

export interface Order {
  sort: string;
  descending: boolean;
}

/** More than fits in a cell. A megabyte in each would make the page slow. */
const SHOWN_CHARACTERS = 200;

const OPENER_PIXELS = 33;

/** Room for a column's name and for the cells at hand, within reason. */
function widthOf(name: string, cells: Cell[]): number {
  const longest = Math.max(name.length + 2, ...cells.map((cell) => String(cell ?? "no value").length));
  return Math.min(280, Math.max(96, longest * 8 + 40));
}

interface Props {
  columns: string[];
  rows: Cell[][];
  order?: Order;
  onSort?: (column: string) => void;
  onOpen: (row: number) => void;
}

function Heading({ name, order, onSort }: { name: string } & Pick<Props, "order" | "onSort">) {
  const direction = order?.sort === name ? (order.descending ? "descending" : "ascending") : undefined;
  const Arrow = order?.descending ? ArrowDown : ArrowUp;
  const label = <span className="truncate">{name}</span>;
  return (
    <th aria-sort={direction} className="font-medium">
      {onSort ? (
        <button
          title="Sort by this column"
          onClick={() => onSort(name)}
          className="flex h-8 w-full items-center gap-1 px-3 -outline-offset-2 hover:text-ink"
        >
          {label} <Arrow className={`size-3 ${direction ? "text-ink" : "invisible"}`} />
        </button>
      ) : (
        <span className="flex h-8 items-center px-3">{label}</span>
      )}
    </th>
  );
}

export function Grid({ columns, rows, order, onSort, onOpen }: Props) {
  // Measured once, or sorting and paging would move the heading that was just pressed.
  const measure = () => columns.map((name, index) => widthOf(name, rows.map((cells) => cells[index])));
  const [widths, setWidths] = useState(measure);
  if (widths.length !== columns.length) setWidths(measure());
  return (
    <table
      style={{ width: widths.reduce((sum, width) => sum + width, OPENER_PIXELS) }}
      className="min-w-full table-fixed border-separate border-spacing-0 text-left [&_:is(td,th)]:border-b [&_:is(td,th):not(:last-child)]:border-r"
    >
      <colgroup>
        {/* The last column takes the room that is left. */}
        {[OPENER_PIXELS, ...widths.slice(0, -1), undefined].map((width, index) => (
          <col key={index} style={{ width }} />
        ))}
      </colgroup>
      <thead className="sticky top-0 bg-canvas text-xs text-soft">
        <tr>
          <th>
            <span className="sr-only">Open</span>
          </th>
          {columns.map((name, index) => (
            <Heading key={index} name={name} order={order} onSort={onSort} />
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((cells, row) => (
          <tr key={row} onDoubleClick={() => onOpen(row)} className="hover:bg-wash">
            <td>
              <button
                aria-label={`Open row ${row + 1}`}
                title="Open this row"
                onClick={() => onOpen(row)}
                className="grid size-8 place-items-center text-faint -outline-offset-2 hover:text-ink"
              >
                <Maximize2 className="size-3.5" />
              </button>
            </td>
            {cells.map((cell, index) => (
              <td key={index} className={`truncate px-3 ${typeof cell === "number" ? "tabular-nums" : ""}`}>
                {cell === null ? (
                  <i className="text-xs text-soft">no value</i>
                ) : (
                  String(cell).slice(0, SHOWN_CHARACTERS)
                )}
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

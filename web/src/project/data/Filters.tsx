// Conditions that a table's rows must meet to be shown.
import { X } from "lucide-react";
import { useState } from "react";
import type { Column, RowFilter } from "../../api/types";
import { Field } from "../../ui/Bits";
import { FormDialog } from "../../ui/Dialog";
import type { Fields } from "../../ui/forms";

const OPERATORS = new Map([
  ["contains", "contains"],
  ["eq", "is"],
  ["ne", "is not"],
  ["gt", "is more than"],
  ["ge", "is at least"],
  ["lt", "is less than"],
  ["le", "is at most"],
  ["null", "has no value"],
  ["not_null", "has a value"],
]);

interface Props {
  columns: Column[];
  /** Rejects if the database cannot use the filter. */
  onAdd: (filter: RowFilter) => Promise<unknown>;
  onClose: () => void;
}

export function FilterDialog({ columns, onAdd, onClose }: Props) {
  const [operator, setOperator] = useState("contains");
  const add = ({ text }: Fields) => onAdd({ column: text("column"), operator, value: text("value") });
  return (
    <FormDialog title="Show only some rows" verb="Filter" onSubmit={add} onClose={onClose}>
      <div className="grid grid-cols-2 gap-3">
        <Field label="Column">
          <select name="column" className="field pr-7">
            {columns.map(({ name }) => (
              <option key={name} value={name}>
                {name}
              </option>
            ))}
          </select>
        </Field>
        <Field label="Condition">
          <select
            name="operator"
            value={operator}
            onChange={(event) => setOperator(event.target.value)}
            className="field"
          >
            {[...OPERATORS].map(([name, words]) => (
              <option key={name} value={name}>
                {words}
              </option>
            ))}
          </select>
        </Field>
      </div>
      {!operator.endsWith("null") && (
        <Field label="Value">
          <input name="value" autoComplete="off" className="field" />
        </Field>
      )}
    </FormDialog>
  );
}

export function FilterList({ filters, onChange }: { filters: RowFilter[]; onChange: (filters: RowFilter[]) => void }) {
  return filters.map((filter, index) => (
    <span key={index} className="flex h-7 max-w-full items-center gap-1 rounded-lg bg-info/10 pl-2.5 text-xs">
      <span className="truncate">
        <b className="font-medium">{filter.column}</b> {OPERATORS.get(filter.operator ?? "")}{" "}
        <b className="font-medium">{filter.value}</b>
      </span>
      <button
        aria-label={`Remove the filter on ${filter.column}`}
        onClick={() => onChange(filters.toSpliced(index, 1))}
        className="grid size-7 shrink-0 place-items-center text-soft"
      >
        <X className="size-3.5" />
      </button>
    </span>
  ));
}

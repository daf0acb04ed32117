// One row in full: to read, change, add or delete.
import { useMutation } from "@tanstack/react-query";
import { Trash2 } from "lucide-react";
import { useId, useState } from "react";
import { answer, api } from "../../api/client";
import { hasCode } from "../../api/errors";
import { SHOWN_IN_PLACE } from "../../api/queries";
import type { Column, TableRow } from "../../api/types";
import { Button } from "../../ui/Button";
import { confirm } from "../../ui/Confirm";
import { Dialog, FormDialog } from "../../ui/Dialog";
import { ErrorNotice } from "../../ui/States";
import type { Cell } from "./Grid";
import { dataChanged, nameOf, refreshData, sending, type Whose } from "./queries";

/** Text, NULL, or in a new row whatever the database chooses. */
type Value = string | null | undefined;

const valueOf = (cell: Cell | undefined): Value => (cell === null || cell === undefined ? cell : String(cell));

export function RowReader({ columns, cells, onClose }: { columns: string[]; cells: Cell[]; onClose: () => void }) {
  return (
    <Dialog title="Row" onClose={onClose}>
      <dl className="flex flex-col gap-3 wrap-anywhere">
        {columns.map((name, index) => (
          <div key={index}>
            <dt className="text-xs text-faint">{name}</dt>
            <dd tabIndex={0} className="max-h-60 overflow-y-auto whitespace-pre-wrap">
              {valueOf(cells[index]) ?? <i className="text-faint">no value</i>}
            </dd>
          </div>
        ))}
      </dl>
    </Dialog>
  );
}

function ValueField(props: { column: Column; value: Value; lock?: string; onChange: (value: Value) => void }) {
  const { column, value, lock, onChange } = props;
  const id = useId();
  const isAutomatic = value === undefined && (column.has_default || column.generated);
  const isNull = value === null || (value === undefined && !isAutomatic && column.nullable);
  return (
    <div className="flex flex-col gap-1.5">
      <div className="flex items-baseline gap-2">
        <label htmlFor={id} className="truncate font-medium">
          {column.name}
        </label>
        <span className="flex-1 truncate text-xs text-faint">{column.type.toLowerCase()}</span>
        {column.nullable && !column.primary_key && !lock && (
          <label className="flex shrink-0 items-center gap-1.5 text-xs text-soft">
            <input
              type="checkbox"
              checked={isNull}
              onChange={() => onChange(isNull ? "" : null)}
              className="accent-ink"
            />
            No value
          </label>
        )}
      </div>
      <textarea
        id={id}
        name={column.name}
        rows={1}
        readOnly={!!lock}
        required={value === undefined && !isAutomatic && !isNull}
        value={value ?? ""}
        placeholder={isAutomatic ? "Filled in automatically" : ""}
        onChange={(event) => onChange(event.target.value)}
        spellCheck={false}
        className="field h-auto max-h-48 min-h-9 resize-none py-1.75 field-sizing-content read-only:bg-wash read-only:text-soft"
      />
      {lock && <span className="text-xs text-faint">{lock}</span>}
    </div>
  );
}

/** Many apps make a row's id and its time themselves, and a person could not guess what to type. */
function suggestionFor({ name, type, primary_key, has_default, nullable }: Column): Value {
  if (has_default) return undefined;
  const isId = primary_key && (/^uuid$/i.test(type) || (name === "id" && /^text$/i.test(type)));
  if (isId && isSecureContext) return crypto.randomUUID();
  const isNow = !nullable && /^(created|updated)_?at$/i.test(name) && /^(text|timestamp)/i.test(type);
  return isNow ? new Date().toISOString() : undefined;
}

export interface OpenRow {
  /** Absent for a new row. */
  row?: TableRow;
  /** By column. One without a text is left to the database. */
  typed?: { column: string; text: Value }[];
}

interface Props extends OpenRow {
  whose: Whose;
  place: { file: string; schema: string; table: string };
  columns: Column[];
  onChange: (open: OpenRow) => void;
  onClose: () => void;
}

function RowEditor({ whose, place, columns, row, typed = [], onChange, onClose }: Props) {
  const [suggested] = useState(() => (row ? [] : columns.map((each) => ({ column: each.name, text: suggestionFor(each) }))));
  const edits = new Map([...suggested, ...typed].map(({ column, text }) => [column, text]));

  /** Puts the row as it is now under the person's edits, so that trying again is a choice that they have seen. */
  const explainConflict = async (error: unknown): Promise<never> => {
    if (!hasCode(error, "CONFLICT")) throw error;
    void refreshData(whose);
    const filters = columns.flatMap(({ name, primary_key }, index) =>
      primary_key ? [{ column: name, operator: "eq", value: String(row?.cells[index]) }] : [],
    );
    if (filters.length === 0) throw error;
    const { rows } = await answer(
      api.POST("/projects/{project}/databases/rows", sending(whose, { ...place, filters })),
    );
    if (rows.length === 0) throw new Error("This row was deleted while you had it open.");
    if (rows[0].key === row?.key) throw error;
    onChange({ row: rows[0], typed });
    throw new Error(
      "This row changed while you had it open. It now shows the new values, with your edits on top. Check it, and try again.",
    );
  };
  const save = async () => {
    const values = [...edits].flatMap(([column, text]) => (text === undefined ? [] : [{ column, text }]));
    if (!row) await api.POST("/projects/{project}/databases/insert-row", sending(whose, { ...place, values }));
    else if (values.length > 0) {
      const change = sending(whose, { ...place, key: row.key, values });
      await api.POST("/projects/{project}/databases/update-row", change).catch(explainConflict);
    }
    await dataChanged(whose);
  };
  const remove = useMutation({
    mutationFn: async (key: string) => {
      const which = columns.slice(0, 3).map(({ name }, index) => `${name}: ${String(row?.cells[index] ?? "no value").slice(0, 40)}`);
      const description = `The row of ${place.table} with ${which.join(", ")} is removed from ${nameOf(whose)}. Only a snapshot from before can bring it back.`;
      if (!(await confirm({ title: "Delete this row?", description, verb: "Delete the row" }))) return;
      await api
        .POST("/projects/{project}/databases/delete-row", sending(whose, { ...place, key }))
        .catch(explainConflict);
      await dataChanged(whose);
      onClose();
    },
    meta: SHOWN_IN_PLACE,
  });

  const lockOf = ({ generated }: Column, index: number) => {
    if (generated) return "The database works this out itself.";
    return row?.clipped.includes(index) ? "This is too long to edit here, and only its beginning is shown." : undefined;
  };
  const edit = ({ name, has_default }: Column, value: Value) => {
    const text = !row && has_default && value === "" ? undefined : value;
    onChange({ row, typed: [...typed.filter(({ column }) => column !== name), { column: name, text }] });
  };
  return (
    <FormDialog
      title={row ? `Edit a row of ${place.table}` : `Add a row to ${place.table}`}
      description={whose.published && "This changes the published app's real data."}
      verb={row ? "Save" : "Add"}
      aside={
        row && (
          <Button look="quiet" icon={Trash2} isBusy={remove.isPending} onClick={() => remove.mutate(row.key)}>
            Delete…
          </Button>
        )
      }
      onSubmit={save}
      onClose={onClose}
    >
      {columns.map((column, index) => (
        <ValueField
          key={column.name}
          column={column}
          value={edits.has(column.name) ? edits.get(column.name) : valueOf(row?.cells[index])}
          lock={lockOf(column, index)}
          onChange={(value) => edit(column, value)}
        />
      ))}
      <ErrorNotice error={remove.error} />
    </FormDialog>
  );
}

export function RowDialog(props: Props) {
  const { row, columns, onClose } = props;
  if (!row || row.key) return <RowEditor {...props} />;
  const cells = row.cells.map((cell, index) => (row.clipped.includes(index) ? `${cell}…` : cell));
  return <RowReader columns={columns.map(({ name }) => name)} cells={cells} onClose={onClose} />;
}

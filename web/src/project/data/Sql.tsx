// One SQL statement and its result. It runs read-only, and changes data only at a second press that says so.
import { useMutation } from "@tanstack/react-query";
import { Download, Play } from "lucide-react";
import { useState, type KeyboardEvent } from "react";
import { answer, api } from "../../api/client";
import { hasCode } from "../../api/errors";
import { SHOWN_IN_PLACE } from "../../api/queries";
import type { QueryResult } from "../../api/types";
import { download } from "../../download";
import { useDraft } from "../../drafts";
import { count } from "../../format";
import { Button } from "../../ui/Button";
import { ErrorNotice, Notice } from "../../ui/States";
import { Grid } from "./Grid";
import { about, nameOf, dataChanged, sending, useDatabases, type Whose } from "./queries";
import { RowReader } from "./RowDialog";

const MAX_ROWS = 500;

interface Statement {
  file: string;
  sql: string;
  write: boolean;
}

function Result({ whose, statement, result }: { whose: Whose; statement: Statement; result: QueryResult }) {
  const [{ file, sql, write }, { columns, rows, truncated }] = [statement, result];
  const [open, setOpen] = useState<number>();
  const csv = useMutation({
    mutationFn: async () => {
      const call = api.GET("/projects/{project}/databases/csv", { ...about(whose, { file, sql }), parseAs: "blob" });
      download("result.csv", await answer(call));
    },
  });
  return (
    <>
      <div tabIndex={0} className="min-h-0 flex-1 overflow-auto -outline-offset-2">
        <Grid columns={columns} rows={rows} onOpen={setOpen} />
      </div>
      <div className="flex h-10 shrink-0 items-center border-t pr-2 pl-4 text-xs text-soft">
        <output className="flex-1">
          {truncated ? `The first ${count(rows.length, "row")}` : count(rows.length, "row")}
        </output>
        {!write && (
          <Button
            isSmall
            icon={Download}
            title="Download all rows, for a spreadsheet"
            isBusy={csv.isPending}
            onClick={() => csv.mutate()}
          >
            CSV
          </Button>
        )}
      </div>
      {open !== undefined && <RowReader columns={columns} cells={rows[open]} onClose={() => setOpen(undefined)} />}
    </>
  );
}

export function Sql({ whose }: { whose: Whose }) {
  const [sql, setSql] = useDraft(`sql:${whose.project}`);
  const databases = useDatabases(whose).data ?? [];
  const [chosen, choose] = useState<string>();
  const file = chosen ?? databases.at(0)?.file ?? "";
  const run = useMutation({
    mutationFn: (statement: Statement) =>
      answer(api.POST("/projects/{project}/databases/query", sending(whose, { ...statement, limit: MAX_ROWS }))),
    onSuccess: (_, { write }) => void (write && dataChanged(whose)),
    meta: SHOWN_IN_PLACE,
  });
  const read = () => sql.trim() && !run.isPending && run.mutate({ file, sql, write: false });
  const runOnEnter = (event: KeyboardEvent) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    read();
  };
  const last = run.variables;
  const wouldWrite = hasCode(run.error, "PERMISSION_DENIED") && last?.write === false;
  const write = (
    <Button isSmall look="primary" onClick={() => run.mutate({ file, sql, write: true })}>
      Run it and change the data
    </Button>
  );
  return (
    <>
      <div className="flex shrink-0 flex-col gap-2 border-b p-3">
        <textarea
          aria-label="SQL"
          placeholder="select * from notes"
          value={sql}
          onChange={(event) => setSql(event.target.value)}
          onKeyDown={runOnEnter}
          spellCheck={false}
          autoCapitalize="none"
          className="field h-auto max-h-56 min-h-24 resize-none py-2 font-mono field-sizing-content"
        />
        <div className="flex items-center gap-2">
          <p className="flex-1 text-xs text-faint">
            Ask the database in SQL, one statement at a time. You are asked before it changes anything.
          </p>
          {databases.length > 1 && (
            <select
              aria-label="Database"
              value={file}
              onChange={(event) => choose(event.target.value)}
              className="field h-8 w-36 pr-7"
            >
              {databases.map((each) => (
                <option key={each.file} value={each.file}>
                  {each.file || "PostgreSQL"}
                </option>
              ))}
            </select>
          )}
          <Button
            look="strong"
            icon={Play}
            title="Ctrl+Enter"
            disabled={!sql.trim()}
            isBusy={run.isPending}
            onClick={read}
          >
            Run
          </Button>
        </div>
        {wouldWrite && last.sql === sql && last.file === file && (
          <Notice tone="warn" action={write}>
            This would change {nameOf(whose)}, so it was not run. Only a snapshot from before can undo it.
          </Notice>
        )}
        {!wouldWrite && <ErrorNotice error={run.error} />}
        {run.data && (last?.write || run.data.columns.length === 0) && (
          <Notice tone="good">Done. {count(run.data.changed, "row")} changed.</Notice>
        )}
      </div>
      {last && run.data && run.data.columns.length > 0 && <Result whose={whose} statement={last} result={run.data} />}
    </>
  );
}

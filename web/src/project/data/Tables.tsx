// The tables of an app's databases, beside the rows of one.
import { CircleAlert, Database, Eye, Plus, RotateCw, Table2 } from "lucide-react";
import { useEffect, useEffectEvent, useState } from "react";
import type { DatabaseSchema, Table } from "../../api/types";
import { plain } from "../../format";
import { useRemembered } from "../../remembered";
import { Button, IconButton } from "../../ui/Button";
import { Split } from "../../ui/Split";
import { Empty, Loaded } from "../../ui/States";
import { AddPostgresDialog } from "./AddPostgres";
import { dataKey, dataLink, refreshData, useDatabases, type Whose } from "./queries";
import { TableView } from "./TableView";

const idOf = (file: string, { schema, name }: Table) =>
  [file, schema, name].filter(Boolean).map(encodeURIComponent).join("/");

const labelOf = ({ schema, name }: Table) => (schema && schema !== "public" ? `${schema}.${name}` : name);

/** Where a library notes which migrations have run. Such tables come last. */
const isBookkeeping = ({ name }: Table) => /migration|^(knex|sequelize)_?meta|^sqlite_/i.test(name);

const inOrder = (tables: Table[]) => tables.toSorted((a, b) => Number(isBookkeeping(a)) - Number(isBookkeeping(b)));

function TableList({ whose, database, shown }: { whose: Whose; database: DatabaseSchema; shown?: Table }) {
  const { file, tables, problem } = database;
  return (
    <div className="p-1.5">
      <h3 className="truncate px-2.5 py-1 text-xs text-faint">{file || "PostgreSQL"}</h3>
      {problem && (
        <p className="flex gap-2 px-2.5 py-1 text-xs wrap-anywhere text-bad">
          <CircleAlert className="size-3.5" /> {plain(problem)}
        </p>
      )}
      {!problem && tables.length === 0 && <p className="px-2.5 py-1 text-faint">No tables yet.</p>}
      {inOrder(tables).map((table) => (
        <a
          key={idOf(file, table)}
          href={dataLink(whose, `tables/${idOf(file, table)}`)}
          aria-current={table === shown}
          className={`flex h-8 items-center gap-2 rounded-lg px-2.5 hover:bg-wash lg:aria-[current=true]:bg-wash -outline-offset-2 ${isBookkeeping(table) ? "text-soft" : ""}`}
        >
          {table.view ? <Eye className="text-faint" /> : <Table2 className="text-faint" />}
          <span className="truncate">{labelOf(table)}</span>
        </a>
      ))}
    </div>
  );
}

function Browser(props: { whose: Whose; databases: DatabaseSchema[]; chosen: string; onAddPostgres: () => void }) {
  const { whose, databases, chosen, onAddPostgres } = props;
  const lookAgain = () => refreshData(whose);
  const add = !whose.published && !databases.some(({ engine }) => engine === "postgres") && (
    <Button look="quiet" icon={Plus} onClick={onAddPostgres}>
      Add PostgreSQL…
    </Button>
  );
  const nothing = (
    <Empty
      icon={Database}
      title="No tables yet"
      action={
        <>
          <Button icon={RotateCw} onClick={lookAgain}>
            Look again
          </Button>
          {databases.length === 0 && add}
        </>
      }
    >
      When the app saves something in a database, it appears here. Ask for that in the Chat, such as “Save the orders in
      a database”.
    </Empty>
  );
  const [last, setLast] = useRemembered(dataKey(whose).join(":"), "");
  const keep = useEffectEvent(setLast);
  useEffect(() => void (chosen && keep(chosen)), [chosen]);
  if (databases.length === 0) return nothing;
  const all = databases.flatMap(({ file, tables }) => inOrder(tables).map((table) => ({ file, table })));
  const shown = all.find(({ file, table }) => idOf(file, table) === (chosen || last)) ?? all.at(0);
  const list = (
    <>
      {databases.map((database) => (
        <TableList key={database.file} whose={whose} database={database} shown={shown?.table} />
      ))}
      <div className="px-1 pb-2">{add}</div>
    </>
  );
  return (
    <Split
      title="Tables"
      tools={<IconButton label="Refresh the tables" icon={RotateCw} onClick={lookAgain} />}
      list={list}
      isOnDetail={chosen !== "" && !!shown}
    >
      {shown ? (
        <TableView key={idOf(shown.file, shown.table)} whose={whose} {...shown} title={labelOf(shown.table)} />
      ) : (
        nothing
      )}
    </Split>
  );
}

export function Tables({ whose, chosen }: { whose: Whose; chosen: string }) {
  const [isAdding, setAdding] = useState(false);
  return (
    <>
      <Loaded query={useDatabases(whose)}>
        {(databases) => (
          <Browser whose={whose} databases={databases} chosen={chosen} onAddPostgres={() => setAdding(true)} />
        )}
      </Loaded>
      {isAdding && <AddPostgresDialog project={whose.project} onClose={() => setAdding(false)} />}
    </>
  );
}

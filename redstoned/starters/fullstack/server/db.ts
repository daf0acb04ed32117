// The database: PostgreSQL if DATABASE_URL is set, and otherwise a SQLite file in the data folder.

import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { Kysely, PostgresDialect, SqliteDialect, type SqliteDatabase } from "kysely";
import Sqlite from "libsql";
import type { Schema } from "./schema";

/** The only folder whose files last. Uploads belong here too. */
export const dataDir = process.env.DATA_DIR ?? "data";
export const sqliteFile = join(dataDir, "app.sqlite");
export const postgresUrl = process.env.DATABASE_URL;

export const db = new Kysely<Schema>({
  dialect: postgresUrl ? new PostgresDialect({ pool: postgres }) : new SqliteDialect({ database: sqlite }),
});

async function postgres() {
  const { Pool, types } = await import("pg");
  // Counts and sums are numbers, as they are in SQLite.
  types.setTypeParser(types.builtins.INT8, Number);
  types.setTypeParser(types.builtins.NUMERIC, Number);
  const pool = new Pool({ connectionString: postgresUrl });
  // Unheard, the loss of an idle connection would end the server.
  return pool.on("error", (error) => console.error(error.message));
}

async function sqlite(): Promise<SqliteDatabase> {
  mkdirSync(dataDir, { recursive: true });
  const file = new Sqlite(sqliteFile);
  file.exec("PRAGMA busy_timeout = 5000; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL");
  // The driver would bind a whole number as a float, and cannot bind a boolean.
  const bind = (value: unknown) => (typeof value === "boolean" || Number.isSafeInteger(value) ? BigInt(value as number) : value);
  return {
    close: () => file.close(),
    prepare(sql) {
      const statement = file.prepare(sql);
      return {
        reader: statement.reader,
        all: (values) => statement.all(values.map(bind)),
        run: (values) => statement.run(values.map(bind)),
        iterate: (values) => statement.iterate(values.map(bind)),
      };
    },
  };
}

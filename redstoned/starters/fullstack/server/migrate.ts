// Runs the migrations that have not run yet, all or none. A new PostgreSQL then gets SQLite's rows.

import { existsSync, readdirSync } from "node:fs";
import { sql, type Kysely } from "kysely";
import Sqlite from "libsql";
import { db, postgresUrl, sqliteFile } from "./db";
import type { Schema } from "./schema";

/** Returns whether the database was new. One that is ahead of the code, as after an undo, is left so. */
async function migrate(db: Kysely<Schema>) {
  await sql`CREATE TABLE IF NOT EXISTS _migrations (name text PRIMARY KEY)`.execute(db);
  const { rows: done } = await sql<{ name: string }>`SELECT name FROM _migrations`.execute(db);
  const folder = new URL("migrations/", import.meta.url);
  for (const name of readdirSync(folder).sort()) {
    if (!name.endsWith(".ts") || done.some((row) => row.name === name)) continue;
    console.log(`Running ${name}`);
    const { up } = await import(new URL(name, folder).href);
    await up(db);
    await sql`INSERT INTO _migrations (name) VALUES (${name})`.execute(db);
  }
  return done.length === 0;
}

async function copyFromSqlite(db: Kysely<Schema>) {
  const source = new Sqlite(sqliteFile);
  const known = new Set((await db.introspection.getTables()).map((table) => table.name));
  const names = source.prepare("SELECT name FROM sqlite_schema WHERE type = 'table' AND name <> '_migrations'").pluck().all();
  const tables = (names as (keyof Schema)[]).filter((name) => known.has(name));
  // SQLite has the migrations' sample rows too.
  for (const table of tables) await sql`TRUNCATE ${sql.id(table)} CASCADE`.execute(db);
  for (const table of tables) {
    for (const row of source.prepare(`SELECT * FROM "${table}"`).all()) {
      await db.insertInto(table).values(row as never).execute();
    }
  }
  source.close();
  console.log(`Copied ${tables.join(", ")} from SQLite to PostgreSQL. ${sqliteFile} is no longer used.`);
}

await db.transaction().execute(async (db) => {
  const wasNew = await migrate(db);
  if (wasNew && postgresUrl && existsSync(sqliteFile)) await copyFromSqlite(db);
});
await db.destroy();

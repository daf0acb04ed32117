// Migrations run once each, in the order of their names. Never edit one that has run: add the next.
//
// These types mean the same in SQLite and PostgreSQL: "text" (also for ids and ISO dates),
// "integer" (also 0 or 1 for yes and no), "bigint" (also cents) and "double precision".

import type { Kysely } from "kysely";

export async function up(db: Kysely<unknown>) {
  await db.schema
    .createTable("notes")
    .addColumn("id", "text", (column) => column.primaryKey())
    .addColumn("text", "text", (column) => column.notNull())
    .addColumn("author", "text", (column) => column.notNull())
    .addColumn("created_at", "text", (column) => column.notNull())
    .execute();
}

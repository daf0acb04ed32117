// The server's routes. Keep them in one chain: src/api.ts takes its types from it.

import { zValidator } from "@hono/zod-validator";
import { Hono } from "hono";
import { z } from "zod";
import { db } from "./db";
import { user } from "./user";

export const api = new Hono()
  .basePath("/api")
  .get("/me", (c) => c.json(user(c)))
  .get("/notes", async (c) => {
    return c.json(await db.selectFrom("notes").selectAll().orderBy("created_at", "desc").execute());
  })
  .post("/notes", zValidator("json", z.object({ text: z.string().trim().min(1).max(1000) })), async (c) => {
    const { text } = c.req.valid("json");
    const note = { id: crypto.randomUUID(), text, author: user(c).name, created_at: new Date().toISOString() };
    await db.insertInto("notes").values(note).execute();
    return c.json(note, 201);
  });

import { execFileSync } from "node:child_process";
import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, test, vi } from "vitest";

vi.stubEnv("DATA_DIR", mkdtempSync(join(tmpdir(), "data-")));
vi.stubEnv("DATABASE_URL", "");

test("the migrations run on an empty database, and the server answers", async () => {
  execFileSync(process.execPath, ["--import", "tsx", "server/migrate.ts"]);
  const { api } = await import("./api");
  const headers = { "Redstone-User-Id": "1", "Redstone-User-Name": "Zo%C3%AB" };
  expect(await (await api.request("/api/me", { headers })).json()).toEqual({ id: "1", name: "Zoë" });
}, 30_000);

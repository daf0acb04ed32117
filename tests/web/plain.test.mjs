// No message of the server's reaches a person in the command line's words.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { plain } from "../../web/src/plain.ts";
import { forAll } from "./seeded.mjs";

/** Every text in the daemons' source that names a command, with a word in each gap. */
function adviceInTheSource() {
  return ["redstoned", "common", "sandboxd", "egressd"].flatMap((crate) => {
    const folder = new URL(`../../${crate}/`, import.meta.url);
    const files = readdirSync(folder, { recursive: true }).filter((path) => /(^|\/)src\/.*\.rs$/.test(path));
    return files.flatMap((path) => {
      const code = readFileSync(new URL(path, folder), "utf8").split("#[cfg(test)]")[0];
      const texts = code.replace(/^\s*\/\/.*$|'\\?"'/gm, "").match(/"(?:[^"\\]|\\.)*"/gs) ?? [];
      return texts
        .map((text) => text.slice(1, -1).replace(/\\\n\s*/g, "").replace(/\{\w*\}/g, "thing"))
        .filter((text) => /`redstone [a-z]|: redstone [a-z]/.test(text));
    });
  });
}

test("no_command_that_the_server_advises_reaches_the_console", () => {
  const advice = adviceInTheSource();
  assert.ok(advice.length > 50, `only ${advice.length} were found`);
  for (const text of advice) {
    const shown = plain(`it went wrong; ${text}`);
    assert.ok(shown.startsWith("It went wrong") && !/\bredstone [a-z]/.test(shown), shown);
  }
});

test("advice_names_the_consoles_place_and_ids_are_left_out", () => {
  for (const [message, shown] of [
    ["there is no token with that id; see `redstone token ls`", "There is no token with that id"],
    [
      "redstoned stopped during the task; its edits are kept, so ask to continue, or revert them with `redstone undo`",
      "Redstone stopped during the task; its edits are kept, so ask to continue, or revert them with Undo",
    ],
    [
      "the task tk0123456789abcdef is running in this project; wait for it, or end it with `redstone cancel pr0123456789abcdef`",
      "The task is running in this project; wait for it, or end it with Stop",
    ],
    ["there is no project pr0123456789abcdef", "There is no such project"],
    [
      "it needs the variable KEY; set that with `redstone secret set`:\n  at main.js; line 3",
      "It needs the variable KEY; set that under Connections:\n  at main.js; line 3",
    ],
    ["egressd does not answer; see `redstone status`", "egressd does not answer; ask whoever runs this Redstone"],
    ["that data is gone; roll back without it, and see `redstone data history` for what is", "That data is gone; roll back without it"],
    ["delete some files, or raise data.size_mb", "Delete some files, or ask whoever runs this Redstone for more"],
    ["", ""],
  ]) {
    assert.equal(plain(message), shown);
  }
});

test("a_path_at_the_start_keeps_its_case", () =>
  forAll((pick) => {
    const path = pick(["", "src/", "./", "web/src/"]) + pick(["app.tsx", "notes", "index.html", ".env", "é.txt"]);
    const message = `${path} ${pick(["is a folder", "already exists", "has changed", "does not exist"])}`;
    assert.equal(plain(message), message);
    assert.equal(plain(`there is no file ${path}`), `There is no file ${path}`);
  }));

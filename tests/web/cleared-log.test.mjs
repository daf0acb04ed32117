// A log that was cleared in the console shows just what came after, whatever part of it the server sends again.
import assert from "node:assert/strict";
import { test } from "node:test";
import { afterMark, markOf } from "../../web/src/project/clearedLog.ts";
import { forAll } from "./seeded.mjs";

const lines = (from, count) => Array.from({ length: count }, (_, n) => `request number ${from + n}\n`);

test("a_cleared_log_shows_only_later_lines_after_the_server_has_dropped_its_beginning", () =>
  forAll((pick) => {
    const [before, after] = [lines(0, 40 + pick(60)), lines(1000, pick(50)).join("")];
    const mark = markOf({ text: before.join(""), dropped: 0 });
    const evicted = pick(before.length - 30);
    const text = (evicted > 0 ? "[earlier output is no longer kept]\n" : "") + before.slice(evicted).join("") + after;
    assert.equal(afterMark({ text, dropped: 0 }, mark), after);
  }));

test("later_lines_show_even_if_all_lines_are_alike_and_the_console_keeps_only_the_end", () =>
  forAll((pick) => {
    const [before, after] = ["tick\n".repeat(1 + pick(200)), "tick\n".repeat(pick(200))];
    const dropped = pick(before.length + 1);
    const mark = markOf({ text: before, dropped: 0 });
    assert.equal(afterMark({ text: (before + after).slice(dropped), dropped }, mark), after);
  }));

test("another_log_is_shown_whole", () => {
  assert.equal(afterMark({ text: "a new start\n", dropped: 0 }, markOf({ text: "old\n", dropped: 0 })), "a new start\n");
});

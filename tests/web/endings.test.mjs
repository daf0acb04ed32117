// What the console says when a task or a preview has failed, and what it offers.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { endingOf } from "../../web/src/project/conversation/ending.ts";
import { causeOfRefusal, remedyFor } from "../../web/src/project/preview/remedies.ts";

const failed = (code, message) => endingOf({ status: "failed", error: { code, message } });

test("an_ending_is_said_once_with_the_way_on_that_fits", () => {
  const said = ({ title, reason, way }) => [title, reason, way];
  assert.deepEqual(said(endingOf({ status: "cancelled" })), ["This task was stopped", "", "retry"]);
  assert.deepEqual(said(failed("AGENT_STEP_LIMIT", "the task reached its limit of 9 steps; its edits are kept")), [
    "This is more work than fits in one task",
    "",
    "continue",
  ]);
  const budget = "the task reached its budget of 2 (agent.task_budget); its edits are kept, so ask to continue";
  assert.deepEqual(said(failed("LIMIT_EXCEEDED", budget)).slice(1), ["the task reached its budget of 2", "continue"]);
  const month = "your tasks reached this month's budget; the edits are kept, so continue next month";
  assert.equal(failed("LIMIT_EXCEEDED", month).reason, "your tasks reached this month's budget; continue next month");
  assert.equal(
    failed("AI_AUTH_FAILED", "the key is refused (HTTP 401); check it").reason,
    "the key is refused; check it",
  );
  assert.equal(
    failed("AGENT_CHECKS_FAILED", "the build still fails\na.js (1.2)\nline two").output,
    "a.js (1.2)\nline two",
  );
  assert.deepEqual(
    [failed("AI_REFUSED", "declined").way, failed("AI_AUTH_FAILED", "no").isOfTheModel],
    ["rephrase", true],
  );
});

test("the_agent_is_offered_only_for_a_fault_of_the_projects_code", () => {
  const source = readFileSync(new URL("../../common/src/error.rs", import.meta.url), "utf8");
  const codes = Array.from(source.matchAll(/ = "([A-Z_]+)", /g), ([, code]) => code);
  const mended = codes.filter((code) => remedyFor(causeOfRefusal(code, "")).prompt);
  assert.deepEqual(mended, ["INVALID_MANIFEST", "INSTALL_FAILED", "PREVIEW_FAILED"]);
  const causes = [
    "app",
    "packages",
    "migration",
    "memory",
    "data",
    "disk",
    "limit",
    "server",
    "one of a later release",
  ];
  assert.deepEqual(
    causes.filter((cause) => remedyFor(cause).prompt),
    ["app", "packages", "migration"],
  );
});

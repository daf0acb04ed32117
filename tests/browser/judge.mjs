// Uses pages in Chromium as a person would, and prints for each why it is not the app asked for.
//
//   judge.mjs                                        prints the apps' names and prompts
//   judge.mjs CHROMIUM PATIENCE_MS [NAME URL]...     prints a reason, or null, for each pair
import { chromium } from "playwright-core";
import { apps } from "./apps.mjs";

/** @typedef {import("playwright-core").Page} Page */
/** @typedef {import("playwright-core").Locator} Locator */

const [executablePath, patience, ...pairs] = process.argv.slice(2);
/** For the browser's own work, which says nothing about the app. */
const SLOW_MS = 90_000;

/** What the page shows on one line, with what its fields hold. */
function visibleText() {
  const fields = [...document.querySelectorAll("input"), ...document.querySelectorAll("textarea")];
  const values = fields.filter((field) => field.checkVisibility()).map((field) => field.value);
  return [document.body.innerText, ...values].join(" ").replace(/\s+/g, " ");
}

/** @template T @param {Page} page @param {string} what @param {() => Promise<T | undefined>} probe */
async function waitFor(page, what, probe) {
  // Counted in looks and not by the clock, so that a busy machine fails no app.
  for (let waited = 0; waited <= Number(patience); waited += 200) {
    const found = await probe().catch(() => undefined);
    if (found) return found;
    await new Promise((resolve) => setTimeout(resolve, 200));
  }
  throw new Error(`expected ${what}, but the page shows: ${(await page.evaluate(visibleText)).slice(0, 300)}`);
}

/** The first match of the first locator that has one. @param {Locator[]} candidates */
async function first(candidates) {
  for (const candidate of candidates) {
    const match = candidate.filter({ visible: true }).first();
    if (await match.count()) return match;
  }
  return undefined;
}

/** @param {Page} page @returns {import("./apps.mjs").Visitor} */
function visitor(page) {
  /** @type {import("./apps.mjs").Visitor["until"]} */
  const until = async (what, holds) => {
    await waitFor(page, what, async () => holds(await page.evaluate(visibleText)));
  };
  const fields = page.locator("input, textarea, [contenteditable]");
  return {
    until,
    sees: (pattern) => until(`to see ${pattern}`, (text) => pattern.test(text)),
    misses: (pattern) => until(`not to see ${pattern}`, (text) => !pattern.test(text)),
    async press(name) {
      const roles = /** @type {const} */ (["button", "tab", "link"]);
      const controls = [true, false].flatMap((exact) => roles.map((role) => page.getByRole(role, { name, exact })));
      const control = await waitFor(page, `a button "${name}"`, () =>
        first([...controls, page.getByText(name, { exact: true })]),
      );
      // A disabled button does nothing for a person either, and the next step will tell.
      if (await control.isEnabled()) await control.click();
    },
    async type(label, text) {
      const beside = page.getByText(label).locator("xpath=following::*[self::input or self::textarea][1]");
      const named = [page.getByLabel(label, { exact: true }), page.getByLabel(label), page.getByPlaceholder(label)];
      const candidates = [...named.map((found) => found.and(fields)), beside];
      const field = await waitFor(page, `a field "${label}"`, () => first(candidates));
      await field.fill(text);
      // For apps that listen to keys and not to input.
      await field.press("End");
    },
    async returns(saved) {
      const stored = () => page.evaluate(() => JSON.stringify({ ...localStorage }));
      await waitFor(page, `"${saved}" in localStorage`, async () => (await stored()).includes(saved));
      await page.reload();
    },
  };
}

/** @param {import("playwright-core").Browser} browser @param {string} name @param {string} url */
async function judge(browser, name, url) {
  const app = apps.find((app) => app.name === name);
  if (!app) throw new Error(`there is no app ${name}`);
  const page = await browser.newPage({ locale: "en-US" });
  page.setDefaultTimeout(SLOW_MS);
  const { origin } = new URL(url);
  await page.route(
    (other) => other.origin !== origin,
    (route) => route.abort(),
  );
  page.on("dialog", (dialog) => dialog.accept());
  let thrown = "";
  page.on("pageerror", (error) => (thrown ||= `; it threw ${error}`));
  /** @type {Promise<string>} */
  const stuck = new Promise((resolve) => setTimeout(resolve, 2 * SLOW_MS, "the page hangs").unref());
  const used = page.goto(url).then(() => app.check(visitor(page)));
  const verdict = await Promise.race([stuck, used.then(() => null)]).catch((error) => error.message + thrown);
  await page.close();
  return verdict;
}

if (executablePath) {
  const args = ["--host-resolver-rules=MAP * 127.0.0.1", "--no-proxy-server", "--disable-gpu", "--disable-quic"];
  const browser = await chromium.launch({ executablePath, args });
  const verdicts = [];
  for (let at = 0; at < pairs.length; at += 2) verdicts.push(await judge(browser, pairs[at], pairs[at + 1]));
  console.log(JSON.stringify(verdicts));
  await browser.close();
} else {
  console.log(JSON.stringify(apps));
}

// Drives Chromium for the Rust tests: one JSON request a line in, one JSON reply a line out.
// The browser ends when standard input closes.
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium } from "playwright-core";
import { seriousFaults } from "./accessibility.mjs";

/** @typedef {import("playwright-core").Page} Page */
/** @typedef {{ page: Page, problems: string[], requests: string[], loads: number, release?: () => void }} Tab */
/** @typedef {{ op: string, context: number, page: number, frames: string[], a: string, b: string }} Request */

const [executablePath, deadline] = process.argv.slice(2);
const launch = {
  executablePath,
  // Every name and address leads to loopback, so no page can send traffic anywhere else.
  args: ["--host-resolver-rules=MAP * 127.0.0.1", "--no-proxy-server", "--disable-gpu", "--disable-quic"],
};
const browser = await chromium.launch(launch);
/** @type {import("playwright-core").BrowserContext[]} */
const contexts = [];
/** @type {Tab[]} */
const tabs = [];

/** @type {string[]} */
const profileFolders = [];

/** Chromium blocks third-party cookies unless a profile's own setting says otherwise. */
function profileWithThirdPartyCookies() {
  const folder = mkdtempSync(`${tmpdir()}/redstone-profile-`);
  profileFolders.push(folder);
  mkdirSync(`${folder}/Default`);
  writeFileSync(`${folder}/Default/Preferences`, JSON.stringify({ profile: { cookie_controls_mode: 0 } }));
  return folder;
}

/** @param {boolean} allowsThirdPartyCookies */
async function newContext(allowsThirdPartyCookies) {
  const options = { ignoreHTTPSErrors: true };
  const context = await (allowsThirdPartyCookies
    ? chromium.launchPersistentContext(profileWithThirdPartyCookies(), { ...launch, ...options })
    : browser.newContext(options));
  context.setDefaultTimeout(Number(deadline));
  return contexts.push(context) - 1;
}

/** @param {number} context */
async function newPage(context) {
  /** @type {Tab} */
  const tab = { page: await contexts[context].newPage(), problems: [], requests: [], loads: 0 };
  tab.page.on("pageerror", (error) => tab.problems.push(String(error)));
  tab.page.on("console", (line) => line.type() === "error" && tab.problems.push(line.text()));
  tab.page.on("request", (sent) => tab.requests.push(`${sent.method()} ${sent.url().replace(/^\w+:\/\/[^/]*/, "")}`));
  tab.page.on("domcontentloaded", () => tab.loads++);
  return tabs.push(tab) - 1;
}

/** @param {Page} page @param {string[]} selectors */
async function frameOf(page, selectors) {
  let frame = page.mainFrame();
  for (const selector of selectors) {
    const element = await frame.waitForSelector(selector, { state: "attached" });
    const inner = await element.contentFrame();
    if (!inner) throw new Error(`${selector} is no frame`);
    frame = inner;
  }
  return frame;
}

/**
 * Finds each frame anew at every look, since the console replaces its frame to reload it.
 * @param {Page} page @param {string[]} selectors @param {string} text
 */
function waitForText(page, selectors, text) {
  /** @type {Page | import("playwright-core").FrameLocator} */
  let scope = page;
  for (const selector of selectors) scope = scope.locator(selector).first().contentFrame();
  return scope.getByText(text).filter({ visible: true }).first().waitFor();
}

/**
 * Playwright's own wait calls `eval` in the page, which a content security policy can forbid.
 * @param {import("playwright-core").Frame} frame @param {string} expression
 */
async function waitUntil(frame, expression) {
  let last;
  for (const end = Date.now() + Number(deadline); Date.now() < end; await sleep(50)) {
    // A reload in between throws.
    last = await frame.evaluate(expression).then(Boolean, String);
    if (last === true) return;
  }
  throw new Error(`it is still ${last}`);
}

const USABLE = ":visible:not(:disabled, [aria-disabled=true])";

/**
 * Presses Tab until the element has the focus, and a ring or a caret shows it. Nothing else moves the focus.
 * @param {Page} page @param {import("playwright-core").Locator} target
 */
async function tabTo(page, target) {
  for (let presses = 0; presses < 200; presses++) {
    const key = await target.evaluate((element) => {
      const focused = document.activeElement;
      if (element === focused) return element.matches(":focus-visible") ? undefined : "Tab";
      if (focused?.matches("[role=menuitem]") && element.matches("[role=menuitem]")) return "ArrowDown";
      const isBehind = focused && element.compareDocumentPosition(focused) & Node.DOCUMENT_POSITION_FOLLOWING;
      return isBehind ? "Shift+Tab" : "Tab";
    });
    if (!key) return;
    await page.keyboard.press(key);
  }
  throw new Error("the keyboard does not reach it");
}

/** @param {Request} request @returns {Promise<unknown>} */
async function perform({ op, context, page, frames, a, b }) {
  if (op === "context") return newContext(a === "third-party cookies");
  if (op === "page") return newPage(context);
  const tab = tabs[page];
  if (op === "waitText") return waitForText(tab.page, frames, a);
  const frame = await frameOf(tab.page, frames);
  /** @type {Record<string, () => unknown>} */
  const operations = {
    goto: async () => (await frame.goto(a))?.status(),
    eval: () => frame.evaluate(a),
    click: () => frame.click(a),
    // Both clicks land on one point, whatever is there by the second.
    clickTwice: async () => {
      await frame.hover(a);
      const click = () => Promise.all([tab.page.mouse.down(), tab.page.mouse.up()]);
      await Promise.all([click(), sleep(Number(b)).then(click)]);
    },
    pressTwice: async () => {
      await frame.focus(a);
      await Promise.all([b, b].flatMap((key) => [tab.page.keyboard.down(key), tab.page.keyboard.up(key)]));
    },
    asksBeforeClosing: async () => {
      const asked = new Promise((resolve) => {
        tab.page.once("dialog", (dialog) => dialog.dismiss().then(() => resolve(true)));
        tab.page.once("close", () => resolve(false));
      });
      await tab.page.close({ runBeforeUnload: true });
      return asked;
    },
    fill: () => frame.fill(a, b),
    press: () => frame.press(a, b),
    key: () => tab.page.keyboard.press(a),
    type: () => tab.page.keyboard.type(a),
    tabTo: () => tabTo(tab.page, frame.locator(a).and(frame.locator(USABLE)).first()),
    upload: () => frame.setInputFiles(a, b.split("\n")),
    drag: () => frame.dragAndDrop(a, b),
    // As from the desktop, which a page's own script cannot imitate for a folder.
    drop: async () => {
      await frame.hover(a);
      const box = await frame.locator(a).first().boundingBox();
      if (!box) throw new Error(`${a} has no place`);
      const [x, y] = [box.x + box.width / 2, box.y + box.height / 2];
      const data = { items: [], files: b.split("\n"), dragOperationsMask: 1 };
      const session = await tab.page.context().newCDPSession(tab.page);
      for (const type of /** @type {const} */ (["dragEnter", "dragOver", "drop"])) {
        await session.send("Input.dispatchDragEvent", { type, x, y, data });
      }
    },
    download: async () => {
      const [download] = await Promise.all([tab.page.waitForEvent("download"), frame.click(a)]);
      await download.saveAs(b);
    },
    hold: async () => {
      const released = new Promise((resolve) => (tab.release = () => resolve(undefined)));
      await tab.page.route(a, (route) => released.then(() => route.continue()).catch(() => {}));
    },
    release: () => tab.release?.(),
    text: () => frame.innerText(a),
    wait: () => frame.locator(a).first().waitFor(),
    waitUntil: () => waitUntil(frame, a),
    screenshot: async () => void (await tab.page.screenshot({ path: a })),
    resize: () => tab.page.setViewportSize({ width: Number(a), height: Number(b) }),
    cookies: () => tab.page.context().cookies(),
    offline: () => tab.page.context().setOffline(a === "true"),
    seriousFaults: () => seriousFaults(tab.page),
    requests: () => tab.requests,
    problems: () => tab.problems,
    loads: () => tab.loads,
    close: () => tab.page.close(),
  };
  return operations[op]();
}

/** What the page shows and has complained of, which is usually why a step failed. @param {Tab} [tab] */
async function describe(tab) {
  if (!tab) return "";
  const text = await tab.page.innerText("body", { timeout: 2000 }).catch(() => "");
  return `\n${tab.page.url()} shows: ${text.slice(0, 2000)}\nits errors: ${tab.problems.join("\n")}`;
}

for await (const line of createInterface({ input: process.stdin })) {
  /** @type {Request} */
  const request = JSON.parse(line);
  const reply = await perform(request).then(
    (value) => ({ value }),
    async (error) => ({ error: `${error}${await describe(tabs[request.page])}` }),
  );
  console.log(JSON.stringify(reply));
}
await Promise.all(contexts.map((context) => context.close()));
await browser.close();
for (const folder of profileFolders) rmSync(folder, { recursive: true, force: true });

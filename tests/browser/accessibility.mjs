// Looks for serious faults in what a page shows now, with axe-core, in both themes and at two widths.
import axe from "axe-core";

const SIZES = { desktop: { width: 1280, height: 720 }, phone: { width: 390, height: 800 } };

/** Runs in the page. @param {string} theme @returns {Promise<string[]>} */
async function faultsIn(theme) {
  const root = document.documentElement;
  const before = root.dataset.theme;
  root.dataset.theme = theme;
  await new Promise(requestAnimationFrame);
  // Colours that are still fading would be measured halfway.
  for (const animation of document.getAnimations()) {
    if (animation.effect?.getComputedTiming().iterations !== Infinity) animation.finish();
  }
  /** @type {typeof axe} */
  const injected = Reflect.get(window, "axe");
  // The app in the frame is the model's work, and not the console's.
  const { violations } = await injected.run({ iframes: false, preload: false, resultTypes: ["violations"] });
  root.dataset.theme = before;
  const faults = violations
    .filter(({ impact }) => impact === "serious" || impact === "critical")
    .flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html.slice(0, 200)} ${node.failureSummary}`));
  return root.scrollWidth > innerWidth ? [...faults, "the page scrolls sideways"] : faults;
}

/** @param {import("playwright-core").Page} page */
export async function seriousFaults(page) {
  if (await page.evaluate("!window.axe")) await page.evaluate(`${axe.source}; undefined`);
  const before = page.viewportSize() ?? SIZES.desktop;
  const faults = [];
  for (const [name, size] of Object.entries(SIZES)) {
    await page.setViewportSize(size);
    for (const theme of ["light", "dark"]) {
      faults.push(...(await page.evaluate(faultsIn, theme)).map((fault) => `${name}, ${theme}: ${fault}`));
    }
  }
  await page.setViewportSize(before);
  return faults;
}

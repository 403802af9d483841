// A test of the dashboard in a real browser, on a ledger that real calls wrote.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";

import { chromium } from "playwright-core";

import { CONFIG, Sandbox, ZONE } from "./sandbox.js";

/**
 * @typedef {import("playwright-core").Page} Page
 *
 * @typedef {object} Options
 * @property {string} [config] The text of `gateway.toml`.
 * @property {string} [args] Those of `gateway dashboard`, as a line of shell.
 * @property {(sandbox: Sandbox) => Promise<void> | void} [before] Runs before the dashboard starts.
 * @property {import("playwright-core").BrowserContextOptions} [device]
 */

export const PHONE = { viewport: { width: 390, height: 844 }, hasTouch: true, isMobile: true };

export const browser = await chromium.launch({ executablePath: process.env.CHROMIUM, args: ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"] });
after(() => browser.close());

/**
 * It also fails if the page throws, breaks its content policy, or asks for anything from elsewhere.
 * @param {string} name
 * @param {Options} options
 * @param {(page: Page, sandbox: Sandbox) => Promise<void>} steps
 */
export function scenario(name, { config = CONFIG, args = "gateway.toml", before, device }, steps) {
  void test(name, { timeout: 240_000 }, async (context) => {
    const sandbox = new Sandbox(config);
    const page = await browser.newPage({ timezoneId: ZONE, permissions: ["clipboard-read", "clipboard-write"], ...device });
    context.after(async () => {
      await page.close();
      await sandbox.close();
    });
    await before?.(sandbox);
    const address = await sandbox.startDashboard(args);
    /** @type {string[]} */
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (message) => {
      // Some tests stop the dashboard, or ask for a call that does not exist.
      if (message.type() === "error" && !/net::ERR_|status of 40[049]/.test(message.text())) faults.push(message.text());
    });
    page.on("request", (request) => {
      if (!request.url().startsWith(address)) faults.push(request.url());
    });
    await page.goto(address);
    await steps(page, sandbox);
    assert.deepEqual(faults, []);
  });
}

/**
 * Waits until the element's text, with its white space made plain, holds `expected`.
 * @param {Page} page
 * @param {string} selector
 * @param {string} expected
 */
export async function shows(page, selector, expected) {
  const holds = (/** @type {string[]} */ [within = "", text = ""]) =>
    [...document.querySelectorAll(within)].some((it) => it instanceof HTMLElement && it.checkVisibility() && it.innerText.replace(/\s+/g, " ").includes(text));
  await page.waitForFunction(holds, [selector, expected]).catch(async () => {
    assert.fail(`${selector} lacks "${expected}": ${String(await page.locator(selector).allInnerTexts())}`);
  });
}

/**
 * Waits for two answers, so that the page has drawn the first.
 * @param {Page} page
 */
export async function refreshed(page) {
  await page.waitForResponse(/api\/now/);
  await page.waitForResponse(/api\/now/);
}

/** @param {Page} page */
export async function downloadCsv(page) {
  const [download] = await Promise.all([page.waitForEvent("download"), page.getByRole("link", { name: /as CSV/ }).click()]);
  return readFileSync(await download.path(), "utf8");
}

/**
 * Makes `count` calls at once.
 * @param {number} count
 * @param {(number: number) => Promise<string>} call
 */
export function times(count, call) {
  return Promise.all(Array.from({ length: count }, (_, number) => call(number)));
}

/**
 * @param {Page} page
 * @param {string} name
 */
export async function picture(page, name) {
  const folder = process.env.SCREENSHOTS;
  if (folder) await page.screenshot({ path: join(folder, `${name}.png`), fullPage: true, caret: "initial" });
}

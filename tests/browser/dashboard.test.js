// The dashboard in a real browser, on a ledger that real calls wrote.

import assert from "node:assert/strict";
import { join } from "node:path";
import { after, test } from "node:test";

import { chromium } from "playwright-core";

import { Sandbox } from "./sandbox.js";

/** @typedef {import("playwright-core").Page} Page */

const MARKUP = "<img src=x onerror=alert(1)>";

const browser = await chromium.launch({ executablePath: process.env.CHROMIUM, args: ["--disable-quic"] });
after(() => browser.close());

scenario("an empty ledger says how to begin, and its first call appears by itself", async (page, sandbox) => {
  await page.getByRole("heading", { name: "No calls yet" }).waitFor();
  await picture(page, "empty");
  sandbox.call("mcp__search__large");
  await page.getByRole("cell", { name: "search/large" }).waitFor();
  assert.equal(await page.getByRole("heading", { name: "No calls yet" }).count(), 0);
  const bar = page.getByRole("meter", { name: "all" });
  assert.equal(await bar.getAttribute("aria-valuetext"), "0.25 of 5.00 USD");
  await page.getByText(/^Resets in /).waitFor();
  await page.getByRole("img", { name: "search: 0.25 USD" }).waitFor();
  assert.match(await page.locator("#totals").innerText(), /Tokens saved\s+[\d.]+K/);
});

scenario("a tool named <script> and markup in arguments stay text", async (page, sandbox) => {
  sandbox.call("mcp__search___script_");
  sandbox.call("mcp__courts__order", { note: `${MARKUP}\u202e` });
  await page.getByRole("cell", { name: "search/<script>", exact: true }).waitFor();
  await page.locator("#tools").getByText("search/<script>", { exact: true }).waitFor();
  const shown = await page.locator("#approvals pre").innerText();
  assert.ok(shown.includes(MARKUP) && shown.includes("202e"), shown);
  assert.equal(await page.locator("main script, main img").count(), 0);
});

scenario("approving by keyboard lets that call through once", async (page, sandbox) => {
  assert.match(sandbox.call("mcp__courts__order"), /APPROVAL_REQUIRED/);
  await page.getByRole("button", { name: "Deny courts/order" }).focus();
  await page.keyboard.press("Tab");
  // Focus must outlast a refresh.
  await page.waitForResponse(/api\/live/);
  await page.waitForRequest(/api\/live/);
  await page.keyboard.press("Enter");
  await page.getByText("Approved once").waitFor();
  assert.match(sandbox.call("mcp__courts__order"), /ordered/);
  assert.match(sandbox.call("mcp__courts__order"), /APPROVAL_REQUIRED/);
  await page.getByText("2.00 of 5.00 USD").waitFor();
});

scenario("denying refuses that call and leaves another waiting", async (page, sandbox) => {
  for (const docket of ["first", "second"]) sandbox.call("mcp__courts__order", { docket });
  await page.getByRole("listitem").filter({ hasText: "second" }).getByRole("button", { name: "Deny" }).click();
  await page.getByText("Denied.", { exact: true }).waitFor();
  assert.match(sandbox.call("mcp__courts__order", { docket: "second" }), /APPROVAL_DENIED/);
  assert.match(sandbox.call("mcp__courts__order", { docket: "first" }), /APPROVAL_REQUIRED/);
});

scenario("the log shows refusals and can be filtered", async (page, sandbox) => {
  sandbox.call("mcp__search__order");
  sandbox.call("mcp__courts__large");
  const [succeeded, refused] = [page.getByRole("cell", { name: "Succeeded" }), page.getByText("TOOL_DENIED")];
  await refused.waitFor();
  await page.getByLabel("Outcome").selectOption("refused");
  await succeeded.waitFor({ state: "detached" });
  assert.equal(await refused.count(), 1);
  await page.getByLabel("Server", { exact: true }).selectOption("search");
  await page.getByText("No call matches").waitFor();
});

scenario("it fits a narrow screen and follows the dark setting", async (page, sandbox) => {
  sandbox.call("mcp__search__large");
  sandbox.call("mcp__courts__order", { docket: "1".repeat(300) });
  await page.getByRole("button", { name: "Approve" }).waitFor();
  await page.locator("#legend li").waitFor();
  await picture(page, "light");
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.emulateMedia({ colorScheme: "dark" });
  assert.notEqual(await background(), light);
  await picture(page, "dark");
  await page.setViewportSize({ width: 320, height: 700 });
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 320);
  await picture(page, "narrow");
});

scenario("it says so when the dashboard has stopped", async (page, sandbox) => {
  await page.getByText("Live", { exact: true }).waitFor();
  await sandbox.stopDashboard();
  await page.getByRole("alert").getByText("The dashboard has stopped").waitFor();
});

/**
 * A test on a new ledger. It also fails if the page throws, breaks its content policy, or asks
 * for anything from elsewhere.
 * @param {string} name
 * @param {(page: Page, sandbox: Sandbox) => Promise<void>} steps
 */
function scenario(name, steps) {
  void test(name, { timeout: 180_000 }, async (context) => {
    const sandbox = new Sandbox();
    const page = await browser.newPage();
    context.after(async () => {
      await page.close();
      await sandbox.close();
    });
    const address = await sandbox.startDashboard();
    /** @type {string[]} */
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (message) => {
      if (message.type() === "error" && !message.text().includes("net::ERR_")) faults.push(message.text());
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
 * @param {Page} page
 * @param {string} name
 */
async function picture(page, name) {
  const folder = process.env.SCREENSHOTS;
  if (folder) await page.screenshot({ path: join(folder, `${name}.png`), fullPage: true, caret: "initial" });
}

// The dashboard under `gateway serve --dashboard`.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";

import { CONFIG, GATEWAY, Sandbox, ZONE } from "./sandbox.js";
import { browser, downloadCsv, picture, shows } from "./scenario.js";

const PRINCIPALS = `
[[principals]]
name = "ops"
token = "ops-token"
tools = []

[[principals]]
name = "ann"
token = "ann-token"
`;

/**
 * Calls a tool as the principal `ann`, and gives the reply as it was sent.
 * @param {string} origin
 * @param {string} name
 */
async function call(origin, name) {
  const version = "2026-07-28";
  const _meta = { "io.modelcontextprotocol/protocolVersion": version, "io.modelcontextprotocol/clientCapabilities": {} };
  const response = await fetch(`${origin}/mcp`, {
    method: "POST",
    headers: { authorization: "Bearer ann-token", "content-type": "application/json", "mcp-protocol-version": version, "mcp-method": "tools/call", "mcp-name": name },
    body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name, arguments: { topic: "tides" }, _meta } }),
  });
  return response.text();
}

void test("under `serve`, a monitor's password opens everyone's calls, and nothing can be decided", { timeout: 240_000 }, async (context) => {
  const sandbox = new Sandbox(CONFIG + PRINCIPALS);
  const args = ["serve", "gateway.toml", "--listen", "0", "--dashboard", "--monitor", "ops"];
  const gateway = spawn(GATEWAY, args, { cwd: sandbox.folder, env: sandbox.env, stdio: ["ignore", "ignore", "pipe"] });
  const exited = once(gateway, "exit");
  context.after(async () => {
    gateway.kill("SIGINT");
    await exited;
    await sandbox.close();
  });
  let log = "";
  gateway.stderr.on("data", (text) => (log += String(text)));
  let origin;
  while (!(origin = /listening on (\S+)\/mcp/.exec(log)?.[1])) {
    assert.equal(gateway.exitCode, null, log);
    await setTimeout(50, undefined, { signal: context.signal });
  }
  const open = (/** @type {string} */ password) => browser.newPage({ timezoneId: ZONE, httpCredentials: { username: "anyone", password } });

  const member = await open("ann-token");
  assert.equal((await member.goto(`${origin}/dashboard/`))?.status(), 401);
  await member.close();

  const page = await open("ops-token");
  /** @type {string[]} */
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => {
    if (message.type() === "error") faults.push(message.text());
  });
  await page.goto(`${origin}/dashboard`);
  await shows(page, "#welcome", "No calls yet");
  await call(origin, "mcp__search__crawl");
  assert.match(await call(origin, "mcp__courts__order"), /APPROVAL_REQUIRED/);
  await page.getByText("0.25 of 5.00 USD").waitFor();
  await shows(page, "#approvals", "courts/order");
  assert.equal(await page.getByRole("button", { name: /^(Approve|Deny)/ }).count(), 0);
  await page.getByRole("combobox", { name: "Spend by" }).selectOption("principal");
  await shows(page, "#spend li:first-child", "ann 1 call");
  assert.match(await downloadCsv(page), /^"ann",1,0,1,0.25,/m);
  await picture(page, "served");
  await page.getByRole("row", { name: "Succeeded" }).click();
  await shows(page, "#panel", "tides");
  await page.close();
  assert.deepEqual(faults, []);
});

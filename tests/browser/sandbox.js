// Runs the real `gateway` on a state folder of its own.

import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";

const gateway = process.env.GATEWAY ?? assert.fail("GATEWAY is not set: use tests/browser/run");

export class Sandbox {
  #state = mkdtempSync(join(tmpdir(), "gateway-browser-"));
  #env = { ...process.env, GATEWAY_STATE_DIR: this.#state, SHELL: "/bin/sh" };
  /** @type {import("node:child_process").ChildProcessWithoutNullStreams | undefined} */
  #dashboard;

  /**
   * Makes a call, and gives all that was printed.
   * @param {string} tool
   * @param {object} [input]
   */
  call(tool, input = {}) {
    const args = ["call", "gateway.toml", tool, JSON.stringify(input)];
    const { stdout, stderr } = spawnSync(gateway, args, { env: this.#env, encoding: "utf8", timeout: 60_000 });
    return stdout + stderr;
  }

  /** Starts the dashboard on a pseudo-terminal, as a person would, and gives its address. */
  async startDashboard() {
    const args =
      process.platform === "linux"
        ? ["-qec", 'exec "$GATEWAY" dashboard gateway.toml', "/dev/null"]
        : ["-q", "/dev/null", gateway, "dashboard", "gateway.toml"];
    this.#dashboard = spawn("script", args, { env: this.#env });
    for await (const line of createInterface(this.#dashboard.stdout)) {
      assert.ok(line.startsWith("http://127.0.0.1:"), line);
      return line;
    }
    return assert.fail("The dashboard printed nothing");
  }

  /** Presses Ctrl-C. */
  async stopDashboard() {
    if (this.#dashboard?.exitCode !== null) return;
    this.#dashboard.stdin.write("\x03");
    await once(this.#dashboard, "exit");
  }

  async close() {
    await this.stopDashboard();
    rmSync(this.#state, { recursive: true });
  }
}

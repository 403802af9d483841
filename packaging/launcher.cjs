#!/usr/bin/env node
// Starts the binary from this platform's package. Hosts never run this file: `gateway install`
// gives them the path of a copy of the binary.
"use strict";

const { spawn } = require("node:child_process");
const { constants } = require("node:os");
const { isatty } = require("node:tty");

/** @type {{ name: string, optionalDependencies: Record<string, string> }} */
const manifest = require(`${__dirname}/package.json`);
const platform = `${process.platform}-${process.arch}`;
const holder = `${manifest.name}-${platform}`;
const isWindows = process.platform === "win32";
const FROM_SOURCE = "Build the gateway from its source with `cargo install`.";

/**
 * @param {string} message
 * @returns {never}
 */
function fail(message) {
  console.error(`error: ${message}`);
  process.exit(1);
}

/**
 * Fails with `message`, unless the real cause is the C library.
 * @param {string} message
 * @returns {never}
 */
function cannotStart(message) {
  const report = /** @type {{ header: { glibcVersionRuntime?: string } }} */ (
    process.report.getReport()
  );
  if (process.platform === "linux" && !report.header.glibcVersionRuntime) {
    fail(`the binary needs glibc, and this Linux has another C library (Alpine has musl). ${FROM_SOURCE}`);
  }
  fail(message);
}

/** @returns {string} */
function findBinary() {
  if (!(holder in manifest.optionalDependencies)) {
    fail(`there is no binary for ${platform}. ${FROM_SOURCE}`);
  }
  try {
    return require.resolve(`${holder}/${isWindows ? "gateway.exe" : "gateway"}`);
  } catch {
    cannotStart(
      `the binary is in the optional dependency ${holder}, which is not installed. ` +
        "Install again with --include=optional, and do not copy node_modules between systems.",
    );
  }
}

const binary = findBinary();

/** @type {NodeJS.Signals[]} */
const signals = ["SIGHUP", "SIGINT", "SIGTERM"];
for (const signal of signals) {
  // A terminal signals the gateway itself, and on Windows `kill` would end it without warning.
  const arrivesAnyway = isWindows || (signal === "SIGINT" && isatty(2));
  process.on(signal, () => arrivesAnyway || gateway.kill(signal));
}

const gateway = spawn(binary, process.argv.slice(2), { stdio: "inherit" });
gateway.on("error", (error) => cannotStart(`cannot start ${binary}: ${error.message}`));
gateway.on("exit", (code, signal) => {
  process.exitCode = signal ? 128 + constants.signals[signal] : (code ?? 1);
  if (signal && signals.includes(signal)) {
    process.removeAllListeners(signal);
    process.kill(process.pid, signal);
  }
});

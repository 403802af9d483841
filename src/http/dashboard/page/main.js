// Keeps the page in step with the ledger and with the person's choices.

import { showApprovals } from "./approvals.js";
import { showBudgets } from "./budgets.js";
import { byId, find } from "./dom.js";
import { offerChoices, showLog } from "./log.js";
import { showUsage } from "./usage.js";

/**
 * @typedef {object} Live
 * @property {import("./budgets.js").Budget[]} budgets
 * @property {string | null} policy_error
 * @property {import("./approvals.js").Approval[]} approvals
 * @property {boolean} can_decide
 * @property {import("./log.js").Entry[]} log
 */

const filter = find("#filter", HTMLFormElement);
/** @type {Map<string, string>} What is wrong now, by the part that noticed. */
const problems = new Map();
let isPaused = false;

const refreshLive = repeat("live", 1000, async () => {
  const chosen = [...new FormData(filter)].flatMap(([name, value]) =>
    typeof value === "string" && value ? [[name, value]] : [],
  );
  const live = /** @type {Live} */ (await load("live", chosen));
  const isEmpty = chosen.length === 0 && live.log.length === 0;
  if (document.body.dataset.calls === "none" && !isEmpty) refreshUsage();
  document.body.dataset.calls = isEmpty ? "none" : "some";
  byId("welcome").hidden = !isEmpty;
  showBudgets(live.budgets);
  showApprovals(live.approvals, live.can_decide ? decide : null);
  if (!isPaused) showLog(live.log);
  report("policy", live.policy_error && `The policy is invalid, so governed calls are refused: ${live.policy_error}`);
});

const refreshUsage = repeat("usage", 5000, async () => {
  const stretch = { range: choice("range"), zone: Intl.DateTimeFormat().resolvedOptions().timeZone };
  const usage = /** @type {import("./usage.js").Usage} */ (await load("usage", Object.entries(stretch)));
  showUsage(usage, choice("measure") === "calls");
  offerChoices("server", usage.series.map((row) => row.keys[1]));
  offerChoices("tool", usage.tools.map((row) => row.keys[0]));
});

byId("range").addEventListener("change", refreshUsage);
byId("measure").addEventListener("change", refreshUsage);
byId("pause").addEventListener("click", () => {
  pause(!isPaused);
});
filter.addEventListener("input", () => {
  pause(false);
});
filter.addEventListener("submit", (event) => {
  event.preventDefault();
});

/** @param {boolean} shouldPause */
function pause(shouldPause) {
  isPaused = shouldPause;
  byId("pause").textContent = isPaused ? "Resume" : "Pause";
  refreshLive();
}

/**
 * Runs `work` again and again, never twice at once, and gives the means to run it sooner.
 * @param {string} part
 * @param {number} interval In milliseconds.
 * @param {() => Promise<void>} work
 */
function repeat(part, interval, work) {
  /** @type {(value?: unknown) => void} */
  let wake = () => undefined;
  const loop = async () => {
    for (;;) {
      const woken = new Promise((resolve) => (wake = resolve));
      const began = performance.now();
      try {
        await work();
        report(part, null);
      } catch (error) {
        report(part, error instanceof Error ? error.message : String(error));
      }
      // A large ledger, or a tab that nobody looks at, is asked less often.
      setTimeout(wake, Math.max(interval, 4 * (performance.now() - began)) * (document.hidden ? 5 : 1));
      await woken;
    }
  };
  void loop();
  return () => {
    wake();
  };
}

/**
 * @param {string} part
 * @param {string | null} problem
 */
function report(part, problem) {
  if (problem) problems.set(part, problem);
  else problems.delete(part);
  const text = [...new Set(problems.values())].join(" ");
  const status = problems.has("live") ? "Offline" : "Live";
  // Screen readers announce every write to these.
  if (byId("problem").textContent !== text) Object.assign(byId("problem"), { textContent: text, hidden: !text });
  if (byId("connection").textContent !== status) {
    Object.assign(byId("connection"), { textContent: status, className: status.toLowerCase() });
  }
}

/** @type {import("./approvals.js").Decide} */
async function decide(id, verb) {
  await request(`approvals/${encodeURIComponent(id)}/${verb}`, "POST");
  refreshLive();
}

/**
 * @param {string} path
 * @param {string[][]} query
 * @returns {Promise<unknown>}
 */
async function load(path, query) {
  return (await request(`${path}?${new URLSearchParams(query).toString()}`, "GET")).json();
}

/**
 * @param {string} path
 * @param {"GET" | "POST"} method
 */
async function request(path, method) {
  const response = await fetch(`api/${path}`, { method }).catch(() => {
    throw new Error("The dashboard has stopped. Run `gateway dashboard` again, and open the new address.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

/** @param {string} name */
function choice(name) {
  return find(`[name=${name}]:checked`, HTMLInputElement).value;
}

// The latest calls, refusals and events, and the choices of the filter above them.

import { byId, find, make, show } from "./dom.js";
import { count, duration, moment, money } from "./format.js";

/**
 * @typedef {object} Entry
 * @property {string} time
 * @property {"call" | "correction" | "adjustment" | "event"} kind
 * @property {string} call_id
 * @property {string | null} server
 * @property {string | null} tool
 * @property {string | null} label
 * @property {string | null} principal
 * @property {string} outcome
 * @property {string | null} code
 * @property {string} change
 * @property {string | null} currency
 * @property {boolean} overrun
 * @property {number} duration_ms
 * @property {number} tokens
 * @property {number} tokens_saved
 * @property {string | null} note
 */

/** @type {Record<string, [wording: string, tone: string] | undefined>} */
const OUTCOMES = {
  success: ["Succeeded", "good"],
  refused: ["Refused", "bad"],
  tool_error: ["Tool error", "doubtful"],
  rpc_error: ["Protocol error", "doubtful"],
  unknown: ["Unknown", "doubtful"],
  never_sent: ["Never sent", "doubtful"],
  pending: ["In flight", ""],
};

/** @param {Entry[]} entries */
export function showLog(entries) {
  byId("no-match").hidden = entries.length > 0;
  show(byId("log"), entries.map(row));
}

/**
 * Adds what a list of the filter does not offer yet.
 * @param {"server" | "tool"} name
 * @param {(string | null | undefined)[]} values
 */
export function offerChoices(name, values) {
  const select = find(`#filter [name=${name}]`, HTMLSelectElement);
  for (const value of new Set(values)) {
    const options = [...select.options];
    if (!value || options.some((option) => option.value === value)) continue;
    const option = Object.assign(make("option", "", value), { value });
    select.add(option, options.find((other) => other.value > value) ?? null);
  }
}

/** @param {Entry} entry */
function row(entry) {
  const [wording, tone] = OUTCOMES[entry.outcome] ?? [entry.outcome.replaceAll("_", " "), ""];
  const details = [
    entry.kind === "correction" && "late reply",
    entry.kind === "adjustment" && "adjusted",
    entry.overrun && "overrun",
    entry.code,
    entry.note,
  ];
  const wasSent = entry.kind === "call" && !["refused", "never_sent", "pending"].includes(entry.outcome);
  const server = entry.server ? `${entry.server}/` : "";
  const cells = [
    make("td", "quiet time", moment(entry.time)),
    make("td", "name", make("span", "quiet", server), entry.tool ?? ""),
    make("td", "", make("span", `outcome ${tone}`, wording), " ", make("small", "", details.filter(Boolean).join(", "))),
    make("td", "quiet optional", [entry.principal, entry.label].filter(Boolean).join(" · ")),
    make("td", "number quiet optional", wasSent ? duration(entry.duration_ms) : ""),
    make("td", "number quiet optional", wasSent ? count(entry.tokens) : ""),
    make("td", "number quiet optional", entry.tokens_saved > 0 ? count(entry.tokens_saved) : ""),
    make("td", "number", Number(entry.change) === 0 ? "" : money(entry.change, entry.currency)),
  ];
  return Object.assign(make("tr", "", ...cells), { title: entry.call_id });
}

// The calls that wait for a person. A row is built once and kept, so that focus stays where it is.

import { byId, make } from "./dom.js";
import { moment, money } from "./format.js";

/**
 * @typedef {object} Approval
 * @property {string} id
 * @property {string} asked_at
 * @property {string} server
 * @property {string} tool
 * @property {string | null} label
 * @property {string | null} principal
 * @property {string | null} price
 * @property {string} currency
 * @property {string} arguments
 */

/** @typedef {(id: string, verb: "approve" | "deny") => Promise<void>} Decide */

/** @type {Map<string, HTMLElement>} */
const rows = new Map();

/**
 * @param {Approval[]} approvals
 * @param {Decide | null} decide Null if this dashboard may only show.
 */
export function showApprovals(approvals, decide) {
  const list = byId("approval-list");
  // Removing a row would move another call's Approve button under the pointer.
  const isInUse = list.matches(":hover");
  for (const [id, row] of rows) {
    if (approvals.some((approval) => approval.id === id)) continue;
    if (isInUse || row.matches(":focus-within")) {
      if (row.querySelector("button:enabled")) conclude(row, "No longer waiting.");
    } else {
      row.remove();
      rows.delete(id);
    }
  }
  for (const approval of approvals.filter(({ id }) => !rows.has(id))) {
    rows.set(approval.id, list.appendChild(item(approval, decide)));
  }
  byId("approvals").hidden = rows.size === 0;
  document.title = approvals.length > 0 ? `(${String(approvals.length)}) Gateway` : "Gateway";
}

/**
 * @param {Approval} approval
 * @param {Decide | null} decide
 */
function item(approval, decide) {
  const name = `${approval.server}/${approval.tool}`;
  const price = approval.price === null ? "Free" : money(approval.price, approval.currency);
  const facts = [approval.principal, approval.label, `asked ${moment(approval.asked_at)}`];
  const heading = make(
    "p",
    "summary",
    make("span", "name", name),
    make("strong", "number", price),
    make("span", "quiet", facts.filter(Boolean).join(" · ")),
  );
  // As they will be sent: parsing them here could round a number or drop a repeated key.
  const shown = Object.assign(make("pre", "", approval.arguments), { tabIndex: 0 });
  const actions = Object.assign(make("div", "actions"), { ariaLive: "polite" });
  const row = make("li", "", make("div", "", heading, shown), actions);
  if (decide === null) {
    actions.append(make("span", "quiet", "In a terminal: ", make("code", "", `gateway approve ${approval.id}`)));
    return row;
  }

  const problem = make("span", "failure");
  /** @param {"approve" | "deny"} verb */
  const act = async (verb) => {
    for (const button of buttons) button.disabled = true;
    try {
      await decide(approval.id, verb);
      conclude(row, verb === "approve" ? "Approved once. The agent can retry." : "Denied.").focus();
    } catch (error) {
      problem.textContent = error instanceof Error ? error.message : "It failed.";
      for (const button of buttons) button.disabled = false;
    }
  };
  const buttons = /** @type {const} */ (["deny", "approve"]).map((verb) => {
    const label = verb === "approve" ? "Approve" : "Deny";
    const button = Object.assign(make("button", verb, label), { ariaLabel: `${label} ${name}` });
    button.addEventListener("click", () => void act(verb));
    return button;
  });
  actions.append(problem, ...buttons);
  return row;
}

/**
 * @param {HTMLElement} row
 * @param {string} outcome
 */
function conclude(row, outcome) {
  const status = Object.assign(make("span", "", outcome), { tabIndex: -1 });
  row.querySelector(".actions")?.replaceChildren(status);
  return status;
}

// Each budget as a bar, with what is left and when it resets.

import { byId, make, share, show } from "./dom.js";
import { moment, money, timeUntil } from "./format.js";

/**
 * @typedef {object} Budget
 * @property {string} name
 * @property {"cost" | "calls"} unit
 * @property {string} window
 * @property {"enforce" | "observe"} mode
 * @property {string} [per]
 * @property {string} [key]
 * @property {string} limit
 * @property {string} spent
 * @property {string} reserved
 * @property {string} remaining
 * @property {string | null} resets_at
 * @property {string} currency
 * @property {boolean} is_warning
 */

/** @param {Budget[]} budgets */
export function showBudgets(budgets) {
  byId("budgets").hidden = budgets.length === 0;
  show(byId("budget-list"), budgets.map(item));
}

/** @param {Budget} budget */
function item(budget) {
  const unit = budget.unit === "calls" ? "calls" : budget.currency;
  const isUsedUp = Number(budget.remaining) === 0;
  const used = `${money(budget.spent, null)} of ${money(budget.limit, unit)}`;
  const bar = make(
    "div",
    "bar",
    share("spent", Number(budget.spent), Number(budget.limit)),
    share("reserved", Number(budget.reserved), Number(budget.limit)),
  );
  Object.assign(bar, {
    role: "meter",
    ariaLabel: budget.name,
    ariaValueMax: budget.limit,
    ariaValueNow: budget.spent,
    ariaValueText: used,
  });

  const tags = [budget.key ?? (budget.per && `each ${budget.per}`), budget.mode === "observe" && "not enforced"];
  const name = make("span", "name", budget.name);
  name.append(...tags.flatMap((tag) => (tag ? [make("span", "tag", tag)] : [])));
  const held = Number(budget.reserved) > 0 ? `, ${money(budget.reserved, null)} reserved` : "";
  const left = (isUsedUp ? "Used up" : `${money(budget.remaining, null)} left`) + held;
  return make(
    "li",
    isUsedUp && budget.mode === "enforce" ? "full" : budget.is_warning ? "low" : "",
    make("p", "line", name, make("span", "number", used)),
    bar,
    make("p", "line quiet", make("span", "left", left), reset(budget)),
  );
}

/** @param {Budget} budget */
function reset(budget) {
  if (budget.resets_at === null) {
    return make("span", "", budget.window === "process" ? "Each process counts its own" : "Never resets");
  }
  const element = make("time", "", `Resets in ${timeUntil(budget.resets_at)}`);
  return Object.assign(element, { dateTime: budget.resets_at, title: moment(budget.resets_at) });
}

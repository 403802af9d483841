// Amounts, counts and times as people read them.

const whole = new Intl.NumberFormat("en");
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

/**
 * Amounts arrive as exact decimal strings, and are shown with every digit.
 * @param {string} amount
 * @param {string | null} currency
 */
export function money(amount, currency) {
  const grouped = amount.replace(/\d+/, (digits) => whole.format(BigInt(digits)));
  return currency ? `${grouped} ${currency}` : grouped;
}

/** @param {number} number */
export function count(number) {
  return number < 10_000 ? whole.format(number) : compact.format(number);
}

/** @param {number} number */
export function calls(number) {
  return `${count(number)} ${number === 1 ? "call" : "calls"}`;
}

/** @param {number} milliseconds */
export function duration(milliseconds) {
  return milliseconds < 1000 ? `${String(milliseconds)} ms` : `${(milliseconds / 1000).toFixed(1)} s`;
}

/**
 * The time of day, with the date unless it is today.
 * @param {string} instant
 */
export function moment(instant) {
  const date = new Date(instant);
  const time = date.toLocaleTimeString("en", { hourCycle: "h23" });
  return date.toDateString() === new Date().toDateString() ? time : `${day(date)} ${time.slice(0, 5)}`;
}

/** @param {Date} date */
export function day(date) {
  return date.toLocaleDateString("en", { month: "short", day: "numeric" });
}

/** @param {string} instant */
export function timeUntil(instant) {
  const seconds = Math.max(0, Math.ceil((Date.parse(instant) - Date.now()) / 1000));
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  if (hours >= 24) return `${String(Math.floor(hours / 24))} d ${String(hours % 24)} h`;
  if (hours >= 1) return `${String(hours)} h ${String(minutes % 60)} min`;
  return minutes >= 1 ? `${String(minutes)} min` : `${String(seconds)} s`;
}

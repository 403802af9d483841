// Builds elements. Strings only ever become text nodes, never markup.

/** Characters that would hide text, or reorder it on the screen. */
const UNSEEN = /(?![\n\t])[\p{Cc}\p{Cf}\u2028\u2029]/gu;

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
export function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children.map((child) => (typeof child === "string" ? visible(child) : child)));
  return element;
}

/**
 * @template {Element} Kind
 * @param {string} selector
 * @param {new () => Kind} kind
 */
export function find(selector, kind) {
  const element = document.querySelector(selector);
  if (element instanceof kind) return element;
  throw new Error(`The page has no ${selector}`);
}

/** @param {string} id */
export function byId(id) {
  return find(`#${id}`, HTMLElement);
}

/**
 * Leaves the children alone if nothing changed, so that a selection or a tooltip survives a refresh.
 * @param {HTMLElement} parent
 * @param {Node[]} children
 */
export function show(parent, children) {
  const old = parent.childNodes;
  const isSame = old.length === children.length && children.every((child, at) => child.isEqualNode(old.item(at)));
  if (!isSame) parent.replaceChildren(...children);
}

/**
 * An element whose size the style sheet takes from `part` of `whole`.
 * @param {string} className
 * @param {number} part
 * @param {number} whole
 */
export function share(className, part, whole) {
  const element = make("span", className);
  const fraction = whole > 0 ? Math.min(Math.max(part / whole, 0), 1) : 0;
  element.style.setProperty("--share", `${(fraction * 100).toFixed(2)}%`);
  return element;
}

/** @param {string} text */
function visible(text) {
  return text.replace(UNSEEN, (character) => `\\u{${(character.codePointAt(0) ?? 0).toString(16)}}`);
}

// Builds elements. Text only ever enters the page as text nodes, never as markup.

/** @typedef {Node | string} Content */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {...Content} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** @param {string} selector @param {ParentNode} within @returns {HTMLElement[]} */
export function all(selector, within = document) {
  return [.../** @type {NodeListOf<HTMLElement>} */ (within.querySelectorAll(selector))];
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} text */
export const heading = (text) => element("h3", {}, text);
/** @param {string} text */
export const aside = (text) => element("p", { className: "aside" }, text);
/** @param {string[]} items */
export const bullets = (items) => element("ul", {}, ...items.map((it) => element("li", {}, it)));

/** Scrolls sideways where it is too wide, by keyboard too. @param {Content} content */
export const wide = (content) => element("div", { className: "wide", tabIndex: 0 }, content);

/** @param {string[]} columns @param {string[][]} rows */
export function table(columns, rows, className = "") {
  /** @param {"th" | "td"} tag @param {string[]} cells */
  const row = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
  const body = element("tbody", {}, ...rows.map((cells) => row("td", cells)));
  return wide(element("table", { className }, element("thead", {}, row("th", columns)), body));
}

/** @param {string} name @param {BlobPart} content */
export function downloadLink(name, content, label = name) {
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  return element("a", { href, download: name }, label);
}

/** Shell lines, with a button that copies them and any `others`. @param {string} text @param {...Content} others */
export function shellLines(text, ...others) {
  const copy = element("button", { type: "button" }, "Copy");
  copy.onclick = async () => {
    await navigator.clipboard.writeText(text);
    copy.textContent = "Copied";
  };
  // A word is a box, since a line would otherwise break at a flag's dashes.
  const words = text.split(/(\s+)/).map((it) => (it.trim() ? element("span", {}, it) : it));
  return element("div", {}, element("pre", {}, ...words), copy, " ", ...others);
}

const significant = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });

/** @param {number | null} value */
export function figure(value) {
  return value === null ? "–" : (Math.abs(value) < 100 ? significant : whole).format(value);
}

/** @param {number} share */
export function percent(share) {
  return `${(100 * share).toFixed(share < 0.1 ? 1 : 0)}%`;
}

/** @param {number | null} share */
export function gain(share) {
  if (share === null) return "–";
  const points = Math.round(100 * share);
  return `${points < 0 ? "−" : "+"}${whole.format(Math.abs(points))}%`;
}

/** A row's field `name` and its interval. @param {Record<string, any>} row @param {string} name */
export function withInterval(row, name, format = figure) {
  const [value, low, high] = ["", "_low", "_high"].map((end) => row[name + end] ?? null);
  return low === high ? format(value) : `${format(value)} (${format(low)} to ${format(high)})`;
}

// Pieces of an answer that several views show.

import { element, figure, heading, percent, shellLines } from "./dom.js";

/** @import { Content } from "./dom.js" */
/** @import { Study } from "./study.js" */
/** @typedef {Record<string, any>} Json */
/**
 * Asks for its answers, and yields the contents of one container after another.
 * @typedef {(study: Study) => AsyncGenerator<[string, Content[]]>} View
 */

/** @param {string[]} sentences */
export function verdict([first, ...others], shown = 2) {
  if (!first) return "";
  const paragraphs = others.map((sentence) => element("p", {}, sentence));
  const lead = [element("p", {}, first), ...paragraphs.splice(0, shown - 1)];
  const more = element("details", {}, element("summary", {}, "More on this answer"), ...paragraphs);
  return element("div", { className: "verdict" }, ...lead, paragraphs.length > 0 ? more : "");
}

/** @param {Json} answer @returns {Content[]} */
export function measureNext({ measure_next }) {
  /** @param {Json} it */
  const advice = ({ fabric, what, needs_both, narrows_by, interval, command }) => [
    element(
      "p",
      {},
      `On ${fabric}, ${what} should narrow the interval${interval ? ` (${interval})` : ""} by ${percent(narrows_by)}`,
      needs_both ? ", if the other system is measured too:" : ":",
    ),
    shellLines(command),
  ];
  return measure_next.length > 0
    ? [heading("What to measure next"), ...measure_next.flatMap(advice)]
    : [];
}

/** @param {Json} row */
export function loadOf(row) {
  if (row.rate_per_s) return `${figure(row.rate_per_s)} requests/s`;
  return row.concurrency
    ? `${row.concurrency} ${row.concurrency === 1 ? "client" : "clients"}`
    : "requests as logged";
}

/** @param {Json[]} results @returns {Map<string, Json[]>} */
export function byFabric(results) {
  const fabrics = new Set(results.map((row) => row.fabric));
  return new Map([...fabrics].map((id) => [id, results.filter((row) => row.fabric === id)]));
}

/** @param {Json} row @param {string} name @param {string} label */
export function rangeOf(row, name, label = row.fabric) {
  return { label, low: row[`${name}_low`], high: row[`${name}_high`] };
}

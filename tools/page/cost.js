import { loadOf, measureNext, rangeOf, verdict } from "./answers.js";
import { rangeChart } from "./charts.js";
import {
  aside,
  bullets,
  downloadLink,
  element,
  figure,
  heading,
  shellLines,
  table,
  withInterval,
} from "./dom.js";

/** @import { Json, View } from "./answers.js" */

/** @param {Json} row */
function layoutOf(row) {
  return [
    `TP${row.tp}`,
    row.pp > 1 && `PP${row.pp}`,
    row.ep > 1 && `EP${row.ep}`,
    row.replicas > 1 && `× ${row.replicas}`,
  ]
    .filter(Boolean)
    .join(" ");
}

/** @param {Json[]} results @param {string} currency */
function ranking(results, currency) {
  const name = "cost_per_million_tokens";
  const unit = `${currency} per million tokens`;
  const rows = results.map((row) => [
    row.fabric,
    withInterval(row, name),
    figure(row.price),
    withInterval(row, "break_even_price"),
    figure(row.output_tok_s),
    `${layoutOf(row)}, ${loadOf(row)}`,
  ]);
  return [
    table(["Cheapest first", unit, "Price", "Break-even price", "Tokens/s", "Best layout"], rows),
    aside(
      "At its break-even price a system ties with the winner, and the winner with the runner-up.",
    ),
    rangeChart(
      new Map([["", results.map((row) => rangeOf(row, name))]]),
      unit,
      "Each bar is an 80% interval. Errors that the systems share cancel in the recommendation.",
    ),
  ];
}

/** @param {Json} winner @param {Record<string, string>} files */
function order(winner, files) {
  /** @type {Json[]} */
  const parts = winner.parts;
  const links = Object.entries(files).map(([path, content]) => {
    const name = path.slice(path.indexOf("/") + 1);
    return downloadLink(name, content, `Download ${name}`);
  });
  return [
    heading(`Order and start ${winner.fabric}`),
    table(
      ["Part", "Count"],
      parts.map(({ name, count }) => [name, figure(count)]),
      "prose",
    ),
    winner.launch ? shellLines(winner.launch) : "",
    element("p", {}, ...links),
  ];
}

/** @type {View} */
export async function* cost(study) {
  const flags = { ...(await study.plan()), report: "decision.html", save: "order" };
  const answer = await study.recipe.ask("plan", flags);
  /** @type {{results: Json[], rejected: Json[]}} */
  const { results, rejected } = answer;
  const [winner] = results;
  yield [
    "cost-answer",
    [
      verdict(answer.answer, 3),
      bullets(rejected.map((it) => `${it.fabric} is ruled out: ${it.reason}`)),
      ...(winner
        ? [...ranking(results, answer.currency), ...order(winner, answer.output_files)]
        : []),
      ...measureNext(answer),
    ],
  ];
}

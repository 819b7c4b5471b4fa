import { byFabric, loadOf, verdict } from "./answers.js";
import { throughputChart } from "./charts.js";
import { aside, element, figure, gain, heading, table, withInterval } from "./dom.js";

/** @import { Json, View } from "./answers.js" */

/** @param {Json[]} results @param {string} latency */
function speedFigures(results, latency) {
  const curves = new Map(
    [...byFabric(results)].map(([fabric, rows]) => [
      fabric,
      rows
        .filter((row) => row.fits)
        .map((row) => ({
          x: row[latency],
          y: row.output_tok_s,
          low: row.output_tok_s_low,
          high: row.output_tok_s_high,
          note: `${loadOf(row)}: ${withInterval(row, "output_tok_s")} tokens/s`,
        })),
    ]),
  );
  const rows = results.map((row) => [
    row.fabric,
    loadOf(row),
    withInterval(row, "output_tok_s"),
    row.fabric === results[0].fabric ? "" : withInterval(row, "gain", gain),
    figure(row.ttft_ms),
    figure(row.tpot_ms),
    row.bottleneck ?? "does not fit",
  ]);
  return [
    throughputChart(
      curves,
      latency === "ttft_ms" ? "Time to first token (ms)" : "Time per output token (ms)",
    ),
    table(
      [
        "Fabric",
        "Load",
        "Tokens/s (80% interval)",
        "Gain",
        "First token, ms",
        "Per token, ms",
        "Bottleneck",
      ],
      rows,
    ),
  ];
}

/** @param {Json} scenario */
function claims(scenario) {
  /** @param {Json} it */
  const claimRow = (it) => [
    it.name,
    withInterval(it, "simulated", gain),
    it.holds === null ? "cannot be told" : it.holds ? "holds" : "fails",
  ];
  return [
    heading("Over all of the vendor's models and workloads, at illustrative prices"),
    verdict(scenario.decision),
    table(
      ["The vendor's claim", "Simulated (80% interval)", "Verdict"],
      scenario.claims.map(claimRow),
      "prose",
    ),
    table(
      ["What if", "Mean gain (80% interval)"],
      scenario.what_ifs.map((/** @type {Json} */ it) => [it.name, withInterval(it, "gain", gain)]),
      "prose",
    ),
    ...scenario.assumptions.map(aside),
  ];
}

/** @type {View} */
export async function* speed(study) {
  const { state, recipe } = study;
  const answer = await recipe.ask("compare", {
    ...(await study.subjects()),
    ...(await study.serving()),
  });
  const [{ model, workload }] = answer.results;
  const title = state.isOpening()
    ? "Astera Labs: one 320-lane switch against two 144-lane switches"
    : study.names.join(" against ");
  yield [
    "speed-answer",
    [
      element("h2", {}, title),
      aside(`${model}, ${workload} input/output tokens`),
      verdict(answer.decision),
    ],
  ];
  yield ["speed-figures", speedFigures(answer.results, state.get("latency"))];
  yield ["speed-claims", []];
  if (state.isOpening())
    yield ["speed-claims", claims(await recipe.ask("compare", { scenario: "astera" }))];
}

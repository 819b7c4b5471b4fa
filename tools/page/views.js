// Each view asks for its answers, and yields the contents of one container after another.

import { rangeChart, throughputChart } from "./charts.js";
import {
  aside,
  bullets,
  downloadLink,
  element,
  figure,
  gain,
  heading,
  shellLines,
  table,
  wide,
  withInterval,
} from "./dom.js";

/** @import { Content } from "./dom.js" */
/** @import { Study } from "./study.js" */
/** @typedef {Record<string, any>} Json */
/** @typedef {(study: Study) => AsyncGenerator<[string, Content[]]>} View */

/** @param {string[]} sentences */
function verdict([first, ...others], shown = 2) {
  const paragraphs = others.map((sentence) => element("p", {}, sentence));
  const box = element(
    "div",
    { className: "verdict" },
    element("p", {}, first ?? ""),
    ...paragraphs.splice(0, shown - 1),
  );
  if (paragraphs.length > 0)
    box.append(
      element("details", {}, element("summary", {}, "More on this answer"), ...paragraphs),
    );
  return box;
}

/** @param {Json} answer @returns {Content[]} */
function measureNext(answer) {
  /** @type {Json[]} */
  const measurements = answer.measure_next ?? [];
  return measurements.flatMap((it, index) => [
    ...(index === 0 ? [heading("What to measure next")] : []),
    element(
      "p",
      {},
      `On ${it.fabric}, this should narrow the deciding interval by ${figure(Math.round(100 * it.narrows_by))}%:`,
    ),
    shellLines(it.command),
  ]);
}

/** @param {Json} row */
function loadOf(row) {
  if (row.rate_per_s) return `${figure(row.rate_per_s)} requests/s`;
  return row.concurrency
    ? `${row.concurrency} ${row.concurrency === 1 ? "client" : "clients"}`
    : "as logged";
}

/** @param {Json[]} results @returns {Map<string, Json[]>} */
function byFabric(results) {
  const fabrics = new Set(results.map((row) => row.fabric));
  return new Map([...fabrics].map((id) => [id, results.filter((row) => row.fabric === id)]));
}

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
  const refusals = new Set(
    results.filter((row) => !row.fits).map((row) => `${row.fabric}: ${row.reason}`),
  );
  return [
    throughputChart(
      curves,
      latency === "ttft_ms" ? "Time to first token (ms)" : "Time per output token (ms)",
    ),
    bullets([...refusals]),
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
    heading("The whole Astera comparison: every model and workload"),
    verdict(scenario.decision ?? []),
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
async function* speed(study) {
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
      verdict(answer.decision ?? []),
    ],
  ];
  yield [
    "speed-figures",
    [...speedFigures(answer.results, state.get("latency")), ...measureNext(answer)],
  ];
  yield ["speed-claims", []];
  if (state.isOpening())
    yield ["speed-claims", claims(await recipe.ask("compare", { scenario: "astera" }))];
}

/** @type {View} */
async function* wiring(study) {
  for (const slot of study.state.slots()) {
    const fabric = await study.fabric(slot);
    const flags = { fabric, op: "all_reduce", sizes: "64M", format: "svg" };
    const svg = await study.recipe.ask("collective", flags, {
      field: `fabric${slot}`,
      into: `${study.names[slot]}.svg`,
    });
    const texts = [
      ...new DOMParser().parseFromString(svg, "image/svg+xml").querySelectorAll("text"),
    ];
    const alt = `The wiring of ${study.names[slot]}. ${texts.at(-1)?.textContent}`;
    // As an image, a drawing can run nothing.
    const image = element("img", { src: `data:image/svg+xml,${encodeURIComponent(svg)}`, alt });
    yield [`drawing${slot}`, [element("figure", {}, wide(image))]];
  }
}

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

/** @param {Json} row @param {string} name @param {string} label */
function rangeOf(row, name, label = row.fabric) {
  return { label, low: row[`${name}_low`], high: row[`${name}_high`] };
}

/** @type {View} */
async function* cost(study) {
  const answer = await study.recipe.ask("plan", {
    ...(await study.plan()),
    report: "decision.html",
  });
  /** @type {{results: Json[], rejected: Json[]}} */
  const { results, rejected } = answer;
  const name = "cost_per_million_tokens";
  const unit = `${answer.currency} per million tokens`;
  const rows = results.map((row) => [
    row.fabric,
    withInterval(row, name),
    figure(row.price),
    withInterval(row, "break_even_price"),
    figure(row.output_tok_s),
    `${layoutOf(row)}, ${loadOf(row)}`,
  ]);
  const ranking =
    results.length === 0
      ? []
      : [
          table(
            ["Cheapest first", unit, "Price", "Break-even price", "Tokens/s", "Best layout"],
            rows,
          ),
          aside(
            "At its break-even price a system ties with the winner, and the winner with the runner-up.",
          ),
          rangeChart(
            new Map([["", results.map((row) => rangeOf(row, name))]]),
            unit,
            "Each bar is an 80% interval. Errors that the systems share cancel in the recommendation.",
          ),
        ];
  yield [
    "cost-answer",
    [
      verdict(answer.answer ?? [], 3),
      bullets(rejected.map((it) => `${it.fabric} is ruled out: ${it.reason}`)),
      ...ranking,
      downloadLink(
        "decision.html",
        answer.output_files["decision.html"],
        "Download the report of this decision",
      ),
      ...(results[0]?.launch
        ? [heading(`Start ${results[0].fabric} in its best layout`), shellLines(results[0].launch)]
        : []),
      ...measureNext(answer),
    ],
  ];
}

/** Each fabric's last load that fits. @param {Json} comparison */
function heaviestLoads(comparison) {
  return [...byFabric(comparison.results).values()].map(
    (rows) => rows.findLast((row) => row.fits) ?? rows[0],
  );
}

/** @type {View} */
async function* calibrate(study) {
  const { recipe, names } = study;
  const fabric = await study.fabrics();
  const serving = await study.serving();
  const calibration = await study.calibrate(fabric);
  const answers = new Map([["Before", await recipe.ask("compare", { fabric, ...serving })]]);
  if (calibration)
    answers.set("After", await recipe.ask("compare", { ...calibration.flags, ...serving }));
  const loads = [...answers].map(([when, answer]) => ({ when, rows: heaviestLoads(answer) }));
  const series = new Map(
    loads.map(({ when, rows }) => [
      when,
      rows.map((row, slot) => rangeOf(row, "output_tok_s", names[slot])),
    ]),
  );
  const rows = names.flatMap((name, slot) =>
    loads.map(({ when, rows: { [slot]: row } }) => [
      name,
      when,
      withInterval(row, "output_tok_s"),
      row.fits
        ? `${figure(Math.round((100 * (row.output_tok_s_high - row.output_tok_s_low)) / row.output_tok_s))}%`
        : "does not fit",
      slot === 0 ? "" : withInterval(row, "gain", gain),
    ]),
  );
  const fit = calibration?.fit;
  yield [
    "calibrate-answer",
    [
      fit
        ? verdict([
            `The median error against the logs goes from ${figure(100 * fit.error_before)}% to ${figure(100 * fit.error_after)}%.`,
            "Speed, Cost and Download now use the calibrated parts, in every fabric that has them.",
          ])
        : aside("These are the intervals without a measurement."),
      rangeChart(
        series,
        "Output tokens/s",
        `Each bar is an 80% interval, for ${loadOf(loads[0].rows[0])}.`,
      ),
      table(["Fabric", "Calibration", "Tokens/s (80% interval)", "Width", "Gain"], rows),
      ...measureNext(answers.get("After") ?? answers.get("Before")),
    ],
  ];
}

/** @type {View} */
async function* download(study) {
  const { recipe } = study;
  const subjects = await study.subjects(true);
  const serving = await study.serving();
  const answer = await recipe.ask("compare", { ...subjects, ...serving, report: "report.html" });
  const loads = heaviestLoads(answer);
  const parts = [
    element(
      "p",
      {},
      downloadLink("report.html", answer.output_files["report.html"], "Download the report"),
      "One page that needs no network, laid out for printing.",
    ),
  ];
  for (const [slot, fabric] of subjects.fabric.entries()) {
    const file = downloadLink(fabric, String(recipe.files.get(fabric)), `Download ${fabric}`);
    parts.push(heading(study.names[slot]), element("p", {}, file));
    if (!loads[slot].fits) {
      parts.push(aside(loads[slot].reason));
      continue;
    }
    const { launch } = await recipe.ask("predict", { ...subjects, fabric, ...serving });
    parts.push(
      shellLines(
        launch,
        downloadLink(
          `launch-${study.names[slot]}.sh`,
          `${launch}\n`,
          "Download the launch command",
        ),
      ),
    );
  }
  yield ["download-answer", parts];
}

/** @type {Map<string, View>} */
export const views = new Map(Object.entries({ speed, wiring, cost, calibrate, download }));

/** What stands under every view: its warnings and its commands. @param {Study} study */
export function notes({ recipe }) {
  const inputs = [...recipe.inputs].map(([name, content]) => downloadLink(name, content));
  const commands = shellLines(
    [...recipe.commands].join("\n"),
    ...(inputs.length > 0 ? ["It reads: ", ...inputs] : []),
  );
  commands.id = "commands";
  return [
    ...(recipe.warnings.size > 0 ? [heading("Keep in mind"), bullets([...recipe.warnings])] : []),
    heading("The same from a terminal"),
    commands,
  ];
}

import { byFabric, loadOf, measureNext, rangeOf, verdict } from "./answers.js";
import { rangeChart } from "./charts.js";
import { cost } from "./cost.js";
import {
  aside,
  bullets,
  downloadLink,
  element,
  gain,
  heading,
  percent,
  shellLines,
  table,
  wide,
  withInterval,
} from "./dom.js";
import { speed } from "./speed.js";

/** @import { Json, View } from "./answers.js" */
/** @import { Study } from "./study.js" */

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

/** Each fabric's last load that fits. @param {Json} comparison */
function heaviestLoads(comparison) {
  return [...byFabric(comparison.results).values()].map(
    (rows) => rows.findLast((row) => row.fits) ?? rows[0],
  );
}

/** @param {Json} fit The answer of `calibrate`. @returns {string[]} */
function outcomeOf({ parameters, error_before, error_after, warnings }) {
  if (parameters.length === 0) return ["Nothing was fitted to these logs.", ...warnings];
  return [
    `The median error against the logs goes from ${percent(error_before)} to ${percent(error_after)}.`,
    "Speed, Cost and Download now use the calibrated parts, in every fabric that has them.",
    ...warnings,
  ];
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
  /** @param {string} name */
  const series = (name, firstSlot = 0) =>
    new Map(
      loads.map(({ when, rows }) => [
        when,
        rows.map((row, slot) => rangeOf(row, name, names[slot])).slice(firstSlot),
      ]),
    );
  const caption = `Each bar is an 80% interval, for ${loadOf(loads[0].rows[0])}.`;
  const rows = names.flatMap((name, slot) =>
    loads.map(({ when, rows: { [slot]: row } }) => [
      name,
      when,
      withInterval(row, "output_tok_s"),
      row.fits
        ? percent((row.output_tok_s_high - row.output_tok_s_low) / row.output_tok_s)
        : "does not fit",
      slot === 0 ? "" : withInterval(row, "gain", gain),
    ]),
  );
  const fit = calibration?.fit;
  yield [
    "calibrate-answer",
    [
      fit
        ? verdict(outcomeOf(fit), Infinity)
        : aside("These are the intervals without a measurement."),
      rangeChart(series("output_tok_s"), "Output tokens/s", caption),
      rangeChart(
        series("gain", 1),
        `Gain over ${names[0]}`,
        "Errors that the fabrics share cancel in the gain.",
        gain,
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

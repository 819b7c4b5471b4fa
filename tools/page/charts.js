import { aside, element, figure } from "./dom.js";

/** @typedef {{x: number, y: number, low: number, high: number, note: string}} Point */
/** @typedef {{label: string, low: number | null, high: number | null}} Range */

/** Missing from a build that did not find it. @type {typeof import("chart.js").Chart | undefined} */
const Chart = Reflect.get(globalThis, "Chart");

// Told apart without colour too, by their points.
const colours = ["#d55e00", "#0072b2", "#009e73"];
/** @type {import("chart.js").PointStyle[]} */
const shapes = ["circle", "rectRot", "triangle"];

/** @param {string} description @param {import("chart.js").ChartConfiguration<any, any>} configuration */
function chart(description, configuration, heightRem = 22) {
  if (!Chart) return aside("This program was built without Chart.js, so it draws no charts.");
  const canvas = element("canvas", { role: "img", ariaLabel: description });
  const frame = element("div", { className: "chart" }, canvas);
  frame.style.height = `${heightRem}rem`;
  Object.assign(configuration.options ?? {}, { animation: false, maintainAspectRatio: false });
  new Chart(canvas, configuration);
  return element("figure", {}, frame, element("figcaption", {}, description));
}

/** Before the canvases leave the page. @param {Element} container */
export function releaseCharts(container) {
  for (const canvas of container.querySelectorAll("canvas")) Chart?.getChart(canvas)?.destroy();
}

/** @param {string} text */
const titled = (text) => ({ title: { display: true, text } });

/** An axis that names 1, 2 and 5 in each decade. @param {number} min @param {number} max */
function logarithmic(min, max) {
  /** @param {number | string} value */
  const callback = (value) => (/^[0.]*[125]0*$/.test(`${value}`) ? figure(Number(value)) : null);
  const ticks = { maxRotation: 0, callback };
  return { type: /** @type {const} */ ("logarithmic"), min, max, ticks };
}

/** @param {Map<string, Point[]>} curves By fabric. @param {string} latency The x axis's title. */
export function throughputChart(curves, latency) {
  const datasets = [...curves].flatMap(([label, points], index) => {
    const colour = colours[index];
    const line = {
      label,
      data: points,
      showLine: true,
      borderWidth: 2,
      borderColor: colour,
      backgroundColor: colour,
      pointStyle: shapes[index],
      pointRadius: 4,
    };
    // Each bar is a line from its low end to its high end, and a gap before the next.
    const ends = points.flatMap(({ x, low, high }) => [
      { x, y: low },
      { x, y: high },
      { x, y: NaN },
    ]);
    const bars = {
      label: "",
      data: ends,
      showLine: true,
      borderWidth: 1,
      borderColor: colour,
      pointStyle: "line",
      pointRadius: 4,
    };
    return [line, bars];
  });
  const latencies = [...curves.values()].flat().flatMap(({ x }) => (x > 0 ? [x] : []));
  const [least, most] = [Math.min(...latencies) / 1.15, Math.max(...latencies) * 1.15];
  /** @type {import("chart.js").ChartOptions<"scatter">} */
  const options = {
    scales: {
      x: {
        ...titled(latency),
        ...(most > 10 * least ? logarithmic(least, most) : { type: "linear", grace: "5%" }),
      },
      y: { beginAtZero: true, ...titled("Output tokens/s") },
    },
    plugins: {
      legend: { labels: { usePointStyle: true, filter: ({ text }) => text !== "" } },
      tooltip: {
        filter: ({ dataset }) => dataset.label !== "",
        callbacks: {
          label: ({ dataset, raw }) => `${dataset.label}, ${/** @type {Point} */ (raw).note}`,
        },
      },
    },
  };
  return chart("Each point is one load, with its 80% interval. Up and to the left is better.", {
    type: "scatter",
    data: { datasets },
    options,
  });
}

/**
 * @param {Map<string, Range[]>} series Each has the same labels.
 * @param {string} axis
 * @param {string} description
 */
export function rangeChart(series, axis, description, format = figure) {
  const datasets = [...series].map(([label, ranges], index) => ({
    label,
    data: ranges.map(({ low, high }) => (low === null ? null : [low, high])),
    backgroundColor: index + 1 < series.size ? "#aab4be" : colours[1],
    maxBarThickness: 22,
    minBarLength: 2,
  }));
  const labels = [...series.values()][0].map(({ label }) => label);
  /** @type {import("chart.js").ChartOptions<"bar">} */
  const options = {
    indexAxis: "y",
    scales: {
      x: {
        beginAtZero: true,
        ...titled(axis),
        ticks: { maxRotation: 0, callback: (it) => format(Number(it)) },
      },
    },
    plugins: { legend: { display: series.size > 1 }, tooltip: { enabled: false } },
  };
  const heightRem = 4.5 + (labels.length + 0.5) * series.size * 1.6;
  return chart(description, { type: "bar", data: { labels, datasets }, options }, heightRem);
}

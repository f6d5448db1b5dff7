// Plots, drawn by uPlot in the page's colours. Each keeps its zoom while its data are refreshed.

import { html } from "./dom.js";
import { minute, second } from "./format.js";

const live = new Map();

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

const SERIES = 6;
const DASHES = [[], [7, 4], [2, 3]];

/** Series differ in their dashes as well as their colour. `pattern` chooses the dashes. */
export const line = (index, pattern = index) => ({ tint: `series-${index % SERIES}`, pattern: pattern % DASHES.length });

/**
 * `x` is in milliseconds, and each series has a `label`, a `line` and `values`. A change of `key`
 * starts the plot afresh, on its `window` if it has one. `summary` stands for it where it cannot be seen.
 */
export function plot({ key, summary, ...spec }) {
  const swatch = ({ tint, pattern }) =>
    html("span", { class: `swatch pattern-${pattern} ${spec.bars ? "block" : ""}`, style: { color: `var(--${tint})` } });
  return html("figure", { "data-key": key },
    html("div", { class: "plot", role: "img", "aria-label": summary, draw: (node) => draw(node, spec) }),
    html("figcaption", {}, spec.series.map((it) => html("span", {}, swatch(it.line), it.label))));
}

export function drawPlots(root) {
  for (const [node, { chart }] of live) {
    if (node.isConnected) continue;
    chart.destroy();
    live.delete(node);
  }
  root.querySelectorAll(".plot").forEach((node) => node.draw(node));
}

function draw(node, spec) {
  const data = [spec.x, ...spec.series.map((it) => it.values)];
  const size = { width: node.clientWidth, height: spec.height ?? 220 };
  const [look, content] = [[size, colour("text"), spec.series.map((it) => it.label)], data].map((it) => JSON.stringify(it));
  const old = live.get(node);
  if (old?.look === look) {
    if (old.content === content) return;
    const { chart, isZoomed } = old;
    const { min, max } = chart.scales.x;
    chart.setData(data, !isZoomed);
    if (isZoomed) chart.setScale("x", { min, max });
    old.content = content;
    return;
  }
  const zoom = !old ? spec.window : old.isZoomed && [old.chart.scales.x.min, old.chart.scales.x.max];
  old?.chart.destroy();
  const state = { look, content, isZoomed: Boolean(zoom) };
  state.chart = new uPlot(options(spec, size, state), data, node);
  if (zoom) state.chart.setScale("x", { min: zoom[0], max: zoom[1] });
  live.set(node, state);
}

const TICKS = [0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 10_800, 21_600, 43_200, 86_400, 604_800, 2_592_000]
  .map((seconds) => seconds * 1000);

function options(spec, size, state) {
  const axis = { stroke: colour("muted"), font: "12px system-ui, sans-serif", ticks: { show: false }, grid: { stroke: colour("line"), width: 1 } };
  const step = spec.x[1] - spec.x[0];
  const series = ({ label, line: { tint, pattern } }, index) => spec.bars
    ? { label, fill: pattern ? "transparent" : colour(tint), stroke: colour(tint), width: 1.5, points: { show: false }, paths: bars(index, spec.series.length, step) }
    : { label, stroke: colour(tint), width: 1.8, dash: DASHES[pattern].map((it) => it * devicePixelRatio),
      points: { show: spec.points ?? null, size: 5, fill: pattern ? colour("card") : colour(tint) } };
  return {
    ...size,
    legend: { show: false },
    cursor: { show: !spec.bars, y: false, points: { show: false },
      bind: { dblclick: (_chart, _target, reset) => (event) => { state.isZoomed = false; reset(event); } } },
    scales: {
      x: { time: false, range: spec.bars ? (_, min, max) => [min - step / 2, max + step / 2] : null },
      y: { range: spec.fromZero ? (_, _min, max) => [0, Math.max(4, max * 1.1)] : (_, min, max) => [(min ?? -70) - 3, (max ?? -50) + 3] },
    },
    axes: [
      { ...axis, size: 30, space: 76, incrs: TICKS.filter((it) => it >= 1000), grid: { show: false },
        splits: spec.bars ? (_chart, _axis, _min, _max, increment) => spec.x.filter((_, at) => at % Math.ceil(increment / step) === 0) : undefined,
        values: (_chart, times, _axis, _space, increment) => times.map(increment < 60_000 ? second : minute) },
      { ...axis, size: spec.unit ? 64 : 44, space: 36, incrs: [1, 2, 5, 10, 20, 50, 100, 200, 500, 1e3, 2e3, 5e3, 1e4, 2e4, 5e4, 1e5, 1e6],
        values: (_, values) => values.map((it) => `${it}${spec.unit ?? ""}`) },
    ],
    series: [{}, ...spec.series.map(series)],
    hooks: { setSelect: [() => { state.isZoomed = true; }], draw: [(chart) => drawMarks(chart, spec.marks ?? [])] },
  };
}

/** One series' bars, beside those of the others. */
function bars(index, count, step) {
  const width = (0.8 * step) / count;
  const x0 = { unit: 1, values: (chart) => chart.data[0].map((x) => x - 0.4 * step + index * width) };
  return uPlot.paths.bars({ disp: { x0, size: { unit: 1, values: () => [width * 0.9] } } });
}

/** An upright line with a caption for each moment of note. */
function drawMarks(chart, marks) {
  const { ctx, bbox } = chart;
  ctx.save();
  Object.assign(ctx, { strokeStyle: colour("text"), fillStyle: colour("text"), lineWidth: devicePixelRatio,
    font: `${12 * devicePixelRatio}px system-ui, sans-serif`, textAlign: "center", textBaseline: "bottom" });
  for (const { at, text } of marks) {
    const x = chart.valToPos(at, "x", true);
    if (x < bbox.left || x > bbox.left + bbox.width) continue;
    ctx.setLineDash([]);
    ctx.strokeRect(x, bbox.top, 0, bbox.height);
    ctx.fillText(text, x, bbox.top - 2);
  }
  ctx.restore();
}

// Draws the answer of GET /tag: where a tag is, how it was heard, and what was made of that.

import { clock, eventLine, html, show, svg, tagLink, timeOfDay } from "./dom.js";

const PLOT = { width: 760, height: 200, left: 58, right: 28, top: 16, bottom: 24 };
const COLOURS = 8;
const MOST_LINES = 8;

const events = (tag) => tag.records.filter((record) => record.type === "event");

export function showTag(tag) {
  const section = (title, lines) => lines.length > 0 &&
    [html("h3", {}, title), html("ul", { class: "timeline" }, lines.slice(-MOST_LINES))];
  show("tag",
    html("p", {}, html("b", {}, tag.uri), " ", html("code", { class: "muted" }, tag.epc)),
    html("p", {},
      tag.place ? ["In ", html("b", {}, tag.place)] : "In no place",
      tag.container && [", packed on ", tagLink(tag.container)],
      tag.contents.length > 0 && `, holding ${tag.contents.length} tags`,
      tag.last_read && `. Last read at ${timeOfDay(tag.last_read)}`, "."),
    plot(tag),
    section("Reasons", tag.reasons.map(({ time, reason }) => html("li", {}, clock(time), reason))),
    section("Events", events(tag).map(eventLine)));
}

/** Signal strength over time, in a colour for each antenna. */
function plot(tag) {
  const reads = tag.reads
    .filter((read) => read.rssi != null)
    .map((read) => ({ ...read, at: Date.parse(read.time), by: `${read.reader}:${read.antenna}` }))
    .sort((a, b) => a.at - b.at);
  if (reads.length === 0) return null;

  const [start, end] = [reads[0].at, Math.max(reads.at(-1).at, reads[0].at + 4000)];
  const strengths = reads.map((read) => read.rssi);
  const low = Math.floor(Math.min(...strengths) / 10 - 0.05) * 10;
  const high = Math.ceil(Math.max(...strengths) / 10 + 0.05) * 10;
  const [left, right] = [PLOT.left, PLOT.width - PLOT.right];
  const [top, bottom] = [PLOT.top, PLOT.height - PLOT.bottom];
  const x = (at) => (left + ((at - start) / (end - start)) * (right - left)).toFixed(1);
  const y = (rssi) => (bottom - ((rssi - low) / (high - low)) * (bottom - top)).toFixed(1);

  const level = (rssi) => [
    svg("line", { x1: left, x2: right, y1: y(rssi), y2: y(rssi) }),
    svg("text", { x: left - 6, y: y(rssi), dy: 4, "text-anchor": "end" }, `${rssi} dBm`)];
  const tick = (at) => svg("text", { x: x(at), y: bottom + 18, "text-anchor": "middle" }, timeOfDay(at));
  const passage = (event) => {
    const at = Date.parse(event.since);
    return event.event === "passed" && at >= start && at <= end && [
      svg("line", { class: "mark", x1: x(at), x2: x(at), y1: top, y2: bottom }),
      svg("text", { x: x(at), y: top - 5, "text-anchor": "middle" }, `${event.portal} ${event.direction ?? ""}`)];
  };
  const antennas = [...new Set(reads.map((read) => read.by))].sort();
  const colour = (index) => ({ class: `series-${index % COLOURS}` });
  const series = (antenna, index) => {
    const own = reads.filter((read) => read.by === antenna);
    return svg("g", colour(index),
      unbrokenRuns(own, (end - start) / 8).map((run) =>
        svg("polyline", { points: run.map((read) => `${x(read.at)},${y(read.rssi)}`).join(" ") })),
      own.map((read) => svg("circle", { cx: x(read.at), cy: y(read.rssi), r: 2.2 })));
  };
  const label = (antenna) => {
    const serves = tag.antennas.find((entry) => `${entry.reader}:${entry.antenna}` === antenna)?.serves ?? [];
    return `● ${antenna} ${serves.join(", ")}`;
  };
  return [
    html("h3", {}, "Signal strength"),
    svg("svg", { class: "plot", viewBox: `0 0 ${PLOT.width} ${PLOT.height}`, role: "img",
      "aria-label": "Signal strength by antenna over time" },
      steps(low, high, (high - low) / 10).map(level), steps(start, end, 4).map(tick),
      events(tag).map(passage), antennas.map(series)),
    html("p", { class: "legend" },
      antennas.map((antenna, index) => [html("span", colour(index), label(antenna)), " "])),
  ];
}

const steps = (from, to, count) =>
  Array.from({ length: count + 1 }, (_, step) => from + ((to - from) * step) / count);

/** A line across a long gap would claim reads that were never made. */
function unbrokenRuns(reads, longestGap) {
  const runs = [];
  reads.forEach((read, index) => {
    if (index === 0 || read.at - reads[index - 1].at > longestGap) runs.push([]);
    runs.at(-1).push(read);
  });
  return runs;
}

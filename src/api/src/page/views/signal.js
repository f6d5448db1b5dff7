// A tag's signal strength by antenna. The plot opens on a passage.

import { withQuery } from "../api.js";
import { html } from "../dom.js";
import { byName, moment } from "../format.js";
import { quiet } from "../parts.js";
import { line, plot } from "../plot.js";

/** Of a passage, and as much again on its other side. */
const HALF_WINDOW_MS = 4500;
/** A line across a longer gap would claim reads that were never made. */
const LONGEST_GAP_MS = 12_000;
const MOST_CHOICES = 5;

/** `around` is the time of the passage or refusal to open on, or `all`. By default it is the last. */
export function signal(tag, name, around) {
  const reads = tag.reads.filter((read) => read.rssi != null).map((read) => ({ ...read, at: Date.parse(read.time) }));
  if (reads.length === 0) return quiet("No read with a signal strength is kept.");
  const passages = tag.records.filter((it) => it.event === "passed" && it.type === "event")
    .map((it) => ({ time: it.since, text: `${it.portal} ${it.direction ?? ""}`.trim() }));
  const refusals = tag.reasons.filter((it) => it.reason.startsWith("did not pass")).map((it) => ({ time: it.time, text: "no passage" }));
  const isNear = (at) => (read) => Math.abs(read.at - at) <= HALF_WINDOW_MS;
  const moments = (passages.length > 0 ? passages : refusals).map((it) => ({ ...it, at: Date.parse(it.time) }))
    .filter((it) => reads.some(isNear(it.at))).slice(-MOST_CHOICES);
  const chosen = around === "all" ? null : moments.find((it) => it.time === around) ?? moments.at(-1);

  const heard = chosen ? reads.filter(isNear(chosen.at)) : reads;
  const antennas = byName(tag.antennas, (it) => `${it.reader}:${it.antenna}`)
    .map((it) => ({ ...it, reads: heard.filter((read) => read.reader === it.reader && read.antenna === it.antenna) }))
    .filter((it) => it.reads.length > 0);
  const [x, ...columns] = uPlot.join(antennas.map((it) => withGaps(it.reads)));
  const peak = (it) => Math.round(Math.max(...it.reads.map((read) => read.rssi)));
  const choice = (text, time, isChosen) =>
    html("a", { href: `#/${withQuery(`tag/${encodeURIComponent(name)}`, { around: time })}`, "aria-current": isChosen && "true" }, text);
  return [
    moments.length > 0 && html("p", { class: "choices" },
      moments.map((it) => choice(`${it.text}, ${moment(it.time)}`, it.time, it === chosen)), choice("All reads", "all", !chosen)),
    plot({
      key: chosen?.time ?? "all", x, unit: " dBm", points: true, marks: moments,
      window: chosen && [chosen.at - HALF_WINDOW_MS, chosen.at + HALF_WINDOW_MS],
      summary: `Signal strength by antenna${chosen ? ` around ${moment(chosen.time)}` : ""}`,
      series: antennas.map((it, at) => ({
        label: `${it.reader}:${it.antenna} ${it.serves.join(", ")}, peak ${peak(it)}`,
        line: line(at, it.serves.some((role) => role.endsWith(" outer")) ? 1 : it.serves.some((role) => role.endsWith(" inner")) ? 0 : 2),
        values: columns[at],
      })),
    }),
    quiet("Drag to zoom, and double-click to go back."),
  ];
}

/** The times and the strengths, with a `null` in each long gap. */
function withGaps(reads) {
  const points = [...new Map(reads.map((read) => [read.at, read.rssi]))].sort(([one], [other]) => one - other)
    .flatMap((point, at, all) => (at > 0 && point[0] - all[at - 1][0] > LONGEST_GAP_MS ? [[point[0] - 1, null], point] : [point]));
  return [0, 1].map((column) => points.map((point) => point[column]));
}

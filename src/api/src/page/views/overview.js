// The first screen: what needs attention, the doors, and the day so far.

import { address } from "../api.js";
import { html } from "../dom.js";
import { byName, count, minute, number } from "../format.js";
import { badge, card, link, linkTo, meter, once, quiet, when } from "../parts.js";
import { line, plot } from "../plot.js";
import { describe, outcome, withoutSettled } from "../records.js";
import { attention } from "./attention.js";
import { loadTable } from "./loads.js";
import { dwellByPlace } from "./stock.js";

const MOST_DETECTIONS = 5;
const MOST_LOADS = 5;

export const overview = () => ({
  title: "Overview",
  sources: {
    wrong: "loads?ok=false&from=12h&limit=20",
    grave: "history?severity=critical&severity=error&from=1h&order=newest&limit=40",
    warnings: "history?severity=warning&from=1h&order=newest&limit=40",
    doors: "doors",
    closed: "loads?state=closed&limit=30",
    places: "stock?group_by=place&limit=1000",
    hours: "passages",
    detections: `history?type=detection&order=newest&limit=${4 * MOST_DETECTIONS}`,
  },
  render: ({ status, session, doors, wrong, grave, warnings, closed, places, hours, detections }) => [
    html("h1", { class: "unseen" }, "Overview"),
    attention(status, doors, wrong, [grave, warnings]),
    session.doors.length > 0 && once(doors, () => tiles(doors, closed?.items ?? [])),
    html("div", { class: "columns" },
      status.portals.length > 0 && card("Passages by hour", link("history?event=passed", "All passages"), once(hours, passages)),
      status.places.length > 0 && card("Stock and dwell", link("stock", "All stock"), once(places, (it) => dwellByPlace(it.items, {}, 8))),
      session.doors.length > 0 && card("Closed loads", link("loads", "All loads"), once(closed, (it) => loadTable(it.items.slice(0, MOST_LOADS), true))),
      status.rules.length > 0 && card("Detections", link("history?type=detection", "All detections"), once(detections, latest))),
    quiet(link("readers", `${status.readers_up} of ${count(status.readers.length, "reader")} up`),
      `, ${number(status.reads_per_second)} reads a second, ${count(status.tags, "tag")} in view.`),
  ],
});

function tiles(doors, closed) {
  const tile = ({ door: name, open, wrong, problems }) => {
    const last = closed.find((it) => it.at === name);
    const trouble = wrong.count > 0 ? ["bad", `${number(wrong.count)} wrong`] : (problems.length > 0 || open?.uncertain) && ["warn", "Check by hand"];
    const tone = trouble ? trouble[0] : !open ? "idle" : open.matched === open.expected ? "good" : "busy";
    return html("li", { class: `card door is-${tone}`, "data-key": name },
      html("div", { class: "heading" }, html("h3", {}, name),
        html("a", { href: address(`door/${encodeURIComponent(name)}`), "aria-label": `Screen of ${name}` }, "Screen")),
      open ? html("p", {}, linkTo("load", open.load), html("b", {}, `${number(open.matched)} of ${number(open.expected)}`)) : quiet("No load"),
      trouble ? html("p", {}, badge(...trouble))
        : open ? meter(open.matched / Math.max(open.expected, 1), tone)
          : last && html("p", { class: "last" }, html("span", {}, "Last: ", linkTo("load", last.load)), outcome(last)));
  };
  return html("section", { "data-key": "doors" }, html("h2", { class: "unseen" }, "Doors"),
    html("ul", { class: "doors" }, byName(doors, (it) => it.door).map(tile)));
}

function passages(hours) {
  const total = (way) => hours.reduce((sum, hour) => sum + hour[way], 0);
  const ways = [["out", "Out"], ["in", "In"], ["undirected", "No direction"]].filter(([way], at) => at < 2 || total(way) > 0);
  const busiest = hours.reduce((one, other) => (other.in + other.out > one.in + one.out ? other : one));
  return plot({
    key: "passages", bars: true, fromZero: true, height: 190,
    summary: `Tags that passed in each of the last 24 hours. The busiest began at ${minute(busiest.start)}.`,
    x: hours.map((hour) => Date.parse(hour.start)),
    series: ways.map(([way, name], at) => ({ label: `${name}: ${count(total(way), "tag")}`, line: line(at), values: hours.map((hour) => hour[way] || null) })),
  });
}

function latest({ items, labels }) {
  const shown = withoutSettled(items).slice(0, MOST_DETECTIONS);
  if (shown.length === 0) return quiet("Nothing has been detected.");
  return html("ul", { class: "lines" }, shown.map((it) =>
    html("li", { "data-key": it.confirms ?? it.id }, when(it.end), html("div", {}, describe(it, labels)))));
}

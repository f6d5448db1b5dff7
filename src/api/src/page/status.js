// Draws the answer of GET /status.

import { badge, byId, html, number, show, timeOfDay } from "./dom.js";

export function showStatus(status) {
  document.title = `${status.site} · tagwarden`;
  show("site", status.site);
  show("state", badge(status.state));
  show("about", `version ${status.version}, up since ${new Date(status.started).toLocaleString("en-GB")}`);
  showFigures(status);
  showWarnings(status.warnings);
  showReaders(status.readers);
  showTable("edges", ["Edge", "State"], ["Seconds behind"], status.edges,
    (edge) => [edge.name, badge(edge.lagging ? "lagging" : "ok"), edge.behind_ms / 1000]);
  showTable("places", ["Place", "Within"], ["Tags"], status.places,
    (place) => [place.name, place.parent, place.tags]);
  showTable("portals", ["Portal"], ["Tags in", "Tags out", "No direction"], status.portals,
    (portal) => [portal.name, portal.in, portal.out, portal.undirected]);
  showTable("loads", ["Load", "At", "Progress"], ["Extra"], status.loads,
    (load) => [load.load, load.at, `${number(load.matched)} of ${number(load.expected)} loaded`,
      load.extra > 0 ? html("b", { class: "bad" }, number(load.extra)) : 0]);
  showTable("rules", ["Rule"], ["Detections", "Expired", "Dropped"], status.rules,
    (rule) => [rule.name, rule.detections, rule.expired, rule.dropped]);
  showTable("outputs", ["Output", "State"], ["Waiting", "Delivered"], status.outputs,
    (output) => [output.name, output.problem ? [badge("failing"), " ", output.problem] : badge("ok"),
      output.waiting, output.delivered]);
}

function showFigures(status) {
  const figures = [
    ["Readers up", `${status.readers_up} of ${status.readers.length}`,
      status.readers_up < status.readers.length && "bad"],
    ["Reads a second", number(status.reads_per_second)],
    ["Tags in view", number(status.tags)],
    ["Late", number(status.late), status.late > 0 && "warn"],
    ["Outbox", number(status.outbox)],
  ];
  show("figures", figures.map(([name, value, tone]) =>
    html("div", {}, html("dt", {}, name), html("dd", { class: tone || "" }, value))));
}

function showWarnings(warnings) {
  byId("warnings").hidden = warnings.length === 0;
  show("warnings", warnings.map(({ message, remedy }) =>
    html("li", {}, html("b", {}, message), remedy && `: ${remedy}`)));
}

function showReaders(readers) {
  const rates = readers.flatMap((reader) => reader.antennas).map((antenna) => antenna.reads_per_second);
  const busiest = Math.max(1, ...rates);
  const antennaRow = (antenna) => html("tr", {},
    html("td", {}, antenna.port),
    html("td", {}, antenna.serves.join(", ")),
    html("td", {}, !["reading", "idle"].includes(antenna.state)
      ? badge(antenna.state)
      : bar(antenna.reads_per_second / busiest)),
    html("td", { class: "number" }, `${number(antenna.reads_per_second)}/s`));
  const readerBlock = (reader) => html("div", { class: "reader" },
    html("p", {},
      html("b", {}, reader.name), badge(reader.state),
      html("span", { class: "muted" }, reader.address),
      html("span", { class: "number muted" }, reader.reads > 0 && `delay ${number(reader.delay_ms)} ms`)),
    reader.reason && html("p", { class: "warn" }, `Since ${timeOfDay(reader.since)}: ${reader.reason}`),
    html("table", {}, reader.antennas.map(antennaRow)));
  show("readers", readers.length > 0
    ? readers.map(readerBlock)
    : html("p", { class: "muted" }, "No reader is configured."));
}

function bar(fraction) {
  const node = html("span", { class: "bar" });
  node.style.width = `${Math.round(fraction * 100)}%`;
  return node;
}

/** A card with columns of text and then of numbers, which is hidden while it has no rows. */
function showTable(id, textHeads, numberHeads, items, cells) {
  const row = (name, values) => html("tr", {}, values.map((value, column) =>
    html(name, { class: column < textHeads.length ? "" : "number" },
      typeof value === "number" ? number(value) : value)));
  byId(id).parentElement.hidden = items.length === 0;
  show(id, html("table", {},
    row("th", [...textHeads, ...numberHeads]), items.map((item) => row("td", cells(item)))));
}

// The readers, those in trouble first, and one reader's antennas with their trends.

import { html } from "../dom.js";
import { byName, number } from "../format.js";
import { badge, card, facts, heading, linkTo, meter, once, quiet, table, when } from "../parts.js";
import { line, plot } from "../plot.js";

const READER_TONES = { down: "bad", degraded: "warn", connecting: "warn", up: "good", disabled: "idle" };
const ANTENNA_TONES = { reading: "good", idle: "idle", disconnected: "bad", missing: "bad", quiet: "warn", weak: "warn" };

const isReading = (reader) => ["up", "degraded"].includes(reader.state);
const isSuspect = (antenna) => !["reading", "idle"].includes(antenna.state);
const state = (reader) => badge(READER_TONES[reader.state], reader.state);

/** Nothing is known of the antennas of a reader that is not connected. */
const antennaState = (reader, antenna, prefix = "") => isReading(reader)
  ? badge(ANTENNA_TONES[antenna.state], `${prefix}${antenna.state}${antenna.loss_db ? ` by ${antenna.loss_db} dB` : ""}`)
  : badge("bad", `${prefix}no reader`);

export function readers({ part: name }) {
  if (!name) return { title: "Readers", sources: {}, render: ({ status }) => all(status) };
  return {
    title: `Reader ${name}`,
    sources: { trends: `trends/${encodeURIComponent(name)}` },
    render({ status, trends }) {
      const reader = status.readers.find((it) => it.name === name);
      return [heading(`Reader ${name}`, reader && state(reader)), reader && one(reader), once(trends, plots)];
    },
  };
}

function all(status) {
  const rank = (reader) => (!isReading(reader) ? 0 : reader.state !== "up" || reader.antennas.some(isSuspect) ? 1 : 2);
  const antennas = (reader) => {
    const shown = reader.antennas.filter((it) => !isReading(reader) || isSuspect(it));
    const served = new Set(reader.antennas.flatMap((it) => it.serves).map((it) => it.replace(/ (inner|outer)$/, "")));
    return [[...served].join(", "), " ", shown.map((it) => [antennaState(reader, it, `${it.port}: `), " "])];
  };
  return [
    heading("Readers", html("span", { class: "muted" }, `${status.readers_up} of ${status.readers.length} up`)),
    html("div", { class: "card" },
      table(["Reader", "State", "Antennas", "Reads a second>", "Delay ms>"], byName(status.readers).sort((a, b) => rank(a) - rank(b)),
        (it) => [linkTo("readers", it.name), [state(it), it.reason && html("div", { class: "muted" }, "Since ", when(it.since), `: ${it.reason}`)],
          antennas(it), it.reads_per_second, it.reads > 0 && isReading(it) && it.delay_ms],
        { key: (it) => it.name, empty: "No reader is configured." })),
    status.portals.length > 0 && card("Tags through each portal since the start", null,
      table(["Portal", "In>", "Out>", "No direction>"], byName(status.portals), (it) => [it.name, it.in, it.out, it.undirected])),
    status.edges.length > 0 && card("Edges", null, table(["Edge", "State", "Seconds behind>"], byName(status.edges),
      (it) => [it.name, it.lagging ? badge("warn", "lagging") : badge("good", "ok"), it.behind_ms / 1000])),
  ];
}

function one(reader) {
  const busiest = Math.max(1, ...reader.antennas.map((it) => it.reads_per_second));
  return html("div", { class: "card" },
    facts([["Address", reader.address], ["Since", reader.since && when(reader.since)], ["Why", reader.reason],
      ["Reads", number(reader.reads)], reader.reads > 0 && ["Delay", `${number(reader.delay_ms)} ms`]]),
    table(["Antenna", "Serves", "State", "Share", "Reads a second>"], reader.antennas,
      (it) => [`${it.port}`, it.serves.join(", "), antennaState(reader, it), meter(it.reads_per_second / busiest), it.reads_per_second]));
}

function plots(trends) {
  if (!trends.some((it) => it.points.length > 1)) return quiet("Its trends appear here half a minute after the start.");
  const of = (title, field, more) => {
    const [x, ...columns] = uPlot.join(trends.map(({ points }) => [points.map((it) => Date.parse(it.time)), points.map((it) => it[field] ?? null)]));
    return card(title, null, plot({ key: field, x, summary: `${title} for each antenna, over up to two hours`, ...more,
      series: trends.map(({ port }, at) => ({ label: `Antenna ${port}`, line: line(at), values: columns[at] })) }));
  };
  return html("div", { class: "columns" },
    of("Reads a second", "reads_per_second", { fromZero: true }), of("Signal strength", "rssi", { unit: " dBm", points: true }));
}

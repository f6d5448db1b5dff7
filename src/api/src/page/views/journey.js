// One thing: where it is, where it has been, and why the daemon thinks so.

import { withQuery } from "../api.js";
import { html } from "../dom.js";
import { age, count, duration, now, number } from "../format.js";
import { badge, card, facts, heading, link, linkTo, once, quiet, tagLink, when } from "../parts.js";
import { describe, lateness, predicate, timeOf } from "../records.js";
import { loadsConcerned } from "./search.js";
import { signal } from "./signal.js";

const MOST_RECORDS = 400;
const MOST_CONTENTS = 60;
const MOST_REASONS = 12;

export function journey({ part: epc, query }) {
  const records = withQuery("history", { epc });
  return {
    title: "Journey",
    sources: {
      tag: withQuery("tag", { epc }),
      page: `${records}&order=newest&limit=${MOST_RECORDS}`,
      found: withQuery("search", { q: epc }),
    },
    render({ tag, page, found }) {
      const loads = loadsConcerned(found?.loads ?? []).map((it) => html("p", { class: "notice" }, it, "."));
      if (!tag?.epc) {
        const unheard = tag?.status === 404 && html("p", {}, "No reader has heard this tag.");
        return [heading(epc), html("div", { class: "card" }, unheard || once(tag), loads)];
      }
      return [
        heading(tag.labels[tag.uri], tag.class && html("span", { class: "muted" }, tag.class)),
        html("div", { class: "card", "data-key": "facts" }, html("p", { class: "lead" }, whereabouts(tag)), loads, details(tag)),
        html("div", { class: "columns apart" },
          card("Journey", link(records, "All records"), once(page, () => timeline(page, tag))),
          html("div", {},
            card("Signal", null, signal(tag, epc, query.around)),
            card("Reasons", null, reasons(tag)),
            tag.contents.length > 0 && card("Holds", html("span", { class: "muted" }, number(tag.contents.length)),
              html("ul", { class: "tags many" }, tag.contents.slice(0, MOST_CONTENTS).map((it) => html("li", {}, tagLink(it, tag.labels))),
                tag.contents.length > MOST_CONTENTS && html("li", { class: "muted" }, "and more"))))),
      ];
    },
  };
}

function whereabouts({ place, since, left, container, labels }) {
  const packed = container && [", packed on ", tagLink(container, labels)];
  if (place) return ["In ", link(withQuery("stock", { place }), place), ` for ${age(since)}`, packed, "."];
  if (!left) return ["In no place", packed, "."];
  return ["Left through ", html("b", {}, left.portal), left.load && [" on load ", linkTo("load", left.load)], ", ", when(left.time), packed, "."];
}

const details = (tag) => facts([
  ["Last read", tag.last_read && when(tag.last_read)],
  ...Object.entries(tag.attributes).filter(([name]) => name !== "name"),
  ["EPC", html("code", {}, tag.epc)],
  ["URI", html("code", {}, tag.uri)],
]);

const happened = (record) => Date.parse(record.since ?? timeOf(record));

/** Oldest first. Each stay has a bar for its length, and like news of its contents or reads is one line. */
function steps(records, tag, labels) {
  const [steps, stays] = [[], new Map()];
  const gather = (record, kind, tone, text) => {
    const last = steps.at(-1)?.kind === kind ? steps.at(-1) : steps[steps.push({ record, kind, tone, count: 0 }) - 1];
    last.text = text(++last.count);
  };
  for (const record of records) {
    const { type, event, place, uri } = record;
    if (type === "late") {
      gather(record, "late", "warn", (all) => `${count(all, "read or event", "reads or events")} came too late to be used, ${lateness(record)}`);
    } else if (type === "encoded" && uri === tag.uri) {
      steps.push({ record, tone: !record.ok && "bad", text: predicate(record, labels) });
    } else if (type !== "event") {
      if (record.status !== "provisional") steps.push({ record, tone: record.ok === false && "bad", text: describe(record, labels) });
    } else if (uri !== tag.uri) {
      gather(record, event, null, (all) => `${count(all, "tag")} ${event === "inside" ? "packed on it" : event === "outside" ? "taken off it" : `${event} it`}`);
    } else if (event === "outside" && stays.has(place)) {
      stays.get(place).until = Date.parse(record.since);
      stays.delete(place);
    } else {
      const isStay = event === "inside" && place != null;
      const tone = isStay ? "stay" : event === "unexpected" || event === "duplicate" ? "bad" : event === "passed" && "door";
      steps.push({ record, tone, isStay, text: [isStay ? html("b", {}, place) : predicate(record, labels), record.uncertain && badge("warn", "uncertain")] });
      if (isStay) stays.set(place, steps.at(-1));
    }
  }
  return steps;
}

function timeline({ items, labels, next }, tag) {
  const all = steps([...items].reverse().sort((one, other) => happened(one) - happened(other)), tag, labels);
  if (all.length === 0) return quiet("The history has no record of it.");
  const length = (step) => Math.max(0, (step.until ?? now()) - Date.parse(step.record.since));
  const longest = Math.max(1, ...all.filter((it) => it.isStay).map(length));
  return [
    next && quiet("Earlier records are left out."),
    html("ol", { class: "timeline" }, all.map((step) =>
      html("li", { class: step.tone && `is-${step.tone}`, "data-key": step.record.id },
        when(step.record.since ?? timeOf(step.record)),
        html("div", {}, step.text, step.isStay && [
          html("span", { class: "muted" }, ` ${duration(length(step))}${step.until ? "" : " so far"}`),
          html("span", { class: "length", style: { width: `${(100 * length(step)) / longest}%` } })])))),
  ];
}

/** Reads that came late are the usual reason for a crossing that gave no passage. */
function reasons(tag) {
  const late = tag.records.filter((it) => it.type === "late").slice(-1).map((it) =>
    ({ time: it.arrival, reason: `its reads were not used: the last came ${lateness(it)}; see max_lateness` }));
  const all = [...tag.reasons, ...late].sort((one, other) => Date.parse(one.time) - Date.parse(other.time)).slice(-MOST_REASONS);
  if (all.length === 0) return quiet("No decision about it is remembered.");
  return html("ul", { class: "lines" }, all.map(({ time, reason }) => html("li", {}, when(time), html("div", {}, reason))));
}

// What needs a person, worst first, each naming its culprit.

import { html, icon } from "../dom.js";
import { age, byName, count } from "../format.js";
import { link, linkTo, when } from "../parts.js";
import { outcome } from "../records.js";

/** The rest are folded away, so that the doors stay on the first screen. */
const MOST_SHOWN = 5;

function concerns({ readers, outputs, loads, warnings }, wrongLoads) {
  const readersThatAre = (...states) => byName(readers.filter((it) => states.includes(it.state)));
  const reader = (tone) => (it) => [tone,
    ["Reader ", linkTo("readers", it.name), it.state === "connecting" ? " is not connected yet" : ` is ${it.state}`],
    it.reason && `${it.reason}, for ${age(it.since)}`];
  const failing = outputs.filter((it) => it.problem);
  const isTold = ({ kind, message }) => kind === "output" && failing.some((it) => message.includes(it.name));
  return [
    ...loads.filter((it) => it.extra > 0).map((it) =>
      ["bad", ["Load ", linkTo("load", it.load), ` at ${it.at} has ${count(it.extra, "tag")} that it should not`]]),
    ...readersThatAre("down").map(reader("bad")),
    ...failing.map((it) => ["bad", ["Output ", link("outputs", it.name), " is failing"], `${it.problem}; ${count(it.waiting, "record")} waiting`]),
    ...readersThatAre("degraded", "connecting").map(reader("warn")),
    ...warnings.filter((it) => !isTold(it)).map((it) => ["warn", it.message, it.remedy]),
    ...wrongLoads.map((it) => ["bad", ["Load ", linkTo("load", it.load), ` closed at ${it.at} `, outcome(it)], when(it.end)]),
  ];
}

export function attention(status, wrongLoads) {
  const lines = concerns(status, wrongLoads).map(([tone, what, more]) =>
    html("li", {}, html("span", { class: tone }, icon(tone)), html("div", {}, html("b", {}, what), " ", html("span", { class: "muted" }, more))));
  if (lines.length === 0) return html("p", { class: "all-well", "data-key": "attention" }, icon("good"), "Nothing needs attention.");
  const rest = lines.slice(MOST_SHOWN);
  return html("section", { class: "card attention", "data-key": "attention" },
    html("h2", {}, "Needs attention"),
    html("ul", {}, lines.slice(0, MOST_SHOWN)),
    rest.length > 0 && html("details", {}, html("summary", {}, `${rest.length} more`), html("ul", {}, rest)));
}

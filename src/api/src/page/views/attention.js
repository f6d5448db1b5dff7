// What needs a person, worst first, each naming its culprit.

import { withQuery } from "../api.js";
import { html, icon } from "../dom.js";
import { age, byName, count } from "../format.js";
import { link, linkTo, when } from "../parts.js";
import { TONES, outcome, withoutSettled } from "../records.js";

/** The rest are folded away, so that the doors stay on the first screen. */
const MOST_SHOWN = 5;

function concerns({ readers, outputs, warnings }, doors, wrongLoads, alarms) {
  const alarmsThatAre = (severity) => alarms.filter((it) => it.severity === severity && it.status !== "retracted")
    .map((it) => [TONES[severity], it.message ?? it.rule, [`${severity}, `, link(withQuery("history", { rule: it.rule }), it.rule), ", ", when(it.end)]]);
  const readersThatAre = (...states) => byName(readers.filter((it) => states.includes(it.state)));
  const reader = (tone) => (it) => [tone,
    ["Reader ", linkTo("readers", it.name), it.state === "connecting" ? " is not connected yet" : ` is ${it.state}`],
    it.reason && `${it.reason}, for ${age(it.since)}`];
  const failing = outputs.filter((it) => it.problem);
  const isTold = ({ kind, message }) => kind === "output" && failing.some((it) => message.includes(it.name));
  return [
    ...alarmsThatAre("critical"),
    ...doors.filter((it) => it.wrong.count > 0).map(({ door, open, wrong }) => ["bad",
      open ? ["Load ", linkTo("load", open.load), ` at ${door} has ${count(wrong.count, "tag")} that it should not`]
        : `${count(wrong.count, "tag")} went through ${door} with no load open`, wrong.labels.slice(0, 2).join(", ")]),
    ...readersThatAre("down").map(reader("bad")),
    ...failing.map((it) => ["bad", ["Output ", link("outputs", it.name), " is failing"], `${it.problem}; ${count(it.waiting, "record")} waiting`]),
    ...alarmsThatAre("error"),
    ...wrongLoads.map((it) => ["bad", ["Load ", linkTo("load", it.load), ` closed at ${it.at} `, outcome(it)], when(it.end)]),
    ...readersThatAre("degraded", "connecting").map(reader("warn")),
    ...alarmsThatAre("warning"),
    ...warnings.filter((it) => !isTold(it)).map((it) => ["warn", it.message, it.remedy]),
  ];
}

/** `doors`, `wrong` and each of the `alarmPages` are answers, which may be refusals or still to come. */
export function attention(status, doors, wrong, alarmPages) {
  const answers = [doors, wrong, ...alarmPages];
  const refusals = new Set(answers.filter((it) => it instanceof Error).map((it) => it.message));
  const refused = [...refusals].map((message) => ["warn", "This list is not complete", message]);
  const alarms = withoutSettled(alarmPages.flatMap((it) => it?.items ?? []));
  const lines = [...concerns(status, Array.isArray(doors) ? doors : [], wrong?.items ?? [], alarms), ...refused].map(([tone, what, more]) =>
    html("li", {}, html("span", { class: tone }, icon(tone)), html("div", {}, html("b", {}, what), " ", html("span", { class: "muted" }, more))));
  if (lines.length === 0) {
    return html("p", { class: "all-well", "data-key": "attention" }, answers.every(Boolean) ? [icon("good"), "Nothing needs attention."] : "Looking…");
  }
  const rest = lines.slice(MOST_SHOWN);
  return html("section", { class: "card attention", "data-key": "attention" },
    html("h2", {}, "Needs attention"),
    html("ul", {}, lines.slice(0, MOST_SHOWN)),
    rest.length > 0 && html("details", {}, html("summary", {}, `${rest.length} more`), html("ul", {}, rest)));
}

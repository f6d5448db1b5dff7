// Where records go, and those that were refused.

import { html } from "../dom.js";
import { byName, count } from "../format.js";
import { badge, card, heading, once, quiet, table, when } from "../parts.js";
import { timeOf } from "../records.js";

export const outputs = () => ({
  title: "Outputs",
  sources: { refused: "dead-letters" },
  render: ({ status, refused }) => [
    heading("Outputs", html("span", { class: "muted" }, "Counts are since the start")),
    html("div", { class: "card" }, table(["Output", "State", "Waiting>", "Delivered>", "Refused>", "Dropped>"], byName(status.outputs),
      (it) => [it.name, it.problem ? [badge("bad", "failing"), html("div", { class: "muted" }, it.problem)] : badge("good", "ok"),
        it.waiting, it.delivered, it.refused, it.dropped])),
    card("Dead letters", null, once(refused, (all) => (all.length === 0 ? quiet("No output has refused a record.") : all.map(deadLetters)))),
  ],
});

const deadLetters = ({ output, count: all, records }) => [
  html("h3", {}, `${output}: ${count(all, "record")}`),
  html("ul", { class: "lines" }, records.map((record) => html("li", { "data-key": record.id }, when(timeOf(record)),
    html("details", {}, html("summary", {}, record.type), html("pre", {}, JSON.stringify(record, null, 2)))))),
  quiet("Send them again with ", html("code", {}, "tagwarden outbox resend"), ", or give them up with ", html("code", {}, "discard"), "."),
];

// The rules, with their counts and the graph that they share.

import { withQuery } from "../api.js";
import { html } from "../dom.js";
import { byName, number } from "../format.js";
import { badge, card, heading, link, once, table } from "../parts.js";
import { graph } from "./graph.js";

export const rules = () => ({
  title: "Rules",
  sources: { nodes: "graph" },
  render: ({ status, nodes }) => [
    heading("Rules", html("span", { class: "muted" }, "Counts are since the start")),
    html("div", { class: "card" }, table(["Rule", "Detections>", "In a cooldown>", "Windows that ran out>", "Partial matches dropped>"], byName(status.rules),
      (it) => [link(withQuery("history", { rule: it.name }), it.name), it.detections, it.suppressed, it.expired, it.dropped > 0 ? badge("warn", number(it.dropped)) : 0],
      { empty: "The site has no rules." })),
    status.rules.length > 0 && card("Parse graph", null,
      html("div", { class: "graph", tabindex: 0, role: "group", "aria-label": "Parse graph" }, once(nodes, graph))),
  ],
});

// The stored records, newest first.

import { withQuery } from "../api.js";
import { html } from "../dom.js";
import { count } from "../format.js";
import { exportButton, filters, heading, once, pager, pick, quiet, table, when } from "../parts.js";
import { TONES, describe, timeOf } from "../records.js";

const TYPES = ["event", "detection", "verdict", "encoded", "report", "late", "health"];
const EVENTS = ["passed", "inside", "outside", "expected", "unexpected", "cleared", "duplicate", "gpi"];

export function history({ query }) {
  const asked = pick(query, ["epc", "type", "event", "rule", "severity", "place", "load", "from", "to"]);
  return {
    title: "History",
    sources: { page: withQuery("history", { ...asked, cursor: query.cursor, order: "newest", limit: 50 }) },
    render: ({ status, page }) => [
      heading("History", exportButton("history", asked)),
      filters("history", query, [
        ["Tag or product", "epc", "label or digits"],
        ["Type", "type", TYPES],
        ["Event", "event", EVENTS],
        ["Rule", "rule", status.rules.map((it) => it.name)],
        ["Severity", "severity", Object.keys(TONES)],
        ["Place or door", "place", [...status.places, ...status.portals].map((it) => it.name)],
        ["Load", "load", "any"],
        ["From", "from", "today, 4h, 08:00"],
        ["To", "to", "now"],
      ]),
      html("div", { class: "card" }, once(page, () => [recordTable(page), pager("history", query, page.next)])),
      status.history.from && quiet(`It holds ${count(status.history.records, "record")}, from `, when(status.history.from), "."),
    ],
  };
}

export const recordTable = ({ items, labels, note }) =>
  table(["Time", "What"], items, (record) => [when(timeOf(record)), describe(record, labels)],
    { key: (record) => `${record.id} ${record.status}`, empty: note ?? "No stored record matches." });

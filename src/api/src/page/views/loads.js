// The open and the closed loads.

import { withQuery } from "../api.js";
import { html } from "../dom.js";
import { byName, number } from "../format.js";
import { badge, exportButton, filters, heading, linkTo, once, pager, pick, table, tagLink, when } from "../parts.js";
import { listEntry, outcome } from "../records.js";

/** Of each load's missing and extra tags. Its own page has them all. */
const MOST_NAMED = 3;

export function loads({ query }) {
  const asked = pick(query, ["state", "ok", "at", "from", "to"]);
  return {
    title: "Loads",
    sources: { page: withQuery("loads", { ...asked, cursor: query.cursor, limit: 50 }) },
    render: ({ session, page }) => [
      heading("Loads", exportButton("loads", asked)),
      filters("loads", query, [
        ["State", "state", [["open", "Open"], ["closed", "Closed"]]],
        ["Verdict", "ok", [["false", "Wrong"], ["true", "Complete"]]],
        ["Door", "at", session.doors],
        ["From", "from", "today, 4h, 2026-03-02"],
        ["To", "to", "now"],
      ]),
      html("div", { class: "card" }, once(page, ({ items, next }) => [loadTable(items), pager("loads", query, next)])),
    ],
  };
}

export const standing = (load) => load.state === "closed" ? outcome(load)
  : load.extra.length > 0 ? badge("bad", `Open, ${number(load.extra.length)} wrong`) : badge("busy", "Open");

function culprits({ state, missing, extra, labels }) {
  const some = (title, entries, show) => entries.length > 0 && html("div", {}, html("span", { class: "muted" }, `${title} `),
    entries.slice(0, MOST_NAMED).map((entry, at) => [at > 0 && ", ", show(entry, labels)]),
    entries.length > MOST_NAMED && ` and ${number(entries.length - MOST_NAMED)} more`);
  return [some(state === "open" ? "To come" : "Missing", missing, listEntry), some("Extra", extra, tagLink)];
}

export function loadTable(items, isBrief) {
  const open = byName(items.filter((it) => it.state === "open"), (it) => it.at);
  const columns = isBrief ? 4 : 6;
  return table(["Load", "Door", "Verdict", "Time", "Loaded>", "Tags"].slice(0, columns), [...open, ...items.filter((it) => it.state !== "open")],
    (load) => [linkTo("load", load.load), load.at, standing(load), when(load.end ?? load.start),
      `${number(load.loaded.length)} of ${number(load.expected)}`, culprits(load)].slice(0, columns),
    { key: (load) => `${load.load} ${load.start}`, empty: "No load matches." });
}

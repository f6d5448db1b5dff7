// One load: its tags by name, what happened to it, and closing or moving it.

import { tell, withQuery } from "../api.js";
import { html, icon } from "../dom.js";
import { number } from "../format.js";
import { card, facts, heading, link, meter, once, quiet, select, tagLink, when } from "../parts.js";
import { listEntry } from "../records.js";
import { recordTable } from "./history.js";
import { standing } from "./loads.js";

const MOST_LISTED = 200;

export function load({ part: name }, refresh) {
  let isClosing = false;
  let news;

  async function send(event, done) {
    isClosing = false;
    news = await tell({ ...event, load: name }).then(() => ["good", done], (error) => ["bad", error.message]);
    refresh();
  }

  function move(event) {
    event.preventDefault();
    const at = event.target.elements.at.value;
    send({ event: "load-open", at }, `Moved to ${at}.`);
  }

  function close({ detail: clicks }) {
    // The second half of a double click is no confirmation.
    if (clicks > 1) return;
    if (isClosing) return send({ event: "load-close" }, "Closed. Its verdict follows.");
    isClosing = true;
    refresh();
  }

  function actions(it, session) {
    if (session.role === "read") return quiet("This key may only read, so it cannot close or move a load.");
    const others = session.doors.filter((door) => door !== it.at);
    const lacking = it.expected - it.loaded.length;
    return html("div", { class: "filters" },
      others.length > 0 && html("form", { class: "actions", onsubmit: move },
        html("label", {}, "Another door", select("at", others, null, null)), html("button", {}, "Move")),
      html("div", { class: "actions" },
        html("button", { class: isClosing && "danger", onclick: close },
          !isClosing ? "Close load" : lacking > 0 ? `Yes, close it ${number(lacking)} short` : "Yes, close it"),
        isClosing && html("button", { onclick: () => { isClosing = false; refresh(); } }, "Keep it open")));
  }

  const records = withQuery("history", { load: name });
  return {
    title: `Load ${name}`,
    sources: { load: `loads/${encodeURIComponent(name)}`, page: `${records}&order=newest&limit=30` },
    render: ({ session, load: it, page }) => [
      heading(`Load ${name}`, it?.load && standing(it)),
      once(it, () => [
        html("div", { class: "card", "data-key": "facts" },
          facts([["Door", it.at], ["Opened", when(it.start)], ["Closed", it.end && when(it.end)],
            ["Loaded", [`${number(it.loaded.length)} of ${number(it.expected)}`, meter(it.loaded.length / Math.max(it.expected, 1))]]]),
          it.uncertain && quiet("An antenna was blind while the load was there, so a tag may have passed unseen."),
          it.state === "open" && actions(it, session),
          html("p", { class: news?.[0], role: "status" }, news && [icon(news[0]), news[1]])),
        html("div", { class: "columns three" },
          tags(it.state === "open" ? "Still to come" : "Missing", it.state === "open" ? "idle" : "bad", it.missing, (entry) => listEntry(entry, it.labels)),
          tags("Extra", "bad", it.extra, (tag) => tagLink(tag, it.labels)),
          tags("Loaded", "good", it.loaded, (tag) => tagLink(tag, it.labels))),
        card("What happened", link(records, "All records"), once(page, recordTable)),
      ]),
    ],
  };
}

const tags = (title, tone, entries, show) => card(title, html("span", { class: "muted" }, number(entries.length)),
  entries.length === 0 ? quiet("None.") : html("ul", { class: "tags" },
    entries.slice(0, MOST_LISTED).map((entry) => html("li", {}, html("span", { class: tone }, icon(tone)), show(entry))),
    entries.length > MOST_LISTED && html("li", { class: "muted" }, `and ${number(entries.length - MOST_LISTED)} more, which the export of loads has`)));

// What some text may mean. A single tag or load opens at once.

import { withQuery } from "../api.js";
import { html } from "../dom.js";
import { card, heading, link, linkTo, once, quiet } from "../parts.js";

const BECAUSE = { named: "", expects: " is waiting for it", left_without: " left without it" };

export const loadsConcerned = (loads) => loads.map(({ load, at, because }) => ["Load ", linkTo("load", load), ` at ${at}${BECAUSE[because]}`]);

export function search({ query: { q = "" } }) {
  return {
    title: `Search for ${q}`,
    sources: { found: withQuery("search", { q: q || " " }) },
    render: ({ found }) => [heading(`Search for “${q}”`), once(found, results)],
  };
}

function results({ tags, more_tags, products, loads }) {
  const named = loads.filter((it) => it.because === "named");
  if (products.length === 0 && tags.length + new Set(named.map((it) => it.load)).size === 1) {
    location.replace(tags.length > 0 ? `#/tag/${encodeURIComponent(tags[0].id)}` : `#/load/${encodeURIComponent(named[0].load)}`);
  }
  const list = (title, lines, note) => lines.length > 0 &&
    card(title, null, html("ul", { class: "tags" }, lines.map((it) => html("li", {}, html("span", {}, it)))), note);
  if (tags.length + products.length + loads.length === 0) {
    return html("div", { class: "card" }, html("p", {}, "Nothing matches. No reader has heard such a tag, and no product or load has that name."),
      quiet("Give a label, three or more of its last digits, an EPC in any form, part of a product's name, or a load's name."));
  }
  return [
    list("Loads", loadsConcerned(loads)),
    list("Products", products.map(({ id, label }) =>
      [html("b", {}, label), `, GTIN ${id}: `, link(`stock?gtin=${id}`, "stock"), " and ", link(`history?epc=${id}`, "history")])),
    list("Tags", tags.map(({ id, label }) => linkTo("tag", id, label)), more_tags && quiet("There are more. Give more digits.")),
  ];
}

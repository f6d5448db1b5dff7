// What is where, of which product, and for how long.

import { withQuery } from "../api.js";
import { html } from "../dom.js";
import { age, byName, count, number } from "../format.js";
import { card, exportButton, filters, heading, link, linkTo, once, pager, pick, quiet, table, when } from "../parts.js";

const DWELLS = ["under 1 h", "1 to 4 h", "4 to 24 h", "over 24 h"];
const MOST_GROUPS = 12;

export function stock({ query }) {
  const asked = pick(query, ["place", "class", "gtin", "older_than", "at"]);
  const groups = (by) => withQuery("stock", { ...asked, group_by: by, limit: 10_000 });
  return {
    title: "Stock",
    sources: { page: withQuery("stock", { ...asked, cursor: query.cursor, limit: 50 }), places: groups("place"), products: groups("gtin") },
    render: ({ status, session, page, places, products }) => [
      heading(query.at ? `Stock at ${query.at}` : "Stock", exportButton("stock", asked)),
      filters("stock", query, [
        ["Place", "place", status.places.map((it) => it.name)],
        ["Class", "class", session.classes],
        ["There for over", "older_than", [["1h", "1 hour"], ["4h", "4 hours"], ["24h", "1 day"], ["7d", "1 week"], ["30d", "30 days"]]],
        ["GTIN", "gtin", "any"],
        ["As it was at", "at", "now, 08:00, 2d"],
      ]),
      !(page instanceof Error) && html("div", { class: "columns" },
        card("By place and dwell", null, once(places, (it) => dwellByPlace(it.items, asked, MOST_GROUPS))),
        card("By product", null, once(products, (it) => byProduct(it, asked)))),
      card("Tags", places?.items && html("span", { class: "muted" }, count(total(places.items), "tag")),
        once(page, ({ items, next }) => [tagTable(items, !query.at), pager("stock", query, next)])),
    ],
  };
}

const total = (groups) => groups.reduce((sum, group) => sum + group.count, 0);

/** The `most` largest groups, and a line about the rest. */
function largest(groups, most, kind) {
  const sorted = [...groups].sort((one, other) => other.count - one.count);
  const rest = sorted.slice(most);
  return [sorted.slice(0, most), rest.length > 0 && quiet(`And ${count(total(rest), "tag")} of ${count(rest.length, `smaller ${kind}`)}.`)];
}

/** A bar for each group, as long as its count, and the darker the longer its tags have stood. */
function bars(groups, name) {
  const most = Math.max(...groups.map((it) => it.count));
  const bar = ({ count: all, older_than: older }) => {
    const parts = [all - older["1h"], older["1h"] - older["4h"], older["4h"] - older["24h"], older["24h"]];
    const text = parts.flatMap((part, at) => (part > 0 ? `${number(part)} for ${DWELLS[at]}` : [])).join(", ");
    return html("span", { class: "stack", role: "img", "aria-label": text, title: text },
      parts.map((part, at) => part > 0 && html("span", { class: `dwell-${at}`, style: { width: `${(100 * part) / most}%` } })));
  };
  return [
    html("ul", { class: "bars" }, groups.map((group) =>
      html("li", {}, html("span", {}, name(group)), bar(group), html("b", {}, number(group.count))))),
    html("p", { class: "key", "aria-hidden": "true" }, DWELLS.map((text, at) => html("span", {}, html("span", { class: `swatch block dwell-${at}` }), text))),
  ];
}

export function dwellByPlace(groups, asked, most) {
  if (groups.length === 0) return quiet("No tag is in a place.");
  const [shown, rest] = largest(groups, most, "place");
  return [bars(byName(shown, (it) => it.place), ({ place }) => link(withQuery("stock", { ...asked, place }), place)), rest];
}

function byProduct({ items, next }, asked) {
  if (items.length === 0) return quiet("No tag here has a GTIN.");
  const [shown, rest] = largest(items, MOST_GROUPS, "product");
  return [bars(shown, ({ gtin, label }) => link(withQuery("stock", { ...asked, gtin }), label ?? gtin)), rest,
    next && quiet(`Only the first ${number(items.length)} products are counted.`)];
}

function tagTable(items, isPresent) {
  const row = (it) => [
    linkTo("tag", it.epc, it.serial && !it.label.startsWith("(01)") ? [it.label, html("span", { class: "muted" }, ` #${it.serial}`)] : it.label),
    it.class, it.place, when(it.since), it.container && linkTo("tag", it.container, it.container_label), age(it.since)];
  const columns = isPresent ? 6 : 5;
  return table(["Label", "Class", "Place", "Since", "Packed on", "For>"].slice(0, columns), items, (it) => row(it).slice(0, columns),
    { key: (it) => it.epc, empty: "No tag in stock matches." });
}

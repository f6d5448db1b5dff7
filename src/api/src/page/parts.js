// The pieces that views are made of.

import { Refusal, download, withQuery } from "./api.js";
import { html, icon } from "./dom.js";
import { byName, moment, number } from "./format.js";

export function go(path) {
  location.hash = `/${path}`;
}

export const link = (path, ...children) => html("a", { href: `#/${path}` }, children);

export const linkTo = (view, name, text = name) => link(`${view}/${encodeURIComponent(name)}`, text);

/** `labels` is that of the answer which the tag came in. */
export const tagLink = (tag, labels) => linkTo("tag", tag, Object.hasOwn(labels, tag) ? labels[tag] : tag);

export const badge = (tone, text) => html("span", { class: `badge ${tone}` }, icon(tone), text);

export const when = (time) => html("time", { datetime: time }, moment(time));

export const quiet = (...children) => html("p", { class: "muted" }, children);

export const heading = (title, ...beside) => html("div", { class: "heading" }, html("h1", {}, title), beside);

export const card = (title, beside, ...children) =>
  html("section", { class: "card", "data-key": title },
    html("div", { class: "heading" }, html("h2", {}, title), beside), children);

const problem = (text) => html("p", { class: "bad", role: "alert" }, icon("bad"), text);

/** What `render` makes of a source, once it has come and unless it was refused. */
export function once(answer, render) {
  if (answer instanceof Refusal) return problem(answer.message);
  return answer ? render(answer) : html("p", { class: "muted", "data-waiting": true }, "Loading…");
}

/**
 * A head that ends in `>` is over numbers. On a phone each row is a block, and each cell has its head.
 * `cells` gives an item's row, and `key` tells items apart.
 */
export function table(heads, items, cells, { key = () => null, empty = "None." } = {}) {
  if (items.length === 0) return quiet(empty);
  const [names, kinds] = [heads.map((it) => it.replace(/>$/, "")), heads.map((it) => it.endsWith(">") && "number")];
  const cell = (value, column) => html("td", { class: kinds[column], "data-head": names[column] },
    html("div", {}, typeof value === "number" ? number(value) : value));
  return html("table", {},
    html("thead", {}, html("tr", {}, names.map((name, column) => html("th", { class: kinds[column], scope: "col" }, name)))),
    html("tbody", {}, items.map((item) => html("tr", { "data-key": key(item) }, cells(item).map(cell)))));
}

export const facts = (pairs) => html("dl", { class: "facts" }, pairs.filter((pair) => pair?.[1] != null).map(([name, value]) =>
  html("div", {}, html("dt", {}, name), html("dd", {}, value))));

export const meter = (share, tone = "busy") =>
  html("span", { class: `meter ${tone}`, "aria-hidden": "true" }, html("span", { style: { width: `${Math.min(100, 100 * share)}%` } }));

/** Choices are names, which are sorted, or pairs of a value and its text. */
export function select(name, choices, chosen, any = "Any") {
  const pairs = choices.every(Array.isArray) ? choices : byName(choices, String).map((it) => [it, it]);
  const others = chosen && !pairs.some(([value]) => value === chosen) ? [[chosen, chosen]] : [];
  return html("select", { name }, [...(any ? [["", any]] : []), ...pairs, ...others].map(([value, text]) =>
    html("option", { value, selected: value === (chosen ?? "") }, text)));
}

/** Each field is a label, a name, and either choices or a hint. The address holds what is chosen. */
export function filters(view, query, fields) {
  function onsubmit(event) {
    event.preventDefault();
    go(withQuery(view, Object.fromEntries(new FormData(event.target))));
  }
  // Clearing also takes out what was typed and never sent.
  function onclick({ target, currentTarget: form }) {
    if (target.matches("a")) form.reset();
  }
  const field = ([label, name, choices]) => html("label", {}, label, Array.isArray(choices)
    ? select(name, choices, query[name])
    : html("input", { name, value: query[name] ?? "", placeholder: choices, autocomplete: "off", spellcheck: "false" }));
  return html("form", { class: "filters", "aria-label": "Filters", onsubmit, onclick },
    fields.map(field),
    html("div", { class: "actions" }, html("button", { class: "primary" }, "Show"), Object.keys(query).length > 0 && link(view, "Clear")));
}

/** The query's values for these names alone, so that a stray one in an address does no harm. */
export const pick = (query, names) => Object.fromEntries(names.map((name) => [name, query[name]]));

export const pager = (view, query, next) => html("p", { class: "pager" },
  query.cursor && link(withQuery(view, { ...query, cursor: null }), "First page"),
  next && link(withQuery(view, { ...query, cursor: next }), "Next page"));

export function exportButton(list, parameters) {
  async function onclick({ currentTarget: button }) {
    button.setCustomValidity("");
    await download(withQuery(list, { ...parameters, format: "csv" }), `${list}.csv`)
      .catch((error) => button.setCustomValidity(`The export failed: ${error.message}`));
    button.reportValidity();
  }
  return html("button", { onclick }, "Export CSV");
}

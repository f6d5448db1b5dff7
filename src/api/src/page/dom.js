// Builds elements. Text only ever goes in as text nodes, so a tag or a name cannot be markup.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return node;
}

export const html = (name, attributes, ...children) =>
  fill(document.createElement(name), attributes, children);

export const svg = (name, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", name), attributes, children);

export const byId = (id) => document.getElementById(id);

/** Replaces an element's children, unless that would change nothing but lose the selection. */
export function show(id, ...children) {
  const [target, fresh] = [byId(id), html("div", {}, children)];
  if (target.innerHTML !== fresh.innerHTML) target.replaceChildren(...fresh.childNodes);
}

export const number = (value) =>
  value.toLocaleString("en", { maximumFractionDigits: value < 10 ? 1 : 0 });

export const timeOfDay = (time) => new Date(time).toLocaleTimeString("en-GB");

export const clock = (time) => html("time", { datetime: time, title: time }, timeOfDay(time));

const TONES = {
  ok: "good", up: "good", confirmed: "good",
  down: "bad", disconnected: "bad", retracted: "bad", unreachable: "bad", failing: "bad",
};

export const badge = (word) => html("span", { class: `badge ${TONES[word] ?? "warn"}` }, word);

/** A tag's name, shortened, which looks the tag up when clicked. */
export const tagLink = (name, query = name) =>
  html("a", { href: `#${encodeURIComponent(query)}`, title: name },
    name.replace(/^urn:epc:(id:)?/, ""));

/** An event record as one line. */
export function eventLine(event) {
  const { type, id, time, since, epc, uri, element_string, confidence, uncertain,
    event: word, other_epc, other_uri, place, portal, direction, ...fields } = event;
  const parts = [
    uri && tagLink(uri, epc ?? uri),
    html("b", {}, word),
    other_uri && tagLink(other_uri, other_epc ?? other_uri),
    place, portal, direction,
    ...Object.entries(fields).map(([name, value]) =>
      html("span", { class: "muted" }, `${name}=${value}`)),
    uncertain && badge("uncertain"),
  ];
  return html("li", {}, clock(time), parts.filter(Boolean).map((part) => [part, " "]));
}

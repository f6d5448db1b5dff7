// Builds elements, and brings those on the page up to date without replacing them.
// Text only ever goes in as text nodes, so a tag or a name cannot be markup.

/** A function becomes a property, such as `onclick`. A `false` or absent value is left out. */
function fill(node, attributes, children) {
  node.functions = {};
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node[name] = node.functions[name] = value;
    else if (name === "style") Object.entries(value).forEach((style) => node.style.setProperty(...style));
    else if (value != null && value !== false) node.setAttribute(name, value === true ? "" : value);
  }
  for (const child of children.flat(Infinity)) {
    if (child != null && child !== false && child !== "") node.append(child);
  }
  return node;
}

export const html = (name, attributes, ...children) =>
  fill(document.createElement(name), attributes, children);

export const svg = (name, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", name), attributes, children);

/** Makes the target's children like these. What is unchanged keeps its focus, selection and state. */
export function show(target, ...children) {
  patchChildren(target, html("div", {}, children));
}

const keyOf = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;

/** A child follows its `data-key`, or else its order among those of its kind. */
function patchChildren(old, fresh) {
  const spare = new Map();
  for (const node of old.childNodes) {
    if (!spare.has(keyOf(node))) spare.set(keyOf(node), []);
    spare.get(keyOf(node)).push(node);
  }
  const wanted = [...fresh.childNodes].map((node) => {
    const kept = spare.get(keyOf(node))?.shift();
    return kept ? patch(kept, node) : node;
  });
  [...spare.values()].flat().forEach((node) => node.remove());
  let next = old.firstChild;
  for (const node of wanted) {
    if (node === next) next = next.nextSibling;
    else old.insertBefore(node, next);
  }
}

function patch(old, fresh) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return old;
  }
  for (const name of Object.keys(old.functions)) old[name] = null;
  Object.assign(old, fresh.functions, { functions: fresh.functions });
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    // Whether a <details> is open is up to its reader.
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (name === "style") old.style.cssText = fresh.style.cssText;
    else if (value == null) old.removeAttribute(name);
    else old.setAttribute(name, value);
    if (name === "value" || name === "selected") old[name] = name === "value" ? value ?? "" : value != null;
  }
  if (!old.draw) patchChildren(old, fresh);
  return old;
}

const ICONS = {
  good: "M5 12.5l4.5 4.5L19 7.5",
  bad: "M6.5 6.5l11 11M17.5 6.5l-11 11",
  warn: "M12 3.5L22 20.5H2zM12 10v4.5M12 17.5v.1",
  busy: "M4 12h15M13 6l6 6-6 6",
  idle: "M7 12h10",
};

/** Each tone has a shape of its own, so that nothing is told by colour alone. */
export const icon = (tone) =>
  svg("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: ICONS[tone] }));

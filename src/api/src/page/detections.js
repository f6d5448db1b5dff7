// The latest detections, newest first, each opening on its evidence.

import { badge, byId, clock, eventLine, html, tagLink } from "./dom.js";

const MOST_DETECTIONS = 50;
const MOST_EVIDENCE = 100;

export function showDetection(detection) {
  const list = byId("detections");
  const shown = (id) => [...list.children].find((child) => id && child.dataset.id === id);
  // A reconnection sends the latest records again, and a settled one replaces its forerunner.
  const forerunner = shown(detection.id) ?? shown(detection.confirms);
  const entry = describe(detection);
  list.querySelector(":scope > p")?.remove();
  if (forerunner) {
    entry.open = forerunner.open;
    forerunner.replaceWith(entry);
  } else {
    list.prepend(entry);
  }
  list.children[MOST_DETECTIONS]?.remove();
}

function describe(detection) {
  const binding = ([name, value]) => html("span", {},
    html("span", { class: "muted" }, `${name} `),
    value.startsWith("urn:epc:") ? tagLink(value) : value);
  const evidence = detection.evidence.slice(0, MOST_EVIDENCE);
  const omitted = detection.evidence.length - evidence.length + (detection.evidence_omitted ?? 0);
  return html("details", { "data-id": detection.id },
    html("summary", {},
      clock(detection.end), html("b", {}, detection.rule),
      detection.status !== "confirmed" && badge(detection.status),
      detection.uncertain && badge("uncertain"),
      Object.entries(detection.bindings).map(binding),
      detection.count != null && html("span", {}, `count ${detection.count}`)),
    html("ul", { class: "timeline" },
      evidence.map(eventLine),
      omitted > 0 && html("li", { class: "muted" }, `and ${omitted} more`)));
}

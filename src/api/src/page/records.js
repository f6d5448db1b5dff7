// Records as sentences, in which tags and loads are links.

import { html } from "./dom.js";
import { count, duration, number } from "./format.js";
import { badge, linkTo, tagLink, when } from "./parts.js";

const MOST_EVIDENCE = 100;

const AT_A_PLACE = { inside: "entered", outside: "left", near: "came near", far: "went far from" };
const WITH_A_TAG = { inside: "was packed on", outside: "came off", near: "came near", far: "went far from", with: "moved with", without: "parted from" };
const JUDGED = { expected: "was expected at", unexpected: "was not expected at", cleared: "was put right at" };
const WAYS = { in: "came in through", out: "left through" };

/** By severity. */
export const TONES = { info: "idle", warning: "warn", error: "bad", critical: "bad" };

/** A provisional match gives way to the record that settles it. */
export function withoutSettled(detections) {
  const settled = new Set(detections.filter((it) => it.status !== "provisional").map((it) => it.confirms ?? it.id));
  return detections.filter((it) => it.status !== "provisional" || !settled.has(it.id));
}

/** The one time that a record is shown under. */
export const timeOf = (record) => record.arrival ?? record.time ?? record.end;

const spaced = (parts) => parts.filter(Boolean).flatMap((part) => [part, " "]);

const doubt = (it) => it.uncertain === true && badge("warn", "uncertain");

const encoding = ({ ok, encoder, job, tid, reason }) => spaced([ok ? "was encoded at" : "could not be encoded at", html("b", {}, encoder),
  pair("job", job), tid && pair("TID", tid), !ok && html("div", {}, badge("bad", "failed"), ` ${reason}`)]);

/** What an event says of its tag, or nothing for one that is about no tag. */
export function predicate(event, labels) {
  const word = (words) => Object.hasOwn(words, event.event) && words[event.event];
  const spot = html("b", {}, event.place ?? event.portal);
  if (event.event === "passed") {
    return spaced([WAYS[event.direction] ?? "went through", spot, event.packed != null && `with ${event.carried} of ${event.packed} packed`]);
  }
  if (event.event === "encoded" && event.encoder) return encoding(event);
  if (event.event === "duplicate" && event.other_tid) {
    return spaced(["is on two tags:", pair(`at ${event.reader}, TID`, event.tid), pair(`at ${event.other_reader}, TID`, event.other_tid)]);
  }
  if (word(JUDGED)) return spaced([word(JUDGED), spot, event.load && ["for load ", linkTo("load", event.load)]]);
  if (event.other_uri && word(WITH_A_TAG)) return spaced([word(WITH_A_TAG), tagLink(event.other_uri, labels)]);
  return word(AT_A_PLACE) && spaced([word(AT_A_PLACE), spot]);
}

/** An outside event can have any name and fields, but the daemon lists the labels of its own. */
function describeEvent(event, labels) {
  const said = event.since && Object.hasOwn(labels, event.uri) && predicate(event, labels);
  if (said) return spaced([tagLink(event.uri, labels), said, doubt(event)]);
  if (event.event === "verdict" && typeof event.ok === "boolean") {
    return spaced([`The load at ${event.portal ?? event.place} is ${event.ok ? "right" : "wrong"}`, doubt(event)]);
  }
  const { event: name, time, ...fields } = event;
  return spaced([html("b", {}, name), ...Object.entries(fields).map(([field, value]) => pair(field, String(value)))]);
}

const pair = (name, value) => html("span", { class: "pair" }, html("span", { class: "muted" }, `${name} `), value);

function describeDetection(found, labels) {
  const evidence = found.evidence.slice(0, MOST_EVIDENCE);
  const omitted = found.evidence.length - evidence.length + (found.evidence_omitted ?? 0);
  const binding = ([name, value]) => pair(name, Object.hasOwn(labels, value) ? tagLink(value, labels) : value);
  return [
    found.message && html("div", {}, html("b", {}, found.message)),
    spaced([found.severity && badge(TONES[found.severity], found.severity), html(found.message ? "span" : "b", {}, found.rule), found.status !== "confirmed" && badge("idle", found.status), doubt(found),
      ...Object.entries(found.bindings).map(binding), found.count != null && pair("count", number(found.count))]),
    evidence.length > 0 && html("details", {}, html("summary", {}, "Evidence"),
      html("ul", { class: "evidence" },
        evidence.map((event) => html("li", {}, when(event.time), " ", describeEvent(event, labels))),
        omitted > 0 && html("li", { class: "muted" }, `and ${number(omitted)} more`))),
  ];
}

/** Why a late record's read or event was not used. */
export function lateness({ reason, delay_ms }) {
  const delay = Math.abs(delay_ms) < 60_000 ? `${number(Math.abs(delay_ms) / 1000)} s` : duration(Math.abs(delay_ms));
  return { late: `delayed by ${delay}`, future: `stamped ${delay} ahead`, overflow: "with no room to wait" }[reason];
}

/** For a verdict record, or a load. */
export function outcome({ ok, missing, extra, uncertain }) {
  if (ok) return badge(uncertain ? "warn" : "good", uncertain ? "Complete, but uncertain" : "Complete");
  const short = missing.reduce((sum, entry) => sum + (Number(quantityOf(entry)) || 1), 0);
  return badge("bad", [short > 0 && `${number(short)} short`, extra.length > 0 && `${number(extra.length)} extra`,
    uncertain && "uncertain"].filter(Boolean).join(", "));
}

const member = (entry, name) => Object.entries(entry).find(([key]) => key.toLowerCase() === name)?.[1];

const quantityOf = (entry) => typeof entry === "object" && member(entry, "quantity");

/** An entry of a load's list: a tag, or a quantity of a product. */
export function listEntry(entry, labels) {
  if (typeof entry === "object") return `${quantityOf(entry)} × ${labels[member(entry, "gtin") ?? member(entry, "epcclass") ?? ""]}`;
  // JSON's numbers are too short for an SSCC, so its digits are taken from the labels.
  return tagLink(typeof entry === "number" ? Object.keys(labels).find((it) => Number(it) === entry) ?? `${entry}` : entry, labels);
}

export function describe(record, labels) {
  const { type, id, ...body } = record;
  switch (type) {
    case "event": return describeEvent(body, labels);
    case "encoded": return spaced([body.uri ? tagLink(body.uri, labels) : "A label", encoding(body)]);
    case "detection": return describeDetection(body, labels);
    case "verdict": return spaced(["Load", linkTo("load", body.load), `closed at ${body.at}`, outcome(body)]);
    case "health": return `${body.reader ? `Reader ${body.reader}` : "The daemon"} is ${body.state}${body.reason ? `: ${body.reason}` : ""}`;
    case "read": return spaced([linkTo("tag", body.epc), `read by ${body.reader}:${body.antenna}`]);
    case "late": return spaced([`Not used, ${lateness(body)}:`,
      body.read ? ["a read of ", linkTo("tag", body.read.epc), ` from ${body.read.reader}`] : describeEvent(body.event, labels)]);
    case "report": return spaced([html("b", {}, body.spec),
      count(body.reports.flatMap((it) => it.groups).reduce((sum, group) => sum + group.count, 0), "tag")]);
    default: return type;
  }
}

// The screen beside a door. It shows one thing, large, and never what it is no longer sure of.

import { Refusal, get, pause } from "./api.js";
import { html, icon, show } from "./dom.js";
import { minute, moment, now, number, setClock } from "./format.js";
import { signInForm } from "./sign-in.js";

const ASK_EVERY_MS = 150;
const PATIENCE_MS = 2000;
/** With no answer for this long, what is on the screen is stale. */
const LOST_AFTER_MS = 3000;
/** How long a verdict fills the screen, unless the next load opens first. */
const RIGHT_SHOWN_MS = 2 * 60_000;
const WRONG_SHOWN_MS = 30 * 60_000;
/** A wrong verdict has the screen for this long even then. */
const WRONG_HELD_MS = 15_000;
const MOST_LINES = 3;

const main = document.querySelector("main");
const name = location.pathname.split("/").pop();
let door, refusal, lastOpen;
// The wall clock goes on while a tablet sleeps, and the other cannot be put back.
let answered = { wall: Date.now(), steady: performance.now() };

const silence = () => Math.max(Date.now() - answered.wall, performance.now() - answered.steady);

async function ask() {
  try {
    const answer = await get(`doors/${name}`, { patience: PATIENCE_MS });
    setClock(answer);
    // A slow history leaves the verdict out.
    answer.closed ??= door?.closed;
    const isNewVerdict = answer.closed?.end !== door?.closed?.end;
    lastOpen = answer.open?.load ?? (isNewVerdict ? null : lastOpen);
    [door, refusal, answered] = [answer, null, { wall: Date.now(), steady: performance.now() }];
  } catch (error) {
    refusal = error instanceof Refusal && error.status < 500 ? error : null;
  }
}

/** A heading with the first few labels, and how many there are. */
function list(title, { count, labels }, most = MOST_LINES) {
  const shown = labels.slice(0, most);
  return count > 0 && html("section", { "data-key": title },
    html("h3", {}, title, html("span", {}, number(count)), shown.length < labels.length && ", among them"),
    html("ul", {}, shown.map((label) => html("li", {}, emphasised(label)))));
}

/** Things differ in their serial or last digits, so those are large, and never cut off. */
function emphasised(label) {
  const [, lead, tail] = /^([0-9A-F]{10,})([0-9A-F]{6})$/.exec(label) ?? /^(.+)(#\S+)$/.exec(label) ?? /^(.+\(21\))(.+)$/.exec(label) ?? [];
  return tail ? [html("span", { class: "lead" }, lead), html("span", { class: "tail" }, tail)] : html("span", {}, label);
}

function progress({ matched, expected }) {
  const steps = expected <= 40 ? Math.max(expected, 1) : 1;
  return html("div", { class: "progress", "aria-hidden": "true", style: { "--steps": steps } },
    html("div", { style: { width: `${(100 * matched) / Math.max(expected, 1)}%` } }));
}

const loaded = ({ matched, expected }) => `${number(matched)} of ${number(expected)}`;

const isRight = ({ missing, extra }) => missing.count + extra.count === 0;

const ageOf = (verdict) => now() - Date.parse(verdict.end);

const doubt = (load) => load.uncertain && html("p", {}, "The door was blind for a while");

const lastly = (closed) => html("p", { class: "last" }, `Last: ${closed.load}, ${isRight(closed) ? "complete" : "wrong"}, ${moment(closed.end)}`);

/** The tone, the load that it is about, the headline and the rest. What is worst goes first. */
function scene() {
  if (refusal) return ["lost", null, "Not available", html("p", {}, refusal.message)];
  if (silence() > LOST_AFTER_MS) {
    const since = door && ` since ${minute(now() - silence())}`;
    return ["lost", null, "No connection", html("p", {}, `This screen has heard nothing${since ?? ""}. Do not rely on it.`)];
  }
  if (!door) return ["idle", null, "Connecting"];
  const { open, closed, wrong, problems } = door;
  if (wrong.count > 0) {
    return ["bad", open, open ? `Wrong ${door.class ?? "tag"}` : "No load is open", list("Take off", wrong, 2),
      open && html("p", {}, `${loaded(open)} loaded`)];
  }
  const faults = problems.slice(0, 2).map((problem) => html("p", {}, problem));
  const wasWrong = closed && !isRight(closed) && ageOf(closed) < WRONG_SHOWN_MS;
  if (wasWrong && (!open || ageOf(closed) < WRONG_HELD_MS)) {
    const note = faults[0] ?? doubt(closed);
    const most = MOST_LINES - Boolean(note);
    return ["bad", closed, closed.missing.count > 0 ? "Closed short" : "Closed, extra",
      html("div", { class: "lists" }, list("Missing", closed.missing, most), list("Extra", closed.extra, most)), note];
  }
  if (faults.length > 0 || open?.uncertain) {
    return ["warn", open, "Check by hand", faults.length > 0 ? faults : doubt(open), open && html("p", {}, `${loaded(open)} seen so far`)];
  }
  if (open) {
    const isDone = open.matched === open.expected && open.expected > 0;
    return [isDone ? "good" : "busy", open, isDone ? `All ${number(open.expected)} loaded` : loaded(open),
      progress(open), list("Still to come", open.missing, MOST_LINES - Boolean(wasWrong)), wasWrong && lastly(closed)];
  }
  // Once another load has been here, green would be taken for that one's.
  const isLatest = closed && (lastOpen ?? closed.load) === closed.load;
  if (isLatest && isRight(closed) && ageOf(closed) < (closed.uncertain ? WRONG_SHOWN_MS : RIGHT_SHOWN_MS)) {
    return [closed.uncertain ? "warn" : "good", closed, closed.uncertain ? "Check by hand" : "Complete",
      html("p", {}, `${loaded(closed)} loaded`), doubt(closed)];
  }
  return ["idle", null, door.checked ? "No load" : "No loads are checked here", closed && lastly(closed)];
}

function render() {
  if (refusal?.status === 401) {
    main.className = "";
    return show(main, signInForm(() => ask().then(render), true));
  }
  const [tone, load, headline, ...rest] = scene();
  document.title = `${door?.door ?? "Door"}: ${headline}`;
  main.className = `screen is-${tone}`;
  show(main,
    html("div", { class: "top" },
      html("h1", {}, door?.door ?? "Door"),
      load && html("p", {}, `Load ${load.load}`),
      door && tone !== "lost" && html("time", {}, minute(now()))),
    html("div", { class: "scene" },
      html("h2", { "aria-live": "assertive" }, icon(tone === "lost" ? "warn" : tone), html("span", {}, headline)),
      rest));
}

/** Where the browser allows it, the display does not go to sleep. */
const stayAwake = () => navigator.wakeLock?.request("screen").catch(() => {});

document.addEventListener("visibilitychange", () => {
  render();
  stayAwake();
});
setInterval(render, 500);
stayAwake();
for (;; await pause(refusal ? 2000 : ASK_EVERY_MS)) {
  await ask();
  render();
}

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
const MOST_LINES = 3;

const main = document.querySelector("main");
const name = location.pathname.split("/").pop();
let door, refusal;
// The wall clock goes on while a tablet sleeps, and the other cannot be put back.
let answered = { wall: Date.now(), steady: performance.now() };

const silence = () => Math.max(Date.now() - answered.wall, performance.now() - answered.steady);

async function ask() {
  try {
    const answer = await get(`doors/${name}`, { patience: PATIENCE_MS });
    setClock(answer);
    // A slow history leaves the verdict out, and it still holds if no load has been opened since.
    if (!door?.open) answer.closed ??= door?.closed;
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

/** Pallets differ in the last digits of their SSCC, so those are what a driver reads. */
const emphasised = (label) =>
  /^\d{18}$/.test(label) ? [html("span", { class: "lead" }, label.slice(0, -6)), label.slice(-6)] : label;

function progress({ matched, expected }) {
  const steps = expected <= 40 ? Math.max(expected, 1) : 1;
  return html("div", { class: "progress", "aria-hidden": "true", style: { "--steps": steps } },
    html("div", { style: { width: `${(100 * matched) / Math.max(expected, 1)}%` } }));
}

const loaded = ({ matched, expected }) => `${number(matched)} of ${number(expected)}`;

/** The tone, the headline and the rest. What is worst goes first. */
function scene() {
  if (refusal) return ["lost", "Not available", html("p", {}, refusal.message)];
  if (silence() > LOST_AFTER_MS) {
    const since = door && ` since ${minute(now() - silence())}`;
    return ["lost", "No connection", html("p", {}, `This screen has heard nothing${since ?? ""}. Do not rely on it.`)];
  }
  if (!door) return ["idle", "Connecting"];
  const { open, closed, wrong, problems } = door;
  if (wrong.count > 0) {
    return ["bad", open ? `Wrong ${door.class ?? "tag"}` : "No load is open", list("Take off", wrong, 2),
      open && html("p", {}, `${loaded(open)} loaded`)];
  }
  if (problems.length > 0) {
    return ["warn", "Check by hand", problems.slice(0, 2).map((problem) => html("p", {}, problem)),
      open && html("p", {}, `${loaded(open)} seen so far`)];
  }
  if (open) {
    const isDone = open.matched === open.expected && open.expected > 0;
    return [isDone ? "good" : "busy", isDone ? `All ${number(open.expected)} loaded` : loaded(open),
      progress(open), list("Still to come", open.missing)];
  }
  const isRight = closed && closed.missing.count + closed.extra.count === 0;
  const isSure = isRight && !closed.uncertain;
  if (closed && now() - Date.parse(closed.end) < (isSure ? RIGHT_SHOWN_MS : WRONG_SHOWN_MS)) {
    const doubt = closed.uncertain && html("p", {}, "The door was blind for a while");
    if (isRight) return [isSure ? "good" : "warn", isSure ? "Complete" : "Check by hand", html("p", {}, `${loaded(closed)} loaded`), doubt];
    return ["bad", closed.missing.count > 0 ? "Closed short" : "Closed with extra",
      html("div", { class: "lists" }, list("Missing", closed.missing), list("Extra", closed.extra)), doubt];
  }
  return ["idle", door.checked ? "No load" : "No loads are checked here",
    closed && html("p", {}, `Last: ${closed.load}, ${isRight ? "complete" : "wrong"}, ${moment(closed.end)}`)];
}

function render() {
  if (refusal?.status === 401) {
    main.className = "";
    return show(main, signInForm(() => ask().then(render), true));
  }
  const [tone, headline, ...rest] = scene();
  const load = !["lost", "idle"].includes(tone) && (door.open ?? (door.wrong.count === 0 && door.closed));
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

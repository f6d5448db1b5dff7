// The supervisor's and the engineer's screens: their addresses, their frame, and their refreshing.
//
// A view takes its address's parts and query. It gives a `title`, the `sources` that it needs as
// paths, and `render`, which gets what has come of each beside `status` and `session`. It may
// give `everyMs`, for sources that must be fresher than most.

import { Refusal, address, get, pause, setToken, token, withQuery } from "./api.js";
import { html, icon, show } from "./dom.js";
import { moment, now, second, setClock } from "./format.js";
import { badge, go } from "./parts.js";
import { drawPlots } from "./plot.js";
import { signInForm } from "./sign-in.js";
import { encoders } from "./views/encoders.js";
import { history } from "./views/history.js";
import { journey } from "./views/journey.js";
import { load } from "./views/load.js";
import { loads } from "./views/loads.js";
import { outputs } from "./views/outputs.js";
import { overview } from "./views/overview.js";
import { readers } from "./views/readers.js";
import { rules } from "./views/rules.js";
import { search } from "./views/search.js";
import { stock } from "./views/stock.js";

const VIEWS = new Map(Object.entries({ "": overview, loads, load, stock, encoders, history, tag: journey, search, readers, rules, outputs }));
const MENU = [["", "Overview"], ["loads", "Loads"], ["stock", "Stock"], ["encoders", "Encoding"], ["history", "History"],
  ["readers", "Readers"], ["rules", "Rules"], ["outputs", "Outputs"]];

const STATUS_EVERY_MS = 1000;
const STATUS_PATIENCE_MS = 3000;
const SOURCE_EVERY_MS = 2000;
/** An answer that was slow to come is asked for less often, by this factor. */
const RESTRAINT = 10;

const [header, main, footer] = ["header", "main", "footer"].map((name) => document.querySelector(name));
const daemon = { status: null, session: null, isLocked: false, lostAt: null };
let current;

function decode(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/** An address that names no view is something to search for. */
function route() {
  const hash = location.hash.slice(1);
  const [, name = "", part = "", query = ""] = /^\/([^/?]*)\/?([^?]*)\??(.*)$/.exec(hash) ?? [];
  if (hash && !(hash.startsWith("/") && VIEWS.has(name))) return { name: "search", part: "", query: { q: decode(hash) } };
  return { name, part: decode(part), query: Object.fromEntries(new URLSearchParams(query)) };
}

function open() {
  const [before, at] = [current, route()];
  const view = VIEWS.get(at.name)(at, render);
  const isElsewhere = before?.name !== at.name || before.part !== at.part;
  // What a changed filter leaves alone stays on the screen.
  const kept = Object.entries(view.sources).filter(([key, path]) => before?.view.sources[key] === path);
  current = { ...at, view, data: Object.fromEntries(kept.map(([key]) => [key, before.data[key]])) };
  if (isElsewhere) main.replaceChildren();
  render();
  if (isElsewhere && before) {
    main.focus({ preventScroll: true });
    scrollTo(0, 0);
  } else if (before && document.activeElement === document.body) {
    main.focus({ preventScroll: true });
  }
  for (const [key, path] of Object.entries(view.sources)) follow(current, key, path);
}

/** Keeps one source fresh while its view is open. A refusal stands in for the answer. */
async function follow(opened, key, path) {
  while (current === opened) {
    const started = performance.now();
    let wait = 300;
    if (!document.hidden && !daemon.isLocked && !daemon.lostAt) {
      try {
        opened.data[key] = await get(path);
        wait = Math.max(opened.view.everyMs ?? SOURCE_EVERY_MS, RESTRAINT * (performance.now() - started));
      } catch (error) {
        if (error instanceof Refusal && error.status !== 401) [opened.data[key], wait] = [error, SOURCE_EVERY_MS];
      }
      render();
    }
    await pause(wait);
  }
}

async function refreshStatus() {
  try {
    const answers = ["status", "session"].map((path) => get(path, { patience: STATUS_PATIENCE_MS }));
    const [status, session] = await Promise.all(answers);
    setClock(session);
    Object.assign(daemon, { status, session, isLocked: false, lostAt: null });
  } catch (error) {
    daemon.isLocked = error.status === 401;
    daemon.lostAt = daemon.isLocked ? null : daemon.lostAt ?? now();
  }
  render();
}

function find(event) {
  event.preventDefault();
  const q = event.target.elements.q.value.trim();
  if (q) go(withQuery("search", { q }));
}

function signOut() {
  setToken(null);
  refreshStatus();
}

function renderHeader({ status, session, lostAt }) {
  const state = lostAt ? badge("bad", "No connection")
    : status?.state === "ok" ? badge("good", "System ok") : status && badge("warn", "System degraded");
  const section = { load: "loads" }[current.name] ?? current.name;
  const menu = MENU.filter(([name]) => name !== "encoders" || session?.encoders.length > 0);
  show(header,
    html("div", { class: "bar" },
      html("a", { class: "brand", href: "#/" },
        html("img", { src: address("page/icon.svg"), alt: "", width: 26, height: 26 }), html("span", {}, status?.site ?? "tagwarden")),
      html("form", { role: "search", onsubmit: find },
        html("input", { name: "q", type: "search", "aria-label": "Search", spellcheck: "false", autocomplete: "off",
          placeholder: "Label, product or load", value: current.name === "search" && current.query.q }),
        html("button", {}, "Find")),
      html("div", { class: "state", role: "status" }, state),
      html("nav", { "aria-label": "Views" }, menu.map(([name, title]) =>
        html("a", { href: `#/${name}`, "aria-current": name === section && "page" }, title)))),
    lostAt && html("p", { class: "lost", role: "alert" }, icon("bad"),
      status ? `No answer from the daemon since ${second(lostAt)}. What is below may be out of date.` : "The daemon does not answer."));
}

function render() {
  const { status, session, isLocked, lostAt } = daemon;
  header.hidden = footer.hidden = isLocked;
  main.classList.toggle("stale", lostAt != null);
  if (isLocked) return show(main, signInForm(refreshStatus, false));
  renderHeader(daemon);
  if (!status) return;
  document.title = `${current.view.title} · ${status.site}`;
  show(main, current.view.render({ ...current.data, status, session }));
  show(footer,
    html("span", {}, `tagwarden ${status.version}, up since ${moment(status.started)}. Times are in ${session.time_zone}.`),
    token() && html("button", { onclick: signOut }, session.key ? `Sign out ${session.key} (${session.role})` : "Sign out"));
  drawPlots(main);
}

addEventListener("hashchange", open);
addEventListener("resize", render);
open();
for (;; await pause(STATUS_EVERY_MS)) {
  if (!document.hidden || !daemon.status) await refreshStatus();
}

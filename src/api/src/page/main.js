// Talks to the daemon, and hands what it says to the parts of the page.

import { showDetection } from "./detections.js";
import { badge, byId, html, show } from "./dom.js";
import { showGraph } from "./graph.js";
import { showStatus } from "./status.js";
import { showTag } from "./tag.js";

const REFRESH_MS = 1000;
/** The graph changes only with a reload. */
const GRAPH_REFRESH_MS = 15_000;

const pause = (ms = REFRESH_MS) => new Promise((resolve) => setTimeout(resolve, ms));

class Refusal extends Error {}

async function get(path, signal = AbortSignal.timeout(10_000)) {
  const token = sessionStorage.getItem("token");
  // The page sends the token itself; leaving credentials out keeps the browser's own prompt away.
  const headers = token ? { authorization: `Bearer ${token}` } : {};
  const response = await fetch(path, { headers, signal, credentials: "omit" });
  if (response.ok) return response;
  const refusal = new Refusal((await response.json()).error);
  throw Object.assign(refusal, { status: response.status });
}

const getJson = async (path) => (await get(path)).json();

/** Runs `step` for ever. The status loop reports a daemon that is away, for all of them. */
async function repeat(step) {
  for (;; await pause()) {
    if (document.hidden) continue;
    await step().catch((error) => error instanceof Refusal || console.warn(error));
  }
}

async function refreshStatus() {
  const main = document.querySelector("main");
  const status = await getJson("status").catch((error) => {
    const locked = error.status === 401;
    byId("login").hidden = !locked;
    main.hidden ||= locked;
    main.classList.add("stale");
    const word = !locked ? "unreachable" : sessionStorage.getItem("token") ? "wrong token" : "locked";
    show("state", badge(word));
    throw error;
  });
  byId("login").hidden = true;
  main.hidden = false;
  main.classList.remove("stale");
  showStatus(status);
}

async function refreshGraph() {
  showGraph(await getJson("graph"));
  await pause(GRAPH_REFRESH_MS);
}

async function followDetections() {
  const response = await get("records?type=detection&recent=50", null);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let partial = "";
  for (let chunk; !(chunk = await reader.read()).done; ) {
    const lines = (partial + chunk.value).split("\n");
    partial = lines.pop();
    const records = lines.filter(Boolean).slice(-50).map((line) => JSON.parse(line));
    records.filter((record) => record.type === "detection").forEach(showDetection);
  }
}

const wantedTag = () => decodeURIComponent(location.hash.slice(1));

async function refreshTag() {
  const query = wantedTag();
  if (!query) return show("tag");
  try {
    const tag = await getJson(`tag?epc=${encodeURIComponent(query)}`);
    if (query === wantedTag()) showTag(tag);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    show("tag", html("p", { class: "warn" }, error.message));
  }
}

byId("login").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", byId("token").value.replace(/[^!-~]/g, ""));
});
byId("search").addEventListener("submit", (event) => {
  event.preventDefault();
  location.hash = encodeURIComponent(byId("query").value.trim());
});
addEventListener("hashchange", () => {
  byId("query").value = wantedTag();
  refreshTag();
});

[refreshStatus, refreshGraph, followDetections, refreshTag].forEach(repeat);
byId("query").value = wantedTag();

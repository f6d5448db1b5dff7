// The encoding stations: what each is doing, large enough for the person at its bench.

import { withQuery } from "../api.js";
import { html, icon } from "../dom.js";
import { byName, now, number } from "../format.js";
import { badge, card, heading, link, linkTo, meter, once, quiet, table, when } from "../parts.js";

/** How long the last label or job is still news at a station that has no work. */
const NEWS_MS = 120_000;
const MOST_ATTEMPTS = 8;

const JOB_TONES = { queued: "idle", running: "busy", done: "good", cancelled: "idle", failed: "bad" };

export const encoders = ({ part }) => ({
  title: part || "Encoding",
  sources: { answer: "encoders" },
  // A label takes a second or two, and its result must be seen before the next.
  everyMs: 400,
  render: ({ answer }) => [
    heading("Encoding", part && link("encoders", "All stations")),
    once(answer, ({ encoders: all }) => {
      const shown = byName(all).filter((it) => !part || it.name === part);
      return shown.length > 0 ? shown.map((it) => station(it, shown.length > 1))
        : quiet(part ? `There is no station named ${part}.` : "This site has no encoding station.");
    }),
  ],
});

const isOpen = (job) => job.state === "running" || job.state === "queued";

const progress = (job) => `${number(job.encoded)} of ${number(job.quantity)}`;

const sentence = (text) => text && text[0].toUpperCase() + text.slice(1);

/** A tone, a headline, and lines below it: the first of these that holds. */
function scene({ state, reason, jobs, recent: [last] }) {
  const job = jobs.find(isOpen);
  const ended = jobs.reduce((one, other) => (one?.created > other.created ? one : other), null);
  const isNews = last && now() - Date.parse(last.time) < NEWS_MS;
  if (state === "stopped") return ["bad", "Stopped", sentence(reason)];
  if (last?.ok === false && state !== "writing" && (isNews || last.job === job?.job)) {
    return ["bad", "Label failed", sentence(last.reason), sentence(reason)];
  }
  if (job) return ["busy", progress(job), state === "writing" ? "Writing" : sentence(reason) ?? "Waiting"];
  if (ended?.state === "failed") return ["bad", "Job failed", sentence(ended.reason), `${progress(ended)} encoded`];
  if (ended?.state === "done" && isNews) return ["good", "Job done", `${progress(ended)} encoded`];
  return ["idle", "No job", sentence(reason)];
}

function station(it, isOneOfSeveral) {
  const [tone, headline, ...lines] = scene(it);
  const job = it.jobs.find(isOpen);
  return card(it.name, html("span", { class: "actions" },
    isOneOfSeveral && linkTo("encoders", it.name, `Only ${it.name}`), link(withQuery("history", { type: "encoded" }), "All attempts")),
  html("div", { class: `station is-${tone}`, role: tone === "bad" && "alert" },
    html("p", { class: "headline" }, (tone === "bad" || tone === "good") && icon(tone), headline),
    lines.filter(Boolean).map((line) => html("p", {}, line)),
    job && [meter(job.encoded / Math.max(job.quantity, 1), "now"),
      html("p", { class: "aside" }, [job.what, tone !== "busy" && `${progress(job)} encoded`,
        job.rejected > 0 && `${number(job.rejected)} rejected`].filter(Boolean).join(" · "))]),
  html("div", { class: "columns apart" },
    html("div", { class: "list" }, html("h3", {}, "Latest labels"), attempts(it.recent.slice(0, MOST_ATTEMPTS))),
    html("div", { class: "list" }, html("h3", {}, "Jobs"), jobTable(it.jobs))));
}

const attempts = (recent) => table(["Time", "Result", "Label"], recent,
  (it) => [when(it.time), it.ok ? badge("good", "encoded") : badge("bad", "failed"),
    [it.ok ? linkTo("tag", it.epc, it.uri.replace(/^urn:epc:id:/, "")) : it.reason,
      it.tid && html("div", { class: "muted" }, html("code", {}, `TID ${it.tid}`))]],
  { key: (it) => `${it.time} ${it.tid}`, empty: "None yet." });

const jobTable = (jobs) => table(["Job", "State", "Encoded>", "Rejected>"], jobs,
  (it) => [[it.what, html("div", { class: "muted" }, html("code", {}, `job ${it.job}`))],
    [badge(JOB_TONES[it.state], it.state), it.reason && html("div", { class: "muted" }, it.reason)], progress(it), it.rejected],
  { key: (it) => it.job, empty: ["None. Start one with ", html("code", {}, "tagwarden encode"), "."] });

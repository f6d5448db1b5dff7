// Talks to the daemon. Every view polls, so no tab holds a connection, and none has to catch up.

const BASE = new URL("..", import.meta.url);

/** The daemon answered, and said no. */
export class Refusal extends Error {}

export const address = (path) => new URL(path, BASE);

export const token = () => sessionStorage.getItem("token") ?? localStorage.getItem("token");

/** With no `text`, it signs out. */
export function setToken(text, isKept) {
  [sessionStorage, localStorage].forEach((storage) => storage.removeItem("token"));
  if (text) (isKept ? localStorage : sessionStorage).setItem("token", text);
}

/** `patience` is in milliseconds, and covers the body too. */
export async function request(path, { patience = 30_000, key = token(), ...options } = {}) {
  // The page sends the token itself; leaving credentials out keeps the browser's own prompt away.
  const headers = key ? { authorization: `Bearer ${key}` } : {};
  const signal = patience ? AbortSignal.timeout(patience) : null;
  const response = await fetch(address(path), { headers, signal, credentials: "omit", ...options });
  if (response.ok) return response;
  throw Object.assign(new Refusal((await response.json()).error), { status: response.status });
}

export const get = async (path, options) => (await request(path, options)).json();

export const tell = (event) => request("events", { method: "POST", body: JSON.stringify(event) });

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** A path with those of the parameters that have a value. */
export function withQuery(path, parameters) {
  const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value));
  return query.size > 0 ? `${path}?${query}` : path;
}

/** A link cannot carry the token, so with one the file is fetched first. */
export async function download(path, name) {
  const href = token() ? URL.createObjectURL(await (await request(path, { patience: 0 })).blob()) : address(path);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

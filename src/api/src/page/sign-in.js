// The form that asks for a token.

import { Refusal, get, setToken, token } from "./api.js";
import { html, icon } from "./dom.js";

let problem = "";

/** `refresh` is called after each attempt. A screen on a wall is signed in for good by default. */
export function signInForm(refresh, isKeptByDefault) {
  async function onsubmit(event) {
    event.preventDefault();
    const { key, keep } = event.target.elements;
    const text = key.value.replace(/[^!-~]/g, "");
    try {
      await get("session", { key: text, patience: 5000 });
      setToken(text, keep.checked);
      problem = "";
    } catch (error) {
      problem = error instanceof Refusal ? "That token is wrong." : "The daemon does not answer.";
    }
    refresh();
  }
  const said = problem || (token() ? "The token that was saved here is no longer accepted." : "");
  return html("form", { class: "sign-in", onsubmit },
    html("h1", {}, "Sign in to tagwarden"),
    html("label", {}, "Token",
      html("input", { name: "key", type: "password", autocomplete: "current-password", required: true })),
    html("label", { class: "choice" },
      html("input", { name: "keep", type: "checkbox", checked: isKeptByDefault }), "Stay signed in on this device"),
    html("p", { class: "bad", role: "alert" }, said && [icon("bad"), said]),
    html("button", { class: "primary" }, "Sign in"));
}

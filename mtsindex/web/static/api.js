// Requests to web/app.py, for main.js and picker.js.
import { $, showMessage } from "./dom.js";

export async function send(path, options) {
  const response = await fetch(`api/${path}`, options).catch(() => {
    throw new Error("The server does not answer. Check that mtsindex serve is still running.");
  });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  throw new Error(error ?? `The server refused the request: ${response.statusText}.`);
}

export const getJson = async (path, options) => (await send(path, options)).json();

export const isBusy = () => document.body.ariaBusy === "true";

/** Runs one action at a time, and shows its failure as a message. */
export async function runAction(action) {
  if (isBusy()) return;
  document.body.ariaBusy = "true";
  showMessage("");
  const say = (text, delay) => setTimeout(() => ($("working").textContent = text), delay);
  const timers = [
    say("Working…", 300),
    say("Still working. A measure's first use compiles its code and builds its cache.", 4000),
  ];
  try {
    await action();
  } catch (error) {
    showMessage(error.message);
  } finally {
    timers.forEach(clearTimeout);
    $("working").textContent = "";
    document.body.ariaBusy = "false";
  }
}

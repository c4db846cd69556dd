// Requests to web/app.py, for every view.
import { $, element, showMessage } from "./dom.js";

export async function send(path, options) {
  const response = await fetch(`api/${path}`, options).catch(() => {
    throw new Error("The server does not answer. Check that mtsindex serve is still running.");
  });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  const message = error ?? `The server refused the request: ${response.statusText}.`;
  throw Object.assign(new Error(message), { status: response.status });
}

export const getJson = async (path, options) => (await send(path, options)).json();

export function post(path, body) {
  const headers = { "Content-Type": "application/json" };
  return send(path, { method: "POST", headers, body: JSON.stringify(body) });
}

export async function download(response, name) {
  const href = URL.createObjectURL(await response.blob());
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export const isBusy = () => document.body.ariaBusy === "true";

let queue = Promise.resolve();
let waiting = 0;

/** Runs an action after those before it, and shows its failure as a message. */
export function runAction(action) {
  waiting++;
  document.body.ariaBusy = "true";
  return (queue = queue.then(() => run(action)));
}

async function run(action) {
  showMessage("");
  const say = (text, delay) => setTimeout(() => ($("working").textContent = text), delay);
  const timers = [
    say("Working…", 300),
    say("Still working. The first use of a measure or a long recording takes longer.", 4000),
  ];
  try {
    await action();
  } catch (error) {
    showMessage(error.message);
  } finally {
    timers.forEach(clearTimeout);
    $("working").textContent = "";
    document.body.ariaBusy = String(--waiting > 0);
  }
}

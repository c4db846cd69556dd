// The entry point: switches screens, handles keys, and sends each action to web/app.py.
import { getJson, isBusy, runAction, send } from "./api.js";
import { $, counted, element, showMessage } from "./dom.js";
import { setUpPicker } from "./picker.js";
import { Results } from "./results.js";
import { Settings } from "./settings.js";

let results, settings;

function showScreen(name) {
  for (const screen of ["empty", "picker", "search"]) $(screen).hidden = screen !== name;
  $("new-query").hidden = name !== "search";
  $("back").hidden = !results?.view;
}

function show(view) {
  sessionStorage.setItem("search", view.token);
  results.show(view);
  settings.show(view);
  showScreen("search");
  if ($("settings").contains(document.activeElement)) return; // more changes may follow
  results.select(0);
  scrollTo(0, 0);
}

function start(query, file) {
  const body = new FormData();
  body.set("request", JSON.stringify({ query, settings: settings.readForNewQuery() }));
  if (file) body.set("file", file);
  return runAction(async () => show(await getJson("searches", { method: "POST", body })));
}

function post(action, extra) {
  const { token, version } = results.view;
  const body = JSON.stringify({ version, ratings: results.pending, ...extra });
  const headers = { "Content-Type": "application/json" };
  return send(`searches/${token}/${action}`, { method: "POST", headers, body });
}

const postAndShow = async (action, extra) => show(await (await post(action, extra)).json());

async function applySettings() {
  await runAction(() => postAndShow("settings", { settings: settings.read() }));
  settings.show(); // after a refusal, the form goes back to what is in force
}

async function download(name) {
  const href = URL.createObjectURL(await (await post(name)).blob());
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function rateAndMove(rating) {
  results.rate(rating);
  results.move(1);
}

const KEYS = new Map([
  ...[0, 1, 2, 3].map((rating) => [String(rating), () => rateAndMove(rating)]),
  ["backspace", () => results.rate(null)],
  ["arrowleft", () => results.move(-1)],
  ["arrowright", () => results.move(1)],
  ["arrowup", () => results.moveRows(-1)],
  ["arrowdown", () => results.moveRows(1)],
  ["e", () => results.enlarge()],
  ["r", () => $("refine").click()],
  ["u", () => $("undo").click()],
  ["n", () => $("new-query").click()],
]);

function onKey(event) {
  const action = KEYS.get(event.key?.toLowerCase());
  const usesKey = event.key?.startsWith("Arrow") ? "input, select" : "input:not([type=checkbox])";
  const elsewhere = $("search").hidden || $("detail").open || event.target.matches(usesKey);
  if (!action || elsewhere || isBusy() || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
}

function describe({ name, items, channels, lengths: { shortest, longest } }) {
  document.title = `${name} · mtsindex`;
  $("name").textContent = name;
  if (!items) return;
  const from = shortest < longest ? `${shortest.toLocaleString("en")} to ` : "";
  const facts = [counted(items, "item"), counted(channels.length, "channel")];
  $("summary").textContent = [...facts, from + counted(longest, "step")].join(" · ");
}

async function open() {
  const database = await getJson("database");
  describe(database);
  if (!database.items) return showScreen("empty");
  results = new Results(database);
  settings = new Settings(database, applySettings);
  setUpPicker(database, start);
  const token = sessionStorage.getItem("search");
  const view = token && (await getJson(`searches/${token}`).catch(() => null));
  if (view) show(view);
  else showScreen("picker");
}

$("dismiss").onclick = () => showMessage("");
$("new-query").onclick = () => showScreen("picker");
$("back").onclick = () => showScreen("search");
$("refine").onclick = () => runAction(() => postAndShow("rate"));
$("undo").onclick = () => runAction(() => postAndShow("undo"));
$("download-results").onclick = () => runAction(() => download("results.csv"));
$("download-loop").onclick = () => runAction(() => download("loop.json"));
document.addEventListener("keydown", onKey);
runAction(open);

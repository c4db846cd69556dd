// The entry point: shows the view that the address names, and passes keys on to it.
import { go, readAddress } from "./address.js";
import { getJson, isBusy, runAction } from "./api.js";
import { $, counted, showMessage } from "./dom.js";
import { Picker } from "./picker/picker.js";
import { Rating } from "./rating/rating.js";
import { SavedSearches } from "./rating/saved.js";
import { Recording } from "./recording/recording.js";

// Each is named as its <main>, and has `open(address)`. It may have `keys` and `leave()`.
const views = new Map();
let shown = null;

function showScreen(name) {
  for (const main of document.querySelectorAll("main")) main.hidden = main.id !== name;
  $("new-query").hidden = !["search", "recording"].includes(name);
  if (views.get(name) !== shown) scrollTo(0, 0);
  shown = views.get(name);
}

async function followAddress() {
  const address = readAddress();
  const name = views.has(address.view) ? address.view : "picker";
  shown?.leave?.();
  try {
    await views.get(name).open(address);
    showScreen(name);
    shown.focus?.();
  } catch (error) {
    showScreen("picker");
    await shown.open({});
    throw error;
  }
}

function onKey(event) {
  const key = event.key?.toLowerCase();
  const action = key === "n" && shown?.keys ? () => go({}) : shown?.keys?.get(key);
  const typedIn = "input:not([type=checkbox], [type=radio])";
  const usesKey = key?.startsWith("arrow") ? "input, select" : typedIn;
  const elsewhere = $("detail").open || event.target.matches(usesKey);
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
  const saved = new SavedSearches(database.identity);
  const rating = new Rating(database, saved);
  views.set("search", rating);
  views.set("picker", new Picker(database, saved, (query, file) => rating.start(query, file)));
  views.set("recording", new Recording(database));
  addEventListener("popstate", () => runAction(followAddress));
  await followAddress();
}

$("dismiss").onclick = () => showMessage("");
$("new-query").onclick = () => go({});
document.addEventListener("keydown", onKey);
runAction(open);

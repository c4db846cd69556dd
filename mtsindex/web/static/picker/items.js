// The labels and the pages of items, for picker.js.
import { amendAddress, go, pushAddress, readAddress } from "../address.js";
import { getJson } from "../api.js";
import { $, clipped, counted, element, showMessage } from "../dom.js";
import { plot } from "../plots.js";

const RECORDING_STEPS = 1000; // from which a click opens an item, and does not search for it

export class ItemList {
  #search;
  #latest = 0;
  #labels = null;

  constructor(search) {
    this.#search = search;
    let typing;
    $("filter").oninput = () => {
      amendAddress({ text: $("filter").value, label: null, page: null });
      clearTimeout(typing);
      typing = setTimeout(() => this.#refresh(), 200);
    };
    $("preview-channel").onchange = () => this.#refresh();
  }

  open(address) {
    $("filter").value = address.text ?? "";
    this.#labels ??= this.#showLabels().catch((error) => showMessage(error.message)); // may be slow
    return this.#show(address);
  }

  #refresh() {
    this.#show(readAddress()).catch((error) => showMessage(error.message));
  }

  #change(changes) {
    pushAddress(changes);
    this.#refresh();
  }

  async #showLabels() {
    const { labels, others } = await getJson("labels");
    labels.sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true }));
    const chips = labels.map(([label, count]) => {
      const number = element("span", { class: "quiet" }, count.toLocaleString("en"));
      const chip = element("button", { value: label }, clipped("span", label), " ", number);
      chip.onclick = () => {
        $("filter").value = "";
        this.#change({ label: chip.ariaPressed === "true" ? null : label, text: null, page: null });
      };
      return chip;
    });
    if (others) chips.push(element("span", { class: "quiet" }, `and ${counted(others, "other")}`));
    $("labels").replaceChildren(...chips);
    markLabel(readAddress().label);
  }

  async #show({ text = "", label, page }) {
    const [request, number] = [++this.#latest, Math.max(parseInt(page) || 0, 0)];
    const query = new URLSearchParams({ text, page: number, channel: $("preview-channel").value });
    if (label !== undefined) query.set("label", label);
    const { items, more } = await getJson(`items?${query}`);
    if (request !== this.#latest) return;
    const none = element("p", { class: "quiet" }, "No item has this label, or this in its id.");
    $("item-list").replaceChildren(...(items.length ? items.map((x) => this.#tile(x)) : [none]));
    markLabel(label);
    $("pages").hidden = !number && !more;
    $("page-number").textContent = `Page ${number + 1}`;
    $("previous").disabled = !number;
    $("next").disabled = !more;
    $("previous").onclick = () => this.#change({ page: number - 1 });
    $("next").onclick = () => this.#change({ page: number + 1 });
  }

  #tile({ key, id, label, steps, line }) {
    const actions = [
      ["Find similar items", () => this.#search({ item: key })],
      ["Open as a recording", () => go({ view: "recording", item: key })],
    ];
    const [[title, usual], [otherTitle, other]] =
      steps < RECORDING_STEPS ? actions : actions.reverse();
    const facts = [label, counted(steps, "step")].filter((each) => each !== null).join(" · ");
    const parts = [
      clipped("strong", id, "id"),
      clipped("span", facts, "quiet"),
      plot({ hit: line }),
    ];
    const first = element("button", { class: "thumbnail", title }, ...parts);
    const second = element("button", { class: "other" }, otherTitle);
    [first.onclick, second.onclick] = [usual, other];
    return element("div", { class: "tile" }, first, second);
  }
}

function markLabel(label) {
  for (const chip of $("labels").querySelectorAll("button")) {
    chip.ariaPressed = String(chip.value === label);
  }
}

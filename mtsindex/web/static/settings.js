// The form that chooses the measure and the strategy. main.js creates it.

import { $, element } from "./dom.js";

const LONG = 512; // steps, beyond which learning a band would keep a person waiting

export class Settings {
  #database;
  #chosen = { channels: null, normalize: false }; // by the user, not forced by a query
  #view = null;

  constructor(database, apply) {
    this.#database = database;
    $("measure").append(...Object.keys(database.measures).map((name) => new Option(name)));
    $("measure").value = database.defaultMeasure;
    if (database.lengths.mean > LONG) $("length").value = LONG;
    $("channel-choice").hidden = database.channels.length === 1;
    $("scale").parentElement.hidden = database.channels.length === 1;
    $("settings").onsubmit = (event) => event.preventDefault();
    $("settings").onchange = ({ target }) => target.type === "checkbox" || apply();
    $("apply-channels").onclick = apply;
    $("explore").onclick = () => {
      $("strategy").value = "explore";
      apply();
    };
    $("all-channels").onclick = () => this.#boxes().forEach((box) => (box.checked = true));
    $("no-channels").onclick = () => this.#boxes().forEach((box) => (box.checked = false));
  }

  /** For the query that is shown. */
  read() {
    const name = $("measure").value;
    const { options, hasBand } = this.#database.measures[name];
    const strategy = hasBand ? $("strategy").value : "explore";
    const ticked = this.#boxes().filter((box) => box.checked);
    const measure = {
      name,
      normalize: JSON.parse($("normalize").value),
      scale: $("scale").value || null,
      channels: ticked.map((box) => Number(box.value)),
    };
    if (options.includes("length") && $("length").value) measure.length = Number($("length").value);
    if (hasBand && strategy === "explore") {
      const band = $("first-band").value.trim();
      measure.band = /^\d+$/.test(band) ? Number(band) : band;
    }
    return { strategy, measure };
  }

  /** For the next query, without the single channel and normalising that a drawing forces. */
  readForNewQuery() {
    const { strategy, measure } = this.read();
    const { channels, normalize } = this.#chosen;
    return { strategy, measure: { ...measure, channels: channels ?? [], normalize } };
  }

  show(view = this.#view) {
    this.#view = view;
    const { measure, query, compared } = view;
    const { channels: names, measures } = this.#database;
    const { options, hasBand } = measures[measure.name];
    if (!query.drawn) {
      const channels = compared.length < query.channels.length ? compared : null;
      this.#chosen = { channels, normalize: measure.normalize };
    }
    $("measure").value = measure.name;
    for (const option of $("measure").options) {
      option.disabled = compared.length === 1 && !measures[option.value].oneChannel;
    }
    if (hasBand) $("strategy").value = view.strategy;
    $("normalize").value = JSON.stringify(measure.normalize);
    $("scale").value = measure.scale ? "auto" : "";
    $("normalize").disabled = query.drawn;
    if (options.includes("length")) $("length").value = measure.length ?? "";
    const choosesBand = hasBand && view.strategy === "explore";
    if (choosesBand) $("first-band").value = measure.band;
    $("strategy").parentElement.hidden = !hasBand;
    $("first-band").parentElement.hidden = !choosesBand;
    $("length").parentElement.hidden = !options.includes("length");
    $("channel-summary").textContent = `Channels compared: ${compared.length} of ${names.length}`;
    const ticked = new Set(compared);
    $("channels").replaceChildren(
      ...query.channels.map((channel) => {
        const box = element("input", { type: "checkbox", value: channel });
        box.checked = ticked.has(channel);
        return element("label", { class: "clip", title: names[channel] }, box, names[channel]);
      }),
    );
  }

  #boxes() {
    return [...$("channels").querySelectorAll("input")];
  }
}

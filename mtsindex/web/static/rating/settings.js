// The form that chooses the measure and the strategy, for rating.js.
import { $, element } from "../dom.js";

/** A menu applies at once. What is typed or ticked waits for Enter, Apply or Refine. */
export class Settings {
  #names;
  #measures;
  #inForce;

  constructor(names, apply) {
    this.#names = names;
    const offerApply = () => ($("apply").hidden = !this.changes());
    const tickAll = (checked) => () => {
      this.#boxes().forEach((box) => (box.checked = checked));
      offerApply();
    };
    $("settings").oninput = ({ target }) => target.matches("select") || offerApply();
    $("settings").onchange = ({ target }) => target.matches("select") && apply();
    $("settings").onsubmit = (event) => {
      event.preventDefault();
      document.activeElement.blur(); // so that the next digits are ratings
      if (this.changes()) apply();
    };
    $("explore").onclick = () => {
      $("strategy").value = "explore";
      apply();
    };
    $("all-channels").onclick = tickAll(true);
    $("no-channels").onclick = tickAll(false);
  }

  /** The settings in the form, or undefined if they are those in force. */
  changes() {
    const settings = this.#read();
    return JSON.stringify(settings) === this.#inForce ? undefined : settings;
  }

  show({ measure, measures, strategy, query, compared }) {
    this.#measures = measures;
    const { options, hasBand } = measures[measure.name];
    const offered = Object.entries(measures).map(([name, { title, oneChannel }]) =>
      Object.assign(new Option(title, name), { disabled: compared.length === 1 && !oneChannel }),
    );
    $("measure").replaceChildren(...offered);
    $("measure").value = measure.name;
    $("strategy").value = strategy;
    $("normalize").value = JSON.stringify(measure.normalize ?? false);
    $("normalize").disabled = query.drawn;
    $("scale").value = measure.scale ? "auto" : "";
    $("length").value = measure.length ?? "";
    $("first-band").value = measure.band ?? "";
    $("first-band").disabled = strategy === "paper";
    $("first-band").title =
      strategy === "paper" ? "Refining the query starts with no warping." : "";
    const several = query.channels.length > 1;
    const shown = {
      strategy: hasBand,
      normalize: options.includes("normalize"),
      scale: options.includes("scale") && several,
      "first-band": options.includes("band"),
      length: options.includes("length"),
      channels: options.includes("channels") && several,
    };
    for (const [id, isShown] of Object.entries(shown)) $(id).parentElement.hidden = !isShown;
    this.#showChannels(query.channels, compared);
    this.#inForce = JSON.stringify(this.#read());
    $("apply").hidden = true;
  }

  #showChannels(channels, compared) {
    const [names, ticked] = [this.#names, new Set(compared)];
    $("channel-summary").textContent = `Channels compared: ${compared.length} of ${names.length}`;
    $("channels").replaceChildren(
      ...channels.map((channel) => {
        const box = element("input", { type: "checkbox", value: channel });
        box.checked = ticked.has(channel);
        return element("label", { class: "clip", title: names[channel] }, box, names[channel]);
      }),
    );
  }

  #read() {
    const name = $("measure").value;
    const { options, hasBand } = this.#measures[name];
    const band = $("first-band").value.trim();
    const values = {
      normalize: JSON.parse($("normalize").value),
      scale: $("scale").value || null,
      channels: this.#boxes().flatMap((box) => (box.checked ? [Number(box.value)] : [])),
      length: $("length").value ? Number($("length").value) : undefined,
      band: /^\d+$/.test(band) ? Number(band) : band || undefined,
    };
    const measure = { name, ...Object.fromEntries(options.map((each) => [each, values[each]])) };
    return { strategy: hasBand ? $("strategy").value : "explore", measure };
  }

  #boxes() {
    return [...$("channels").querySelectorAll("input")];
  }
}

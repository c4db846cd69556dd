// Draws a search, and holds the ratings that the server has not learned from yet, for main.js.

import { $, clipped, counted, element } from "./dom.js";
import { bandPlot, channelPlots } from "./plots.js";

const MEANINGS = ["Not relevant", "Somewhat relevant", "Relevant", "Very relevant"];

export class Results {
  view = null;
  #names;
  #withBands;
  #pending = new Map();
  #current = 0;

  constructor({ channels, measures }) {
    this.#names = channels;
    this.#withBands = Object.keys(measures).filter((name) => measures[name].hasBand);
    $("focus-channel").onchange = () => this.#draw();
    $("close-detail").onclick = () => $("detail").close();
    $("query-plot").onclick = () => {
      const { title, now, first } = this.view.query;
      this.#showDetail(title, [counted(now.steps, "step")], { first, query: now });
    };
  }

  get pending() {
    return Object.fromEntries(this.#pending);
  }

  show(view) {
    this.view = view;
    this.#pending.clear();
    this.#current = 0;
    const { shown, compared } = view;
    const focus = $("focus-channel");
    const before = focus.value;
    const all = shown.length < compared.length ? `First ${shown.length} channels` : "All channels";
    const options = shown.map((channel) => new Option(this.#names[channel], channel));
    focus.replaceChildren(new Option(all, ""), ...options);
    focus.value = shown.map(String).includes(before) ? before : "";
    focus.hidden = shown.length === 1;
    $("round").textContent = `Round ${view.round}`;
    $("undo").disabled = view.round === 1;
    $("done").hidden = !view.done;
    $("explore").hidden = !view.hits.length;
    $("done-text").textContent = view.hits.length
      ? "Refining the query has nothing more to show."
      : "No other item is left to rate.";
    $("query-title").textContent = view.query.title;
    $("query-note").textContent = view.query.note;
    $("query-legend").hidden = !view.query.first;
    this.#drawBand();
    this.#draw();
  }

  select(at, focus = true) {
    const cards = [...$("hits").children];
    this.#current = Math.max(0, Math.min(at, cards.length - 1));
    cards.forEach((card, place) => card.classList.toggle("current", place === this.#current));
    if (focus) cards[this.#current]?.focus();
  }

  move(steps) {
    this.select(this.#current + steps);
  }

  moveRows(rows) {
    this.move(rows * getComputedStyle($("hits")).gridTemplateColumns.split(" ").length);
  }

  /** Null takes back a rating that has not been sent. */
  rate(rating, at = this.#current) {
    const hit = this.view.hits[at];
    if (!hit) return;
    if (rating === null) this.#pending.delete(hit.key);
    else this.#pending.set(hit.key, rating);
    this.#showRatings();
  }

  enlarge(at = this.#current) {
    const hit = this.view.hits[at];
    if (!hit?.trace) return;
    const facts = [
      `${this.view.scoreName} ${hit.distance}`,
      counted(hit.trace.steps, "step"),
      ...hit.metadata.map(([name, value]) => `${name}: ${value}`),
    ];
    const title = hit.label === null ? hit.id : `${hit.id} · ${hit.label}`;
    this.#showDetail(title, facts, { query: this.view.query.now, hit: hit.trace });
  }

  #showDetail(title, facts, traces) {
    $("detail-title").textContent = title;
    $("detail-facts").textContent = facts.join(" · ");
    $("detail-plot").replaceChildren(channelPlots("detail", this.#channels(), traces));
    $("detail").showModal();
  }

  #channels() {
    const focus = $("focus-channel").value;
    return this.view.shown
      .map((channel, at) => ({ channel, at, name: this.#names[channel] }))
      .filter(({ channel }) => focus === "" || channel === Number(focus));
  }

  #draw() {
    const { now, first } = this.view.query;
    $("query-plot").replaceChildren(channelPlots("side", this.#channels(), { first, query: now }));
    $("hits").replaceChildren(...this.view.hits.map((hit, at) => this.#card(hit, at)));
    this.select(this.#current, false);
    this.#showRatings();
  }

  #drawBand() {
    const { band, firstBand } = this.view;
    if (!band) {
      $("band-plot").replaceChildren();
      $("band-text").textContent = `Only ${this.#withBands.join(" or ")} has a band to learn.`;
      return;
    }
    const changed = String(band.rows) !== String(firstBand.rows);
    $("band-plot").replaceChildren(bandPlot(band, changed ? firstBand : null));
    $("band-text").textContent = [
      band.widest
        ? `Time may shift by up to ${band.widest} of ${counted(band.length, "step")}.`
        : "No shift in time is allowed.",
      changed
        ? "Learned from your ratings. The first band is dashed."
        : "It can change once you have rated both good and bad results.",
    ].join("\n\n");
  }

  #card(hit, at) {
    const buttons = MEANINGS.map((meaning, rating) => {
      const names = { title: meaning, "aria-label": `${rating}: ${meaning}` };
      const button = element("button", names, String(rating));
      button.onclick = () => this.rate(this.#pending.get(hit.key) === rating ? null : rating, at);
      return button;
    });
    const header = element(
      "header",
      {},
      element("span", { class: "rank" }, String(at + 1)),
      clipped("strong", hit.id, "id"),
      hit.label === null ? null : clipped("span", hit.label, "label"),
      element("span", { class: "distance quiet" }, `${this.view.scoreName} ${hit.distance}`),
      element("div", { class: "ratings", role: "group", "aria-label": "Rating" }, ...buttons),
    );
    const plots = hit.trace
      ? channelPlots("card", this.#channels(), { query: this.view.query.now, hit: hit.trace })
      : element("p", { class: "quiet" }, "This item has been deleted.");
    plots.onclick = () => this.enlarge(at);
    const card = element("li", { class: "card panel", tabindex: -1 }, header, plots);
    card.addEventListener("focusin", () => this.select(at, false));
    return card;
  }

  #showRatings() {
    const { hits, rated, relevant } = this.view;
    hits.forEach((hit, at) => {
      const chosen = this.#pending.get(hit.key) ?? hit.rating;
      const buttons = $("hits").children[at].querySelectorAll(".ratings button");
      buttons.forEach((button, rating) => (button.ariaPressed = String(rating === chosen)));
    });
    const parts = [
      rated && `${relevant} relevant of ${rated} rated`,
      this.#pending.size && counted(this.#pending.size, "new rating"),
    ];
    $("progress").textContent = parts.filter(Boolean).join(" · ") || "Rate results, then refine";
    $("refine").disabled = !this.#pending.size;
  }
}

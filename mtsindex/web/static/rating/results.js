// Draws a search's cards and side panels, and takes ratings, for rating.js.
import { $, clamped, clipped, counted, element } from "../dom.js";
import { bandPlot, channelPlots } from "../plots.js";

const MEANINGS = ["Not relevant", "Somewhat relevant", "Relevant", "Very relevant"];

export class Results {
  view = null;
  #names;
  #actions;
  #drafts = {};
  #typed = []; // each rating typed in a row: its card, and the draft that it replaced
  #current = 0;

  /** `actions` has `enlarge(hit)`, and `keep(drafts)`, which is called at each change. */
  constructor(names, actions) {
    this.#names = names;
    this.#actions = actions;
    $("focus-channel").onchange = () => this.#draw();
  }

  /** The drafts that can be seen. The others wait until their cards come back. */
  get pending() {
    const keys = this.view.hits.map((hit) => hit.key).filter((key) => key in this.#drafts);
    return Object.fromEntries(keys.map((key) => [key, this.#drafts[key]]));
  }

  /** `drafts` has the ratings, by key, that the search has not learned from yet. */
  show(view, drafts) {
    this.view = view;
    this.#drafts = { ...drafts };
    this.#typed = [];
    this.#current = 0;
    const { shown, compared } = view;
    const focus = $("focus-channel");
    const before = focus.value;
    const all = shown.length < compared.length ? `First ${shown.length} channels` : "All channels";
    const options = shown.map((channel) => new Option(this.#names[channel], channel));
    focus.replaceChildren(new Option(all, ""), ...options);
    focus.value = shown.map(String).includes(before) ? before : "";
    focus.hidden = shown.length === 1;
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
    this.#current = clamped(at, 0, cards.length - 1);
    cards.forEach((card, place) => card.classList.toggle("current", place === this.#current));
    if (focus) cards[this.#current]?.focus();
  }

  move(steps) {
    this.#typed = [];
    this.select(this.#current + steps);
  }

  moveRows(rows) {
    this.move(rows * getComputedStyle($("hits")).gridTemplateColumns.split(" ").length);
  }

  type(rating) {
    const hit = this.view.hits[this.#current];
    if (!hit) return;
    this.#typed.push([this.#current, this.#drafts[hit.key]]);
    this.#rate(hit, rating);
    this.select(this.#current + 1);
  }

  /** Takes back the rating just typed or, after a move or a click, the current card's. */
  takeBack() {
    const [at, before] = this.#typed.pop() ?? [this.#current];
    if (!this.view.hits[at]) return;
    this.#rate(this.view.hits[at], before);
    this.select(at);
  }

  enlarge(at = this.#current) {
    const hit = this.view.hits[at];
    if (hit?.trace) this.#actions.enlarge(hit);
  }

  /** Those that are plotted. */
  channels() {
    const focus = $("focus-channel").value;
    return this.view.shown
      .map((channel, at) => ({ channel, at, name: this.#names[channel] }))
      .filter(({ channel }) => focus === "" || channel === Number(focus));
  }

  #rate(hit, rating) {
    if (rating === undefined) delete this.#drafts[hit.key];
    else this.#drafts[hit.key] = rating;
    this.#showRatings();
    this.#actions.keep({ ...this.#drafts });
  }

  #draw() {
    const { now, first } = this.view.query;
    $("query-plot").replaceChildren(channelPlots("side", this.channels(), { first, query: now }));
    $("hits").replaceChildren(...this.view.hits.map((hit, at) => this.#card(hit, at)));
    this.select(this.#current, false);
    this.#showRatings();
  }

  #drawBand() {
    const { band, firstBand } = this.view;
    $("band-panel").hidden = !band;
    if (!band) return;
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
      button.onclick = () => {
        this.#typed = [];
        this.#rate(hit, this.#drafts[hit.key] === rating ? undefined : rating);
      };
      return button;
    });
    const header = element(
      "header",
      {},
      element("span", { class: "rank" }, String(at + 1)),
      clipped("strong", hit.id, "id"),
      hit.label === null ? null : clipped("span", hit.label, "label"),
      element(
        "div",
        { class: "verdict" },
        element("span", { class: "distance quiet" }, `${this.view.scoreName} ${hit.distance}`),
        element("div", { class: "ratings", role: "group", "aria-label": "Rating" }, ...buttons),
      ),
    );
    const plots = hit.trace
      ? channelPlots("card", this.channels(), { query: this.view.query.now, hit: hit.trace })
      : element("p", { class: "quiet" }, "This item has been deleted.");
    plots.onclick = () => this.enlarge(at);
    const card = element("li", { class: "card panel", tabindex: -1 }, header, plots);
    card.addEventListener("focusin", () => this.select(at, false));
    return card;
  }

  #showRatings() {
    const { hits, rated, relevant } = this.view;
    hits.forEach((hit, at) => {
      const chosen = this.#drafts[hit.key] ?? hit.rating;
      const buttons = $("hits").children[at].querySelectorAll(".ratings button");
      buttons.forEach((button, rating) => (button.ariaPressed = String(rating === chosen)));
    });
    const pending = Object.keys(this.pending).length;
    const parts = [
      rated && `${relevant} relevant of ${rated} rated`,
      pending && counted(pending, "new rating"),
    ];
    $("progress").textContent = parts.filter(Boolean).join(" · ") || "Rate results, then refine";
    $("refine").disabled = !pending;
  }
}

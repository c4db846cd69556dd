// The first view: earlier searches, and the three ways to choose a query.
import { addressOf, pushAddress } from "../address.js";
import { download, isBusy, post, runAction } from "../api.js";
import { $, clipped, counted, element, showMessage } from "../dom.js";
import { ratedCount, ratingsOf } from "../rating/saved.js";
import { DrawingPad } from "./drawing.js";
import { ItemList } from "./items.js";
import { setUpUpload } from "./upload.js";

export class Picker {
  #saved;
  #items;
  #tabs = [...document.getElementsByName("tab")];

  /** `start(query, file)` opens a search, or fails if the query is refused. */
  constructor(database, saved, start) {
    const search = (query) => isBusy() || runAction(() => start(query));
    this.#saved = saved;
    for (const tab of this.#tabs) {
      tab.onchange = () => {
        pushAddress({ tab: tab.value });
        this.#showTab(tab.value);
      };
    }
    for (const select of [$("preview-channel"), $("draw-channel")]) {
      select.append(...database.channels.map((name, at) => new Option(name, at)));
      select.value = database.mostVariedChannel;
      select.parentElement.hidden = database.channels.length === 1;
    }
    this.#items = new ItemList(search);
    setUpUpload(database.uploadBytes, start);
    setUpDrawing(search);
  }

  async open(address) {
    this.#showTab(this.#tabs.some((tab) => tab.value === address.tab) ? address.tab : "items");
    this.#showEarlier();
    await this.#items.open(address);
  }

  #showTab(name) {
    for (const tab of this.#tabs) {
      tab.checked = tab.value === name;
      $(`tab-${tab.value}`).hidden = !tab.checked;
    }
  }

  #showEarlier() {
    const rows = this.#saved
      .all()
      .filter(ratedCount)
      .map((search) => this.#row(search));
    $("earlier-list").replaceChildren(...rows);
    $("earlier").hidden = !rows.length;
  }

  #row(search) {
    const link = clipped("a", search.title);
    link.href = addressOf({ view: "search", search: search.id, item: search.query.item });
    const ratings = counted(ratedCount(search), "rating");
    const day = new Date(search.time).toLocaleDateString("en", { dateStyle: "medium" });
    const save = element("button", {}, "Download");
    save.onclick = () =>
      runAction(async () =>
        download(await post("ratings.csv", { ratings: ratingsOf(search) }), "ratings.csv"),
      );
    const forget = element("button", {}, "Forget");
    forget.onclick = async () => {
      if (confirm(`Forget the ${ratings} of “${search.title}”?`))
        await this.#saved.forget(search.id);
      this.#showEarlier();
    };
    return element(
      "li",
      {},
      link,
      element("span", { class: "quiet" }, `${ratings} · ${day}`),
      save,
      forget,
    );
  }
}

function setUpDrawing(search) {
  const pad = new DrawingPad($("pad"));
  $("clear").onclick = () => pad.clear();
  $("search-drawing").onclick = () => {
    const drawing = pad.curve();
    if (drawing.length < 2) showMessage("Draw a curve first: drag across the area.");
    else search({ drawing, channel: Number($("draw-channel").value) });
  };
}

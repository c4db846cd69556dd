// Keeps searches in the browser, for rating.js and picker.js, so that no rating is ever lost.
import { showMessage } from "../dom.js";

const UNRATED_KEPT = 20; // for Back
const NOT_KEPT = "This browser cannot keep the search. Download your ratings before you leave.";

/** A search is {id, query, fileName, title, history, drafts, time}. See web/rating/__init__.py. */
export class SavedSearches {
  #prefix;
  #unsaved = new Map(); // those that the browser refused

  constructor(database) {
    this.#prefix = `mtsindex/${database}/`;
  }

  get(id) {
    try {
      return this.#unsaved.get(id) ?? JSON.parse(localStorage.getItem(this.#prefix + id));
    } catch {
      return null;
    }
  }

  put(search) {
    try {
      const text = JSON.stringify({ ...search, time: Date.now() });
      localStorage.setItem(this.#prefix + search.id, text);
      this.#unsaved.delete(search.id);
    } catch {
      this.#unsaved.set(search.id, search);
      showMessage(NOT_KEPT);
    }
  }

  async add(search, file) {
    const unrated = this.all().filter((each) => !ratedCount(each));
    for (const { id } of unrated.slice(UNRATED_KEPT)) await this.forget(id);
    this.put(search);
    try {
      if (file) await (await this.#files()).put(`/${search.id}`, new Response(file));
    } catch {
      showMessage(NOT_KEPT);
    }
  }

  async fileOf({ id, fileName }) {
    const response = fileName && (await (await this.#files()).match(`/${id}`));
    return response ? new File([await response.blob()], fileName) : null;
  }

  async forget(id) {
    const hasFile = this.get(id)?.fileName;
    localStorage.removeItem(this.#prefix + id);
    if (hasFile) await (await this.#files()).delete(`/${id}`);
  }

  /** The latest first. */
  all() {
    let names = [];
    try {
      names = Object.keys(localStorage).filter((name) => name.startsWith(this.#prefix));
    } catch {} // storage is turned off, and `put` says so
    const searches = names.map((name) => this.get(name.slice(this.#prefix.length)));
    return searches.filter(Boolean).sort((a, b) => b.time - a.time);
  }

  /** Calls `listener(id)` when another tab changes a search. */
  onChange(listener) {
    addEventListener("storage", ({ key }) => {
      if (key?.startsWith(this.#prefix)) listener(key.slice(this.#prefix.length));
    });
  }

  #files() {
    return caches.open(this.#prefix);
  }
}

/** The latest rating of each item, by key, whether or not the search has learned from it. */
export const ratingsOf = ({ history, drafts }) =>
  Object.assign({}, ...history.map((each) => each.ratings), drafts);

export const ratedCount = (search) => Object.keys(ratingsOf(search)).length;

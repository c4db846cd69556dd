// The rating view: changes a search's history, and shows what the server makes of it.
import { amendAddress, go } from "../address.js";
import { download, getJson, isBusy, post, runAction } from "../api.js";
import { $ } from "../dom.js";
import { showHit, showQuery } from "./detail.js";
import { Results } from "./results.js";
import { Settings } from "./settings.js";

export class Rating {
  keys = new Map([
    ...[0, 1, 2, 3].map((rating) => [String(rating), () => this.#results.type(rating)]),
    ["backspace", () => this.#results.takeBack()],
    ["arrowleft", () => this.#results.move(-1)],
    ["arrowright", () => this.#results.move(1)],
    ["arrowup", () => this.#results.moveRows(-1)],
    ["arrowdown", () => this.#results.moveRows(1)],
    ["e", () => this.#results.enlarge()],
    ["r", () => $("refine").click()],
    ["u", () => $("undo").click()],
  ]);
  #saved;
  #results;
  #settings;
  #search = null;
  #tokens = new Map(); // by id, of the searches that the server held when last asked
  #started = null; // the id of a search that is drawn, and waits for its address

  constructor(database, saved) {
    const act = (action) => () => isBusy() || runAction(action);
    this.#saved = saved;
    this.#results = new Results(database.channels, {
      enlarge: (hit) => runAction(() => this.#enlarge(hit)),
      keep: (drafts) => saved.put((this.#search = { ...this.#search, drafts })),
    });
    this.#settings = new Settings(database.channels, () => runAction(() => this.#advance()));
    $("refine").onclick = act(() => this.#advance());
    $("undo").onclick = act(() => this.#undo());
    $("download-results").onclick = act(() => this.#download("results.csv"));
    $("download-loop").onclick = act(() => this.#download("loop.json"));
    $("query-plot").onclick = () => showQuery(this.#results.view, this.#results.channels());
    saved.onChange((id) => {
      const search = id === this.#search?.id && !$("search").hidden && saved.get(id);
      if (search) runAction(() => this.#show(search));
    });
    const narrow = matchMedia("(max-width: 820px)"); // where the panels come before the results
    const panels = document.querySelectorAll("aside > details");
    narrow.onchange = () => panels.forEach((panel) => (panel.open = !narrow.matches));
    narrow.onchange();
  }

  /** Starts a search and opens it. It fails, and stays where it is, if the query is refused. */
  async start(query, file) {
    this.#started = await this.#create(query, file);
    go({ view: "search", search: this.#started, item: query.item });
  }

  /** An item's search starts again if this browser does not have it. */
  async open({ search: id, item }) {
    const [search, started] = [this.#saved.get(id), this.#started];
    this.#started = null;
    if (id === started) return;
    if (search) await this.#show(search);
    else if (item) amendAddress({ search: await this.#create({ item }) });
    else throw new Error("This browser does not have that search. Start a new one.");
  }

  focus() {
    this.#results.select(0);
    scrollTo(0, 0);
  }

  leave() {
    $("detail").close();
  }

  async #create(query, file) {
    const id = crypto.randomUUID().slice(0, 13);
    const search = { id, query, fileName: file?.name, history: [], drafts: {} };
    const view = await this.#sendQuery(search, file);
    search.title = view.query.title;
    this.#draw(search, view);
    await this.#saved.add(search, file);
    return id;
  }

  async #sendQuery({ id, query, history }, file) {
    const body = new FormData();
    body.set("request", JSON.stringify({ query, history }));
    if (file) body.set("file", file);
    const view = await getJson("searches", { method: "POST", body });
    this.#tokens.set(id, view.token);
    return view;
  }

  async #post(search, action, extra) {
    const path = () => `searches/${this.#tokens.get(search.id)}/${action}`;
    const send = () => post(path(), { history: search.history, ...extra });
    if (this.#tokens.has(search.id)) {
      const response = await send().catch((error) => error.status === 404 || Promise.reject(error));
      if (response.ok) return response;
    }
    await this.#sendQuery(search, await this.#saved.fileOf(search));
    return send();
  }

  async #show(search) {
    this.#draw(search, await (await this.#post(search, "view")).json());
  }

  #draw(search, view) {
    if (search.id !== this.#search?.id) $("focus-channel").value = "";
    this.#search = search;
    this.#results.show(view, search.drafts);
    this.#settings.show(view);
    const rounds = search.history.filter((each) => Object.keys(each.ratings).length);
    $("round").textContent = `Round ${rounds.length + 1}`;
    $("undo").disabled = !search.history.length;
  }

  /** Learns from the ratings on the cards, under the settings in the form. */
  async #advance() {
    const [ratings, settings] = [this.#results.pending, this.#settings.changes()];
    if (!settings && !Object.keys(ratings).length) return;
    const history = [...this.#search.history, { ratings, settings }];
    const withoutSent = (drafts) =>
      Object.fromEntries(Object.entries(drafts).filter(([key, each]) => ratings[key] !== each));
    await this.#change(history, withoutSent);
  }

  #undo() {
    const { history } = this.#search;
    return this.#change(history.slice(0, -1), (drafts) => ({
      ...drafts,
      ...history.at(-1).ratings,
    }));
  }

  /** Nothing is kept unless the server takes the new history. */
  async #change(history, newDrafts) {
    let view;
    try {
      view = await (await this.#post({ ...this.#search, history }, "view")).json();
    } catch (error) {
      this.#settings.show(this.#results.view); // the form goes back to what is in force
      throw error;
    }
    const search = { ...this.#search, history, drafts: newDrafts(this.#search.drafts) };
    this.#saved.put(search);
    this.#draw(search, view);
    if (!document.activeElement.matches("#settings select")) this.focus(); // more may be changed
  }

  async #enlarge(hit) {
    const why = await this.#post(this.#search, "explanation", { item: hit.key })
      .then((response) => response.json())
      .catch(({ message }) => ({ failure: message }));
    showHit(this.#results.view, this.#results.channels(), hit, why);
  }

  async #download(name) {
    const ratings = this.#results.pending;
    await download(await this.#post(this.#search, name, { ratings }), name);
  }
}

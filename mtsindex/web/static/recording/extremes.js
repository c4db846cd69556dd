// Fetches and holds the lines of one recording, for viewer.js. It makes one request at a time, for
// the latest range wanted, so that moving never waits for the server.
import { post } from "../api.js";
import { showMessage } from "../dom.js";

export class Extremes {
  #item;
  #onLoad;
  #wanted = []; // the requests for the whole recording, and for the range in view
  #whole = null; // the latest answers to those, each with its `request`
  #detail = null;
  #loading = false;

  constructor(item, onLoad) {
    this.#item = item;
    this.#onLoad = onLoad;
  }

  /** Null until it has come for the channels wanted. */
  get whole() {
    return this.#usable(this.#whole);
  }

  /** The detail, with the whole on each side of it. */
  get best() {
    const [whole, detail] = [this.whole, this.#usable(this.#detail)];
    return whole && detail && !same(...this.#wanted) ? spliced(whole, detail) : whole;
  }

  want(channels, points, range) {
    const whole = { item: this.#item.key, channels, points, start: 0, stop: this.#item.steps };
    this.#wanted = channels.length && points ? [whole, { ...whole, ...range }] : [];
    if (!this.#loading) this.#load();
  }

  #usable(data) {
    return data && same(data.request.channels, this.#wanted[0]?.channels) ? data : null;
  }

  #lacking() {
    const held = [this.#whole?.request, this.#detail?.request];
    return this.#wanted.find((request) => !held.some((each) => same(each, request)));
  }

  async #load() {
    this.#loading = true;
    try {
      for (let request = this.#lacking(); request; request = this.#lacking()) {
        const data = { request, ...(await (await post("recording/extremes", request)).json()) };
        if (request.stop - request.start === this.#item.steps) this.#whole = data;
        else this.#detail = data;
        this.#onLoad();
      }
    } catch (error) {
      showMessage(error.message);
    }
    this.#loading = false;
  }
}

const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);

function spliced(whole, detail) {
  const before = whole.steps.findLastIndex((step) => step < detail.steps[0]) + 1;
  const after = whole.steps.findLastIndex((step) => step < detail.request.stop) + 1;
  const join = (outer, inner) => [...outer.slice(0, before), ...inner, ...outer.slice(after)];
  return {
    steps: join(whole.steps, detail.steps),
    times: whole.times && join(whole.times, detail.times),
    low: whole.low.map((line, at) => join(line, detail.low[at])),
    high: whole.high.map((line, at) => join(line, detail.high[at])),
  };
}

// The recording view: joins the viewer, the task form and the list of matches to the address.
import { amendAddress, go, pushAddress, readAddress } from "../address.js";
import { getJson } from "../api.js";
import { $, showMessage, titleOf } from "../dom.js";
import { setUpGestures } from "./gestures.js";
import { Job } from "./job.js";
import { marksOf, showMatches } from "./matches.js";
import { TaskForm } from "./task.js";
import { Viewer } from "./viewer.js";

const CONTEXT = 3; // lengths of a match that are shown on each side of it

export class Recording {
  keys = new Map(
    Object.entries({
      arrowleft: "pan-left",
      arrowright: "pan-right",
      "-": "zoom-out",
      "+": "zoom-in",
      "=": "zoom-in",
      0: "zoom-all",
    }).map(([key, id]) => [key, () => $(id).click()]),
  );
  #item = null;
  #viewer;
  #form;
  #job = null;
  #timer; // that writes the range in view to the address

  constructor({ channels }) {
    this.#viewer = new Viewer(channels, () => this.#recordRange());
    this.#form = new TaskForm(channels, {
      run: () => this.#run(),
      changed: () => this.#showChoice(),
      rangeInView: () => this.#viewer.rangeAsTyped(),
    });
    setUpGestures(this.#viewer, (stretch, isFinal) => {
      this.#form.stretch = stretch;
      this.#mark();
      if (isFinal) this.#run();
    });
  }

  async open({ item, start, stop, channels, job }) {
    if ($("recording").hidden || item !== this.#item.key) {
      const described = await getJson(`recording?${new URLSearchParams({ item: item ?? "" })}`);
      this.#viewer.open((this.#item = described));
      $("recording-title").textContent = titleOf(described);
    }
    const task = parsedTask(job);
    this.#form.show(this.#item, task, channels?.split(",").map(Number));
    this.#viewer.moveTo(Number(start) || 0, Number(stop) || this.#item.steps);
    this.#follow(task);
    this.#showChoice();
  }

  leave() {
    clearTimeout(this.#timer);
    this.#job?.stopWatching();
  }

  /** Browsers limit how often the address may change. */
  #recordRange() {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => {
      const { view, item } = readAddress();
      if (view === "recording" && item === this.#item.key) this.#amendRange();
    }, 200);
  }

  /** A view that reaches the end has no `stop`, so that a reload shows what was appended. */
  #amendRange() {
    const { start, stop } = this.#viewer.range;
    amendAddress({ start, stop: stop < this.#item.steps ? stop : null });
  }

  #showChoice() {
    amendAddress({ channels: this.#form.channels.join() });
    this.#viewer.showChannels(this.#form.channels);
    this.#mark();
  }

  #run() {
    showMessage("");
    const task = this.#form.task();
    if (!task) return;
    this.#amendRange();
    pushAddress({ job: JSON.stringify(task), match: null });
    this.#follow(task);
  }

  #follow(task) {
    this.#job?.stopWatching();
    if (JSON.stringify(task) !== JSON.stringify(this.#job?.task)) this.#job = task && new Job(task);
    $("found").hidden = !task;
    this.#showResult();
    this.#job?.watch(() => this.#showResult());
  }

  #showResult() {
    const open = (match, at) => {
      const margin = CONTEXT * (match.stop - match.start);
      const range = { start: Math.max(match.start - margin, 0), stop: match.stop + margin };
      this.#amendRange();
      go({ ...readAddress(), item: match.key, ...range, match: at });
      if ($("lanes").getBoundingClientRect().top < 0) scrollTo(0, 0);
    };
    showMatches(this.#job, Number(readAddress().match), open);
    this.#mark();
  }

  #mark() {
    const { stretch } = this.#form;
    const found = marksOf(this.#job, this.#item.key, Number(readAddress().match));
    this.#viewer.mark([...found, ...(stretch ? [{ ...stretch, style: "chosen" }] : [])]);
  }
}

function parsedTask(text) {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}

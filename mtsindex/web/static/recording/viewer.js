// Shows a range of a recording, with its axis, timeline and marks, for recording.js.
import { $, clamped, clipped, counted, element } from "../dom.js";
import { rangeText } from "../plots.js";
import { TimeAxis } from "./axis.js";
import { Extremes } from "./extremes.js";
import { drawLanes } from "./lanes.js";

const ALWAYS_SHOWN = 8; // with more channels than this, only those that are compared have a lane
const MOST_LANES = 32;
const LEAST_STEPS = 8;

export class Viewer {
  #names;
  #onMove;
  #item = null;
  #start = 0;
  #stop = 1;
  #lanes = []; // {channel, compared}
  #marks = []; // {start, stop, style}
  #extremes;
  #frame = 0;

  constructor(names, onMove) {
    this.#names = names;
    this.#onMove = onMove;
    new ResizeObserver(() => this.#update()).observe($("lanes"));
    matchMedia("(prefers-color-scheme: dark)").onchange = () => this.#update();
  }

  get range() {
    return { start: Math.floor(this.#start), stop: Math.ceil(this.#stop) };
  }

  get steps() {
    return this.#item.steps;
  }

  open(item) {
    this.#item = item;
    this.#extremes = new Extremes(item, () => this.#update());
  }

  showChannels(compared) {
    const channels = this.#names.length <= ALWAYS_SHOWN ? [...this.#names.keys()] : compared;
    this.#lanes = channels
      .slice(0, MOST_LANES)
      .map((channel) => ({ channel, compared: compared.includes(channel) }));
    $("lanes").style.setProperty("--lanes", this.#lanes.length);
    this.#update();
  }

  mark(marks) {
    this.#marks = marks;
    this.#update();
  }

  moveTo(start, stop) {
    const span = Math.min(Math.max(stop - start, LEAST_STEPS), this.steps);
    this.#start = clamped(start, 0, this.steps - span);
    this.#stop = Math.min(this.#start + span, this.steps);
    this.#update();
    this.#onMove();
  }

  /** `share` is a place across the view, from 0 to 1. */
  stepAt(share) {
    return this.#start + share * (this.#stop - this.#start);
  }

  shareOf(step) {
    return (step - this.#start) / (this.#stop - this.#start);
  }

  pan(share) {
    this.moveTo(this.stepAt(share), this.stepAt(1 + share));
  }

  /** The step at `share` stays where it is. */
  zoom(factor, share = 0.5) {
    const span = Math.max((this.#stop - this.#start) / factor, LEAST_STEPS);
    const start = this.stepAt(share) - share * span;
    this.moveTo(start, start + span);
  }

  /** The ends of the view as From and Until take them. An end of the recording is left open. */
  rangeAsTyped() {
    const { start, stop } = this.range;
    const axis = new TimeAxis(this.#item.timeKind, this.#extremes.best);
    return [start ? axis.typed(start) : "", stop < this.steps ? axis.typed(stop) : ""];
  }

  #update() {
    cancelAnimationFrame(this.#frame);
    if (!this.#item) return;
    this.#frame = requestAnimationFrame(() => {
      const channels = this.#lanes.map((lane) => lane.channel);
      this.#extremes.want(channels, $("lanes").clientWidth, this.range);
      const data = this.#extremes.best;
      this.#drawLanes(data);
      this.#drawAxis(new TimeAxis(this.#item.timeKind, data));
      this.#drawTimeline(this.#extremes.whole);
    });
  }

  #drawLanes(data) {
    const extents = drawLanes($("lane-lines"), data, this.#lanes, [this.#start, this.#stop], 16);
    $("lane-names").replaceChildren(
      ...this.#lanes.map(({ channel }, at) => {
        const scale = extents[at] ? rangeText(...extents[at]) : "";
        const name = clipped("strong", this.#names[channel]);
        return element("div", {}, name, element("span", { class: "quiet" }, scale));
      }),
    );
  }

  #drawAxis(axis) {
    const [{ start, stop }, view] = [this.range, [this.#start, this.#stop]];
    $("in-view").textContent = `${axis.span(start, stop - 1)} · ${counted(stop - start, "step")}`;
    const ticks = axis.ticks(...view, $("lanes").clientWidth);
    $("axis").replaceChildren(
      ...ticks.map(({ step, text }) => placed("span", step, null, view, text)),
    );
    const holes = axis.holes().map((step) => ({ start: step, stop: step, style: "hole" }));
    showMarks($("lane-marks"), [...holes, ...this.#marks], view);
  }

  /** It shows the first channel that is compared. */
  #drawTimeline(whole) {
    const at = Math.max(
      this.#lanes.findIndex((lane) => lane.compared),
      0,
    );
    const line = whole && { steps: whole.steps, low: [whole.low[at]], high: [whole.high[at]] };
    const view = [0, this.steps];
    drawLanes($("timeline-line"), line, [{ compared: true }], view, 4);
    showMarks($("timeline-marks"), [...this.#marks, { ...this.range, style: "window" }], view);
  }
}

function showMarks(parent, marks, view) {
  const seen = marks.filter(({ start, stop }) => stop > view[0] && start < view[1]);
  parent.replaceChildren(
    ...seen.map(({ start, stop, style }) =>
      Object.assign(placed("div", start, stop, view), { className: style }),
    ),
  );
}

function placed(tag, start, stop, [first, last], text = null) {
  const place = (step) => 100 * clamped((step - first) / (last - first), -0.01, 1.01);
  const node = element(tag, {}, text);
  node.style.left = `${place(start)}%`;
  if (stop !== null) node.style.width = `${place(stop) - place(start)}%`;
  return node;
}

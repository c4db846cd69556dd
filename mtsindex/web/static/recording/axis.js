// Labels steps with their times, for viewer.js. Steps are evenly spaced, whatever their times.

import { clamped } from "../dom.js";

const TICK_PIXELS = 110;
const [SECOND, MINUTE, HOUR, DAY] = [1e3, 6e4, 36e5, 864e5];
const CLOCK_INTERVALS = [
  ...[SECOND, MINUTE].flatMap((unit) => [1, 2, 5, 10, 15, 30].map((count) => count * unit)),
  ...[1, 2, 3, 6, 12].map((count) => count * HOUR),
];
const HOLE = 20; // times the usual interval between two runs

export class TimeAxis {
  #kind;
  #steps;
  #times;
  #holes;
  #usual;

  /** `kind` is as in web/recording/times.py. Without times in order, steps stand for them. */
  constructor(kind, data) {
    const inOrder = data?.times?.every((time, at, all) => !at || time >= all[at - 1]);
    this.#kind = inOrder ? kind : "step";
    this.#steps = inOrder ? data.steps : [0, 1];
    this.#times = inOrder ? data.times : [0, 1];
  }

  get #isDate() {
    return this.#kind === "date" || this.#kind === "utc";
  }

  typed(step) {
    const time = this.#timeAt(step);
    if (!this.#isDate) return String(Number(time.toPrecision(15)));
    return dateText(time).replace(".000", "") + (this.#kind === "utc" ? "Z" : "");
  }

  span(first, last) {
    const times = [first, last].map((step) => this.#timeAt(step));
    if (!this.#isDate) return times.map((time) => this.#number(time)).join(" to ");
    const [from, to] = times.map((time) => dateText(time).slice(0, 19));
    const end = from.slice(0, 10) === to.slice(0, 10) ? to.slice(11) : to;
    return `${from} to ${end}${this.#kind === "utc" ? " UTC" : ""}`;
  }

  /** Round times, as {step, text}, far enough apart to be read. */
  ticks(start, stop, pixels) {
    const apart = ((stop - start) * TICK_PIXELS) / pixels;
    const ticks = [];
    for (let step = start; step < stop - apart / 2 && pixels;) {
      const interval = this.#roundInterval(apart * this.#usualInterval());
      const time = Math.ceil(this.#timeAt(step) / interval) * interval;
      const at = Math.max(interpolated(time, this.#times, this.#steps), step);
      if (!(at < stop - apart / 2)) break;
      const inHole =
        at - step > 3 * apart || this.holes().some((x) => Math.abs(x - at) < apart / 50);
      if (!inHole) ticks.push({ step: at + 0.5, text: this.#tickText(time, interval) });
      step = at + apart * 0.8;
    }
    return ticks;
  }

  /** The first step after each hole in time. */
  holes() {
    const usual = this.#usualInterval();
    if (!this.#usual) return [];
    const isHole = (at) =>
      this.#times[at] - this.#times[at - 1] >
      HOLE * usual * (this.#steps[at] - this.#steps[at - 1]);
    return (this.#holes ??= this.#steps.filter((_, at) => at && isHole(at)));
  }

  /** The median time from one step to the next. */
  #usualInterval() {
    const [steps, times] = [this.#steps, this.#times];
    this.#usual ??= Float64Array.from(
      steps.slice(1),
      (step, at) => (times[at + 1] - times[at]) / (step - steps[at]),
    ).sort()[(steps.length - 1) >> 1];
    // Times that are coarser than the steps repeat, and then the median is 0.
    return this.#usual || (times.at(-1) - times[0]) / (steps.at(-1) - steps[0]) || 1;
  }

  #timeAt(step) {
    return interpolated(step, this.#steps, this.#times);
  }

  #roundInterval(least) {
    if (!this.#isDate) return Math.max(roundAbove(least), this.#kind === "step" ? 1 : 0);
    if (least <= SECOND / 2) return Math.max(roundAbove(least), 1);
    return (
      CLOCK_INTERVALS.find((each) => each >= least) ?? DAY * Math.ceil(roundAbove(least / DAY))
    );
  }

  #tickText(time, interval) {
    if (!this.#isDate) return this.#number(time);
    if (time % DAY === 0) return dateText(time).slice(0, 10);
    return dateText(time).slice(11, interval >= MINUTE ? 16 : interval >= SECOND ? 19 : 23);
  }

  #number(time) {
    const text = time.toLocaleString("en", { maximumSignificantDigits: 13 });
    return this.#kind === "seconds" ? `${text} s` : text;
  }
}

const dateText = (time) => new Date(time).toISOString().replace("T", " ").replace("Z", "");

function roundAbove(least) {
  const unit = 10 ** Math.floor(Math.log10(least));
  return unit * [1, 2, 5, 10].find((count) => count * unit >= least);
}

/** Along the line through the points (xs, ys), which goes on past its ends. */
function interpolated(x, xs, ys) {
  if (xs.length < 2) return ys[0];
  const before = xs.findLastIndex((each) => each <= x);
  const at = clamped(before, 0, xs.length - 2);
  return ys[at] + ((ys[at + 1] - ys[at]) * (x - xs[at])) / (xs[at + 1] - xs[at] || 1);
}

// The form that says what to look for, for recording.js. web/recording/tasks.py reads its task.
import { $, clipped, element, showMessage } from "../dom.js";

const FIRST_TICKED = 8; // channels
const COUNTS = { find: 10, motifs: 3, discords: 3 };
const EXAMPLES = {
  step: "A step",
  number: "A time",
  seconds: "Seconds",
  date: "Such as 2024-05-01 08:00, or 7d",
  utc: "Such as 2024-05-01 08:00Z, or 7d",
};

export class TaskForm {
  #fields = $("task").elements;
  #boxes;
  #item = null;
  #source = null; // the key of the recording that the stretch is in

  /** `actions` has `run()`, `changed()` and `rangeInView()`. */
  constructor(names, actions) {
    this.#boxes = names.map(() => element("input", { type: "checkbox" }));
    const chips = names.map((name, at) =>
      element("label", {}, this.#boxes[at], clipped("span", name)),
    );
    $("task-channels").replaceChildren(...chips);
    $("task-channels").hidden = names.length === 1;
    $("task").oninput = ({ target }) => {
      if (target.name === "kind") this.#fields.count.value = COUNTS[target.value] ?? "";
      if (target.name === "start") this.#source = this.#item.key;
      this.#describe();
      actions.changed();
    };
    $("task").onsubmit = (event) => {
      event.preventDefault();
      actions.run();
    };
    $("use-view").onclick = () => {
      [this.#fields.since.value, this.#fields.until.value] = actions.rangeInView();
      this.#describe();
    };
  }

  get channels() {
    return this.#boxes.flatMap((box, at) => (box.checked ? [at] : []));
  }

  /** Null unless one is chosen in the recording in view. */
  get stretch() {
    return this.#source === this.#item.key ? this.#typedStretch() : null;
  }

  set stretch({ start, stop }) {
    this.#source = this.#item.key;
    [this.#fields.start.value, this.#field("length").value] = [start, stop - start];
  }

  /** `task` may be null, and `channels` undefined. */
  show(item, task, channels) {
    this.#item = item;
    this.#source = task?.item ?? item.key;
    $("task").reset();
    const ticked = channels ?? task?.channels ?? [...Array(FIRST_TICKED).keys()];
    this.#boxes.forEach((box, at) => (box.checked = ticked.includes(at)));
    for (const name of task ? ["kind", "start", "length", "count", "since", "until"] : []) {
      this.#field(name).value = task[name] ?? "";
    }
    for (const name of task ? ["everywhere", "byShape"] : []) {
      this.#field(name).value = task[name] ? "yes" : "";
    }
    this.#fields.since.placeholder = this.#fields.until.placeholder = EXAMPLES[item.timeKind];
    this.#describe();
  }

  /** Null, with a message, if something is missing. */
  task() {
    const [kind, since, until] = ["kind", "since", "until"].map((name) => this.#field(name).value);
    const [stretch, length] = [this.#typedStretch(), this.#number("length")];
    const needsStretch = kind === "find" || kind === "flags";
    if (!(length >= 2) || (needsStretch && !stretch)) {
      showMessage("Drag over a stretch of two or more steps first, or type its steps.");
      return null;
    }
    return {
      kind,
      item: needsStretch ? this.#source : this.#item.key,
      channels: this.channels,
      ...((needsStretch ? stretch : this.stretch) ?? {}),
      length,
      count: this.#number("count") || 0,
      since,
      until,
      everywhere: Boolean(this.#fields.everywhere.value),
      byShape: Boolean(this.#fields.byShape.value),
      time: Date.now(), // each press is a new job, which sees what has been written since
    };
  }

  #field(name) {
    return this.#fields.namedItem(name);
  }

  #number(name) {
    return Math.round(this.#field(name).valueAsNumber);
  }

  #typedStretch() {
    const [start, length] = [this.#number("start"), this.#number("length")];
    return start >= 0 && length > 0 ? { start, stop: start + length } : null;
  }

  /** The options are folded away, so their summary says what they are. */
  #describe() {
    const { kind, everywhere, byShape, since, until } = this.#fields;
    for (const node of $("task").querySelectorAll("[data-kinds]")) {
      node.hidden = !node.dataset.kinds.split(" ").includes(kind.value);
    }
    const parts = [
      kind.value === "flags" ? "This recording" : everywhere.selectedOptions[0].text,
      kind.value !== "flags" && `by ${byShape.selectedOptions[0].text.toLowerCase()}`,
      since.value && `from ${since.value}`,
      until.value && `until ${until.value}`,
      !since.value && !until.value && "any time",
    ];
    $("task-summary").textContent = parts.filter(Boolean).join(", ");
  }
}

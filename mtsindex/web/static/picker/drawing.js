// The pad on which a query is drawn, for picker.js.
import { clamped } from "../dom.js";
import { SIDE } from "../plots.js";

const COLUMNS = 200;

/** A curve with one height in each column, so that drawing over a part replaces it. */
export class DrawingPad {
  #heights = [];
  #last = null;
  #svg;

  constructor(svg) {
    this.#svg = svg;
    svg.onpointerdown = (event) => {
      svg.setPointerCapture(event.pointerId);
      this.#last = null;
      this.#extend(event);
    };
    svg.onpointermove = (event) => {
      if (svg.hasPointerCapture(event.pointerId)) this.#extend(event);
    };
  }

  clear() {
    this.#heights = [];
    this.#paint();
  }

  /** The heights from the first drawn column to the last, with gaps bridged as they are shown. */
  curve() {
    const points = this.#points();
    const filled = [];
    points.forEach((point, at) => fill(filled, points[at - 1] ?? point, point));
    return filled.flat();
  }

  #points() {
    return this.#heights.flatMap((height, column) => [[column, height]]);
  }

  #extend(event) {
    const box = this.#svg.getBoundingClientRect();
    const share = (value) => clamped(value, 0, 1);
    const point = [
      Math.round(share((event.clientX - box.left) / box.width) * COLUMNS),
      share((box.bottom - event.clientY) / box.height),
    ];
    fill(this.#heights, this.#last ?? point, point);
    this.#last = point;
    this.#paint();
  }

  #paint() {
    const points = this.#points().map(([x, y]) => `${(SIDE * x) / COLUMNS},${SIDE * (1 - y)}`);
    this.#svg.firstElementChild.setAttribute("d", points.length ? `M${points.join("L")}` : "");
  }
}

function fill(heights, [fromColumn, fromHeight], [toColumn, toHeight]) {
  const span = toColumn - fromColumn;
  for (let step = 1; step < Math.abs(span); step++) {
    const height = fromHeight + ((toHeight - fromHeight) * step) / Math.abs(span);
    heights[fromColumn + step * Math.sign(span)] = height;
  }
  heights[toColumn] = toHeight;
}

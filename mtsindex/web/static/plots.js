// Draws series and the warping band as SVG, for every view.
import { clamped, element, svgElement } from "./dom.js";

export const SIDE = 1000;
const DENSE = 800; // steps across a row of plots, from which thick lines would hide each other
// For each place: [up to this many channels, columns, height of a plot in pixels].
const GRIDS = {
  card: [
    [1, 1, 100],
    [2, 2, 84],
    [3, 3, 76],
    [4, 2, 44],
    [9, 3, 38],
    [Infinity, 4, 36],
  ],
  side: [
    [1, 1, 110],
    [3, 1, 50],
    [8, 2, 40],
    [Infinity, 3, 26],
  ],
  detail: [
    [1, 1, 420],
    [4, 1, 140],
    [9, 2, 140],
    [Infinity, 4, 92],
  ],
};

/** "low to high", with the digits that it takes to show their difference. */
export function rangeText(low, high) {
  const size = Math.max(Math.abs(low), Math.abs(high));
  const digits = high > low ? clamped(Math.ceil(Math.log10(size / (high - low))) + 2, 3, 17) : 6;
  const rounded = (number) => String(Number(number.toPrecision(digits)));
  return high > low ? `${rounded(low)} to ${rounded(high)}` : rounded(low);
}

function range(lines) {
  const values = lines.flat();
  return [Math.min(...values), Math.max(...values)];
}

/**
 * Lines by CSS class, on one vertical scale. Each fills the width, whatever its length.
 * `shaded` is a stretch, as two shares of the width.
 */
export function plot(lines, shaded = null) {
  const [low, high] = range(Object.values(lines));
  const y = (value) => (high > low ? (SIDE * (high - value)) / (high - low) : SIDE / 2);
  const paths = Object.entries(lines).map(([style, line]) => {
    const values = line.length > 1 ? line : [line[0], line[0]];
    const x = (at) => (SIDE * at) / (values.length - 1);
    const points = values.map((value, at) => `${x(at).toFixed(1)},${y(value).toFixed(1)}`);
    return svgElement("path", { class: style, d: `M${points.join("L")}` });
  });
  const box = { viewBox: `0 0 ${SIDE} ${SIDE}`, preserveAspectRatio: "none", "aria-hidden": true };
  const shade = shaded && { x: SIDE * shaded[0], width: SIDE * (shaded[1] - shaded[0]) };
  return svgElement("svg", box, shade && svgElement("rect", { ...shade, height: SIDE }), ...paths);
}

/** One plot for each channel ({name, at}). `traces` maps a CSS class to a trace, or to null. */
export function channelPlots(place, channels, traces, shaded = null) {
  const present = Object.entries(traces).filter(([, trace]) => trace);
  const figures = channels.map(({ name, at }) => {
    const lines = Object.fromEntries(present.map(([style, trace]) => [style, trace.lines[at]]));
    const extent = rangeText(...range(Object.values(lines)));
    const scale = place === "detail" || channels.length === 1 ? element("span", {}, extent) : null;
    const caption = element("figcaption", {}, element("bdi", {}, name), scale);
    return element("figure", { title: `${name}: ${extent}` }, caption, plot(lines, shaded));
  });
  const [, columns, height] = GRIDS[place].find(([most]) => channels.length <= most);
  const grid = element("div", { class: "plots" }, ...figures);
  grid.classList.toggle(
    "dense",
    present.some(([, trace]) => trace.steps * columns > DENSE),
  );
  grid.style.setProperty("--columns", columns);
  grid.style.setProperty("--height", `${height}px`);
  return grid;
}

/** The cells that a warping path may use, from the lower left to the upper right. */
export function bandPlot(band, first) {
  const outline = ({ length, rows }) => {
    const edge = (column) =>
      rows.flatMap((row) => [0, 1].map((up) => `${column(row)},${length - row[0] - up}`));
    const [left, right] = [edge((row) => row[1]), edge((row) => row[2] + 1)];
    return `M${[...left, ...right.reverse()].join("L")}Z`;
  };
  return svgElement(
    "svg",
    { viewBox: `0 0 ${band.length} ${band.length}`, role: "img", "aria-label": "Warping band" },
    svgElement("path", { class: "hit", d: outline(band) }),
    first && svgElement("path", { class: "first", d: outline(first) }),
  );
}

// Draws channels one above the other on a canvas, for viewer.js.

/**
 * Each lane is scaled to its extremes in view, which are returned. `data` may be null.
 * `top` is the room for a lane's name, in pixels.
 */
export function drawLanes(canvas, data, lanes, [start, stop], top) {
  const { clientWidth: width, clientHeight: height } = canvas;
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  if (!data) return [];
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.strokeStyle = getComputedStyle(canvas).color;
  pen.lineJoin = "bevel";
  const lastWith = (test, least) => Math.max(data.steps.findLastIndex(test), least);
  const first = lastWith((step) => step <= start, 0);
  const last = lastWith((step) => step < stop, first) + 1;
  const xs = data.steps
    .slice(first, last)
    .map((step) => (width * (step + 0.5 - start)) / (stop - start));
  const room = height / lanes.length;
  return lanes.map(({ compared }, lane) => {
    const [lows, highs] = [data.low, data.high].map((lines) => lines[lane].slice(first, last));
    const [low, high] = [Math.min(...lows), Math.max(...highs)];
    const share = (value) => (high > low ? (high - value) / (high - low) : 0.5);
    const y = (value) => lane * room + top + share(value) * (room - top - 4);
    pen.globalAlpha = compared ? 1 : 0.35;
    // One zigzag through each run's extremes, nearer one first, looks like a line through every step.
    let previous = lows[0];
    pen.beginPath();
    xs.forEach((x, at) => {
      const rises = previous < (lows[at] + highs[at]) / 2;
      pen.lineTo(x, y(rises ? lows[at] : highs[at]));
      pen.lineTo(x, y((previous = rises ? highs[at] : lows[at])));
    });
    pen.stroke();
    return [low, high];
  });
}

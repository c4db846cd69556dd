// Turns drags, the wheel and the buttons into moves of the viewer, for recording.js.
import { $, clamped } from "../dom.js";

const LEAST_DRAG = 4; // pixels

/** `choose({start, stop}, isFinal)` is called during a drag over the lanes, and at its end. */
export function setUpGestures(viewer, choose) {
  $("pan-left").onclick = () => viewer.pan(-0.25);
  $("pan-right").onclick = () => viewer.pan(0.25);
  $("zoom-out").onclick = () => viewer.zoom(1 / 2);
  $("zoom-in").onclick = () => viewer.zoom(2);
  $("zoom-all").onclick = () => viewer.moveTo(0, viewer.steps);

  function onWheel(event) {
    event.preventDefault();
    const pixels = event.deltaMode ? 30 : 1; // for a wheel that counts lines
    const [across, down] = [event.deltaX * pixels, event.deltaY * pixels];
    if (event.shiftKey || Math.abs(across) > Math.abs(down)) {
      viewer.pan((across || down) / $("lanes").clientWidth);
    } else {
      viewer.zoom(Math.exp(-down / (event.ctrlKey ? 80 : 300)), shareAcross($("lanes"), event));
    }
  }
  $("lanes").addEventListener("wheel", onWheel, { passive: false });

  onDrag($("lanes"), (from, { shiftKey }) => {
    const anchor = viewer.stepAt(from);
    if (shiftKey) return (to) => viewer.pan(viewer.shareOf(anchor) - to);
    let moved = false;
    return (to, isFinal) => {
      moved ||= Math.abs(to - from) * $("lanes").clientWidth >= LEAST_DRAG;
      const ends = [anchor, viewer.stepAt(to)].map(Math.round);
      if (moved) choose({ start: Math.min(...ends), stop: Math.max(...ends) }, isFinal);
    };
  });

  onDrag($("timeline"), (from) => {
    const [{ start, stop }, grabbed] = [viewer.range, from * viewer.steps];
    const offset = grabbed >= start && grabbed <= stop ? grabbed - start : (stop - start) / 2;
    return (to) =>
      viewer.moveTo(to * viewer.steps - offset, to * viewer.steps - offset + stop - start);
  });
}

/** `begin(share, event)` gives the function that follows the drag, as `(share, isFinal)`. */
function onDrag(node, begin) {
  let follow = null;
  node.onpointerdown = (event) => {
    if (event.button || !event.isPrimary) return;
    node.setPointerCapture(event.pointerId);
    document.activeElement.blur(); // so that keys move the view
    follow = begin(shareAcross(node, event), event);
  };
  node.onpointermove = (event) => follow?.(shareAcross(node, event), false);
  node.onpointerup = (event) => follow?.(shareAcross(node, event), true);
  node.onlostpointercapture = () => (follow = null);
}

function shareAcross(node, { clientX }) {
  const { left, width } = node.getBoundingClientRect();
  return clamped((clientX - left) / width, 0, 1);
}

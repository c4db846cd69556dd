// Builds elements. Users' text becomes text nodes and attribute values, never markup.

export const $ = (id) => document.getElementById(id);

export const counted = (count, noun) =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export const element = (tag, attributes, ...children) =>
  filled(document.createElement(tag), attributes, children);

export const svgElement = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Text that is cut to the room it has, and shown whole on hover. */
export const clipped = (tag, text, style = "") =>
  element(tag, { class: `clip ${style}`, title: text }, element("bdi", {}, text));

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.filter((child) => child !== null));
  return node;
}

export function showMessage(text) {
  $("message-text").textContent = text;
  $("message").hidden = !text;
}

export const titleOf = ({ id, label }) => (label === null ? id : `${id} · ${label}`);

export const percent = (share) => `${Math.round(100 * share)}%`;

export const clamped = (value, least, most) => Math.max(least, Math.min(value, most));

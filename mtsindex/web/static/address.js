// The part of the address after #, which says what is in view, so that Back and reload work.

export const readAddress = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

/** Entries that are null, undefined or empty are left out. */
export function addressOf(state) {
  const entries = Object.entries(state).filter(([, value]) => (value ?? "") !== "");
  return `#${new URLSearchParams(entries)}`;
}

/** Opens a view, which main.js then shows. */
export const go = (state) => location.assign(addressOf(state));

/** Records a change that the view already shows, as a place that Back can leave. */
export const pushAddress = (changes) => history.pushState(null, "", changed(changes));

/** Records a change that is too small for Back. */
export const amendAddress = (changes) => history.replaceState(null, "", changed(changes));

const changed = (changes) => addressOf({ ...readAddress(), ...changes });

// What the keys do in the timeline and in its search field. page.html lists them for the reader.
import { element } from "./dom.js";
import { follow, select, selectNeighbour } from "./navigate.js";
import { search, selectMatch } from "./search.js";
import { frame, move, showAll, showGpuWork, view, zoom } from "./view.js";

/** @param {number} direction */
const sideways = (direction) => (view.selected ? selectNeighbour(direction, 0) : move(0.2 * direction));

/** @type {Record<string, () => void>} */
const KEYS = {
  "+": () => zoom(0.5),
  "=": () => zoom(0.5),
  "-": () => zoom(2),
  w: () => zoom(0.5),
  s: () => zoom(2),
  a: () => move(-0.2),
  d: () => move(0.2),
  0: showAll,
  g: showGpuWork,
  f: () => view.selected && frame(view.selected, 0.25),
  "/": () => element("search").focus(),
  arrowleft: () => sideways(-1),
  arrowright: () => sideways(1),
  arrowup: () => selectNeighbour(0, -1),
  arrowdown: () => selectNeighbour(0, 1),
  escape: () => select(undefined),
  enter() {
    const other = view.selected?.launch ?? view.selected?.work[0];
    if (other) follow(other);
  },
};

export function listenToKeys() {
  const field = /** @type {HTMLInputElement} */ (element("search"));
  field.oninput = () => search(field.value);
  element("explorer").onkeydown = (event) => {
    const key = event.key.toLowerCase();
    if (event.target === field) {
      if (key === "enter") selectMatch(event.shiftKey ? -1 : 1);
      if (key === "escape" && !field.value) element("timeline").focus();
      return;
    }
    const pressesButton = key === "enter" && event.target !== element("timeline");
    if (event.ctrlKey || event.metaKey || event.altKey || pressesButton || !Object.hasOwn(KEYS, key)) return;
    event.preventDefault();
    KEYS[key]();
  };
}

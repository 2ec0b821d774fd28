// Draws the tree of flame.rs, callers above callees.
import { element, showTip } from "./dom.js";
import { duration } from "./format.js";

/**
 * @typedef {object} Label
 * @property {"user" | "library" | "work" | "other"} kind
 * @property {string} name
 * @property {string} place
 */
/**
 * @typedef {object} Block
 * @property {Label} label
 * @property {number} time In nanoseconds, with all below it.
 * @property {Block | null} parent
 * @property {Map<Label, Block>} children
 */

const ROW = 20;
const NARROWEST_SHARE = 0.001;

const [graph, tip] = ["flame", "flame-tip"].map(element);
const libraries = /** @type {HTMLInputElement} */ (element("flame-libraries"));
/** @type {{labels: Label[], nodes: [parent: number, label: number, time: number][]}} */
const data = JSON.parse(element("flame-data").textContent);
const [[, rootLabel, total], ...nodes] = data.nodes;

/**
 * Without the frames of libraries, what they called joins their caller's other children.
 * @returns {Block}
 */
function buildTree() {
  /** @type {Block[]} */
  const blocks = [{ label: data.labels[rootLabel], time: total, parent: null, children: new Map() }];
  for (const [parentIndex, labelIndex, time] of nodes) {
    const [parent, label] = [blocks[parentIndex], data.labels[labelIndex]];
    if (label.kind === "library" && !libraries.checked) {
      blocks.push(parent);
      continue;
    }
    const block = parent.children.get(label) ?? { label, time: 0, parent, children: new Map() };
    block.time += time;
    parent.children.set(label, block);
    blocks.push(block);
  }
  return blocks[0];
}

/**
 * @param {Block} block
 * @param {{x: number, y: number}} point
 */
function describe({ label, time }, point) {
  const cost = `${duration(time)}, ${((100 * time) / total).toFixed(1)}% of the GPU time`;
  showTip(tip, [label.name, label.place, cost], point);
}

/**
 * @param {Block} block
 * @param {number} depth
 * @param {number} left As a share of the whole width, like `width`.
 * @param {number} width
 */
function addButton(block, depth, left, width) {
  const { kind, name, place } = block.label;
  const button = graph.appendChild(document.createElement("button"));
  const file = place.slice(place.lastIndexOf("/") + 1);
  button.className = kind;
  button.textContent = file ? `${name} (${file})` : name;
  Object.assign(button.style, { top: `${depth * ROW}px`, left: `${100 * left}%`, width: `${100 * width}%` });
  button.onclick = () => show(block).focus({ preventScroll: true });
  button.onpointermove = (event) => describe(block, event);
  button.onfocus = () => describe(block, button.getBoundingClientRect());
  button.onpointerleave = button.onblur = () => (tip.hidden = true);
  return button;
}

/**
 * Gives a block the whole width, under its callers, and returns its button.
 * @param {Block} chosen
 */
function show(chosen) {
  graph.replaceChildren();
  tip.hidden = true;
  /** @type {Block[]} */
  const callers = [];
  for (let caller = chosen.parent; caller; caller = caller.parent) callers.unshift(caller);
  callers.forEach((caller, depth) => addButton(caller, depth, 0, 1).classList.add("caller"));

  let rows = 0;
  /** @type {(block: Block, depth: number, left: number) => HTMLButtonElement} */
  const draw = (block, depth, left) => {
    const button = addButton(block, depth, left, block.time / chosen.time);
    rows = Math.max(rows, depth + 1);
    for (const child of [...block.children.values()].sort((a, b) => b.time - a.time)) {
      if (child.time / chosen.time < NARROWEST_SHARE) break;
      draw(child, depth + 1, left);
      left += child.time / chosen.time;
    }
    return button;
  };
  const button = draw(chosen, callers.length, 0);
  graph.style.height = `${rows * ROW}px`;
  return button;
}

libraries.onchange = element("flame-all").onclick = () => void show(buildTree());
show(buildTree());

// What the reader looks at: a span of time, a selected block, and the matches of a search.
import { allBlocks, data } from "./model.js";
/** @import { Block } from "./model.js" */

const SHORTEST_VIEW = 100;

export const view = {
  from: 0,
  length: data.end,
  /** In pixels. */
  width: 1,
  /** @type {Block | undefined} */
  selected: undefined,
  /** @type {number | undefined} The time of the finding that was jumped to. */
  pin: undefined,
  /** @type {Set<Block> | undefined} */
  matches: undefined,
  onchange() {},
};

/** @param {number} time */
export const toX = (time) => ((time - view.from) / view.length) * view.width;
/** @param {number} x */
export const toTime = (x) => view.from + (x / view.width) * view.length;
/** @param {number} length */
const allowed = (length) => Math.min(data.end, Math.max(SHORTEST_VIEW, length));

/**
 * @param {number} from
 * @param {number} length
 */
function look(from, length) {
  Object.assign(view, { length, from: Math.max(0, Math.min(from, data.end - length)) });
  view.onchange();
}

/**
 * Shows a span in the middle, with a share of its length on each side.
 * @param {{start: number, end: number}} span
 */
export function frame({ start, end }, margin = 0) {
  const length = allowed((end - start) * (1 + 2 * margin));
  look((start + end - length) / 2, length);
}

/** @param {number} factor */
export function zoom(factor, about = view.from + view.length / 2) {
  const length = allowed(view.length * factor);
  look(about - ((about - view.from) * length) / view.length, length);
}

/** @param {number} share Of the view's length. */
export const move = (share) => look(view.from + share * view.length, view.length);

/** @param {Block[]} blocks */
export function spanOf(blocks) {
  const start = blocks.reduce((start, block) => Math.min(start, block.start), Infinity);
  return { start, end: blocks.reduce((end, block) => Math.max(end, block.end), 0) };
}

export const showAll = () => look(0, data.end);

export function showGpuWork() {
  const work = allBlocks.filter((block) => block.row.lane.side !== "host");
  if (work.length) frame(spanOf(work), 0.02);
  else showAll();
}

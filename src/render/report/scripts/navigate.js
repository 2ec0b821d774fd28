// Selects blocks, and brings them into view.
import { showDetails } from "./details.js";
import { element } from "./dom.js";
import { ROW_HEIGHT } from "./layout.js";
import { blockAt, data, rows } from "./model.js";
import { frame, spanOf, toX, view } from "./view.js";
/** @import { Block, Row, Target } from "./model.js" */

/** How many blocks on each side a close look takes in. */
const NEIGHBOURS = 12;

/** @param {Block | undefined} block */
export function select(block) {
  Object.assign(view, { selected: block, pin: undefined });
  showDetails(block, follow);
  view.onchange();
}

/** @param {Row} row */
function scrollToRow({ top }) {
  const lanes = element("lanes");
  lanes.scrollTop = Math.min(Math.max(lanes.scrollTop, top + 2 * ROW_HEIGHT - lanes.clientHeight), top - ROW_HEIGHT);
}

/**
 * Shows a block among its neighbours, but large enough to be seen.
 * @param {Block} block
 */
function lookClosely(block) {
  const { start, end, row } = block;
  const index = row.blocks.indexOf(block);
  const around = spanOf(row.blocks.slice(Math.max(0, index - NEIGHBOURS), index + NEIGHBOURS + 1));
  const reach = Math.max(Math.min(start - around.start, around.end - end), (around.end - around.start) / 8);
  const margin = start === end ? reach || view.length / 2 : Math.min(Math.max(reach, end - start), 50 * (end - start));
  frame({ start: start - margin, end: end + margin });
}

/**
 * Selects a block, and changes the view only if the block cannot be seen.
 * @param {Block} block
 */
export function reveal(block) {
  const [left, right] = [toX(block.start), toX(block.end)];
  const middle = (block.start + block.end) / 2;
  if (right > left && right - left < 2) lookClosely(block);
  else if (right < 0 || left > view.width) frame({ start: middle - view.length / 2, end: middle + view.length / 2 });
  scrollToRow(block.row);
  select(block);
}

/**
 * The same, and gives the keys to the timeline.
 * @param {Block} block
 */
export function follow(block) {
  reveal(block);
  element("timeline").focus({ preventScroll: true });
}

/**
 * Selects what begins at the time of a finding, or else what its thread is doing then.
 * @param {Target} target
 */
export function jump({ trace, pid, tid, time }) {
  const own = rows.filter(({ lane }) => lane.trace === trace && lane.pid === pid && (lane.tid ?? tid) === tid);
  const blocks = own.flatMap((row) => blockAt(row, time) ?? []);
  const rank = (/** @type {Block} */ { start, row }) => 2 * Number(start === time) + Number(row.lane.has_calls);
  const block = blocks.sort((a, b) => rank(b) - rank(a)).at(0);
  const stretch = data.stretches.find(({ start, end }) => start <= time && time <= end);
  const reach = stretch ? (stretch.end - stretch.start) / 20 : data.end / 100;
  if (block?.start === time) lookClosely(block);
  else frame({ start: time - reach, end: time + reach });
  select(block);
  view.pin = time;
  view.onchange();
  const row = block?.row ?? own.at(0);
  if (row) scrollToRow(row);
  element("explorer").scrollIntoView();
  element("timeline").focus({ preventScroll: true });
}

/**
 * Selects the block before or after in its row, or the nearest in the row above or below.
 * @param {number} along
 * @param {number} down
 */
export function selectNeighbour(along, down) {
  const { selected } = view;
  const middle = selected ? (selected.start + selected.end) / 2 : view.from + view.length / 2;
  const distance = (/** @type {Block} */ { start, end }) => Math.max(start - middle, middle - end, 0);
  const blocks = rows[selected ? rows.indexOf(selected.row) + down : 0]?.blocks ?? [];
  const next = selected && along ? blocks[blocks.indexOf(selected) + along] : [...blocks].sort((a, b) => distance(a) - distance(b))[0];
  if (next) follow(next);
}

/** Shows the next stretch in which nothing is joined, or the first after the last. */
export function showNextStretch() {
  const inOrder = [...data.stretches].sort((a, b) => a.start - b.start);
  const isInOne = inOrder.some(({ start, end }) => view.length <= 2 * (end - start));
  frame(inOrder.find(({ start }) => isInOne && start > view.from + view.length / 2) ?? inOrder[0]);
}

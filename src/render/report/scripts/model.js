// Unpacks the data of timeline/mod.rs, and links GPU work with its launches. Times are nanoseconds.
import { element } from "./dom.js";

/**
 * @typedef {object} Lane
 * @property {string} group
 * @property {string} label
 * @property {"stuck" | "gpu" | "host"} side
 * @property {number} trace
 * @property {number} pid
 * @property {number | null} tid
 * @property {boolean} has_calls
 * @property {number[]} blocks
 */
/**
 * One span, or several that are joined.
 * @typedef {object} Block
 * @property {Row} row
 * @property {number} start
 * @property {number} end
 * @property {number} name An index of a text; 0 if there is none.
 * @property {number} count
 * @property {number} busy A percentage.
 * @property {number} details An index of details; 0 if there are none.
 * @property {number} [launched] When the call began that launched this GPU work.
 * @property {Block} [launch] The block that holds that call.
 * @property {Block[]} work What it launched, as far as that is not joined.
 */
/** @typedef {{lane: Lane, blocks: Block[], top: number}} Row A line of a lane, with blocks in order. */
/** @typedef {{trace: number, pid: number, tid: number | null, time: number}} Target */
/** @typedef {[start: number, length: number, mean: number, most: number, last: number]} Step */
/** @typedef {{title: string, unit: "percent" | "bytes" | "number", mark: number | null, steps: Step[]}} Chart */
/**
 * @type {{end: number, is_whole: boolean, texts: string[], details: number[][], lanes: Lane[], charts: Chart[],
 *   stretches: {start: number, end: number}[], targets: Target[]}}
 */
export const data = JSON.parse(element("data").textContent);

const MAX_ROWS_OF_A_LANE = 4;

/**
 * Work that overlaps gets further rows.
 * @param {Lane} lane
 */
function unpack(lane) {
  /** @type {Row[]} */
  const lines = [];
  for (let at = 0, start = 0; at < lane.blocks.length; at += 6) {
    const [gap, length, name, count, more, wait] = lane.blocks.slice(at, at + 6);
    start += gap;
    const isFree = (/** @type {Row} */ { blocks }, /** @type {number} */ index) =>
      count > 1 || index === MAX_ROWS_OF_A_LANE - 1 || blocks[blocks.length - 1].end <= start;
    const row = lines.find(isFree) ?? lines[lines.push({ lane, blocks: [], top: 0 }) - 1];
    const [details, busy] = count > 1 ? [0, more] : [more, 100];
    const launched = wait ? start - (wait - 1) : undefined;
    row.blocks.push({ row, start, end: start + length, name, count, busy, details, launched, work: [] });
  }
  return lines;
}

export const rows = data.lanes.flatMap(unpack);
export const allBlocks = rows.flatMap((row) => row.blocks).sort((a, b) => a.start - b.start);

/** @param {Block} block */
export function nameOf({ name, count }) {
  return count > 1 ? `${count} × ${data.texts[name] || "various"}` : data.texts[name] || "(no name)";
}

/**
 * @param {number} index
 * @returns {[label: string, value: string][]}
 */
export function detailsAt(index) {
  const texts = data.details[index].map((text) => data.texts[text]);
  return texts.flatMap((label, at) => (at % 2 ? [] : [[label, texts[at + 1]]]));
}

/**
 * The block of a row that lies over a time. Of two that touch there, it is the later.
 * @param {Row} row
 * @param {number} time
 */
export function blockAt({ blocks }, time) {
  let [low, high] = [0, blocks.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (blocks[middle].start <= time) low = middle + 1;
    else high = middle;
  }
  return low > 0 && blocks[low - 1].end >= time ? blocks[low - 1] : undefined;
}

const callRows = rows.filter((row) => row.lane.has_calls);
for (const block of allBlocks) {
  const { launched, row } = block;
  if (launched === undefined) continue;
  // Details that did not fit leave the thread unknown.
  const tid = Number(new Map(detailsAt(block.details)).get("Thread"));
  const calls = callRows
    .filter(({ lane }) => (lane.tid === tid || !tid) && lane.pid === row.lane.pid && lane.trace === row.lane.trace)
    .flatMap((calls) => blockAt(calls, launched) ?? []);
  block.launch = calls.find((call) => call.start === launched) ?? calls.find((call) => tid && call.count > 1);
  block.launch?.work.push(block);
}

// Says what a block is: briefly for a tip, and in full in the panel under the timeline.
import { append, element } from "./dom.js";
import { duration, moment } from "./format.js";
import { detailsAt, nameOf } from "./model.js";
/** @import { Block } from "./model.js" */

const MAX_LINKS_LISTED = 5;

/** @param {number} time */
const exactly = (time) => moment(time, 1);

/** @param {Block} block */
const isEndless = (block) => detailsAt(block.details).some(([label]) => label === "State");

/**
 * @param {Block} block
 * @param {number} step How far apart the times are that the reader can tell apart.
 */
export function briefly(block, step) {
  const { start, end, count, busy, row } = block;
  if (isEndless(block)) return [nameOf(block), `never ended; began at ${moment(start, step)}`];
  const length = row.lane.side === "stuck" ? "never finished; due " : end > start ? `${duration(end - start)} ` : "";
  return [nameOf(block), `${length}at ${moment(start, step)}`, count > 1 ? `joined, busy for ${busy}%` : ""];
}

/**
 * @param {Block} block
 * @returns {string[][]}
 */
function timesOf(block) {
  const { start, end, count, busy, launched, row } = block;
  if (isEndless(block)) return [["Start", exactly(start)]];
  if (row.lane.side === "stuck") return [["State", "never finished"], ["Due", exactly(start)]];
  if (start === end) return [["Time", exactly(start)]];
  return [
    ["Start", exactly(start)],
    ["End", exactly(end)],
    ["Duration", duration(end - start)],
    ...(count > 1 ? [["Busy", `${busy}%`]] : []),
    ...(launched === undefined ? [] : [["Launch to start", duration(start - launched)]]),
  ];
}

/** @param {Block} block */
function remarkOn({ count, details, launched, row }) {
  if (count > 1) return "The page holds these spans only in summary.";
  if (!details) return "The page had no room for more details.";
  return row.lane.side !== "host" && launched === undefined ? "Its launch was not recorded." : "";
}

/**
 * @param {Block | undefined} block
 * @param {(block: Block) => void} follow
 */
export function showDetails(block, follow) {
  const panel = element("details");
  element("details-frame").hidden = !block;
  panel.replaceChildren();
  if (!block) return;
  const { launch, launched = 0, work, row } = block;
  append(panel, "code", nameOf(block));
  append(panel, "p", [row.lane.group, row.lane.label].filter(Boolean).join(", "));
  const list = append(panel, "dl");
  for (const [label, value] of [...timesOf(block), ...detailsAt(block.details)]) {
    const pair = append(list, "div");
    append(pair, "dt", label);
    append(pair, "dd", value);
  }
  const links = append(panel, "p", launch ? "Launched by" : work.length ? "Launched" : "", "links");
  /** @type {(to: Block, text: string, time: number) => void} */
  const link = (to, text, time) => void (append(links, "button", `${text} at ${exactly(time)}`).onclick = () => follow(to));
  if (launch) link(launch, launch.count > 1 ? `one of ${launch.count} joined calls` : nameOf(launch), launched);
  for (const each of work.slice(0, MAX_LINKS_LISTED)) link(each, nameOf(each), each.start);
  if (work.length > MAX_LINKS_LISTED) append(links, "span", `and ${work.length - MAX_LINKS_LISTED} more`);
  append(panel, "p", remarkOn(block));
}

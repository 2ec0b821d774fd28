// Draws the blocks, the selection, and the lines from launches to their work.
import { ROW_HEIGHT, theme } from "./layout.js";
import { nameOf, rows } from "./model.js";
import { toX, view } from "./view.js";
/** @import { Block } from "./model.js" */

const MAX_LINKS_DRAWN = 200;
const NARROWEST_LABEL = 30;
const DIAMOND = 5;

/** @param {Block} block */
function colourOf({ name, row }) {
  if (row.lane.side === "stuck") return "#ff6b5e";
  return name ? `hsl(${(name * 137.5 + 80) % 360} 58% 70%)` : "#93a3bd";
}

/** @param {Block} block */
const isInstant = ({ start, end, row }) => start === end && row.lane.side === "host" && !row.lane.has_calls;

/**
 * Canvases misplace what lies very far outside.
 * @param {number} time
 */
const nearX = (time) => Math.max(-view.width, Math.min(Math.round(toX(time)), 2 * view.width));

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Block} block
 * @param {number} left
 * @param {number} right
 * @param {string} colour
 */
function drawName(context, block, left, right, colour) {
  if (right - left < NARROWEST_LABEL) return;
  context.save();
  context.beginPath();
  context.rect(left, block.row.top, right - left - 3, ROW_HEIGHT);
  context.clip();
  context.fillStyle = colour;
  context.fillText(nameOf(block).replace(/^void /, ""), left + 3, block.row.top + ROW_HEIGHT / 2);
  context.restore();
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Block[]} blocks Of one row.
 * @param {number} opacity
 * @param {string} ink
 */
function drawBlocks(context, blocks, opacity, ink) {
  let drawnTo = -1;
  for (const [index, block] of blocks.entries()) {
    // Whole pixels, each painted once: blending thousands of slivers would draw false patterns.
    const [left, right] = [Math.max(nearX(block.start), 0), Math.min(nearX(block.end), view.width)];
    if (left > view.width) break;
    if (right < 0 || (right <= drawnTo && left >= drawnTo - 1 && right - left < 2)) continue;
    const [size, top] = [Math.max(right - left, 1), block.row.top];
    drawnTo = left + size;
    context.globalAlpha = opacity * (block.count > 1 ? 0.3 + 0.004 * block.busy : 1);
    context.fillStyle = colourOf(block);
    if (isInstant(block)) {
      context.fill(new Path2D(`M${left} ${top + 3} l${DIAMOND} 6 l${-DIAMOND} 6 l${-DIAMOND} -6 z`));
      drawName(context, block, left + DIAMOND, nearX(blocks[index + 1]?.start ?? Infinity) - DIAMOND, ink);
      continue;
    }
    context.clearRect(left, top + 1, size, ROW_HEIGHT - 2);
    context.fillRect(left, top + 1, size > 4 ? size - 1 : size, ROW_HEIGHT - 2);
    context.globalAlpha = Math.min(1, 2 * opacity);
    drawName(context, block, left, right, block.count > 1 || opacity < 1 ? ink : "#10151f");
  }
  context.globalAlpha = 1;
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Block} selected
 */
function drawSelection(context, selected) {
  const work = selected.launch ? [selected] : selected.work.slice(0, MAX_LINKS_DRAWN);
  const launch = selected.launch ?? selected;
  context.strokeStyle = theme("ink");
  for (const block of [launch, ...work]) {
    const [left, right] = [nearX(block.start), nearX(block.end)];
    const margin = isInstant(block) ? DIAMOND + 1 : 1;
    context.lineWidth = block === selected ? 2 : 1;
    context.strokeRect(left - margin, block.row.top + 1, right - left + 2 * margin, ROW_HEIGHT - 2);
  }
  context.lineWidth = 1.25;
  for (const { launched = 0, start, row } of work) {
    const [from, to] = [`${nearX(launched)} ${launch.row.top + 1}`, `${nearX(start)} ${row.top + ROW_HEIGHT - 1}`];
    const middle = (launch.row.top + row.top + ROW_HEIGHT) / 2;
    context.stroke(new Path2D(`M${from} C${nearX(launched)} ${middle} ${nearX(start)} ${middle} ${to} m-3 5 l3 -5 l3 5`));
  }
}

/** @param {CanvasRenderingContext2D} context */
export function drawLanes(context) {
  const { matches, selected } = view;
  const ink = theme("ink");
  for (const { blocks } of rows) {
    drawBlocks(context, blocks, matches ? 0.2 : 1, ink);
    if (matches) drawBlocks(context, blocks.filter((block) => matches.has(block)), 1, ink);
  }
  if (selected) drawSelection(context, selected);
}

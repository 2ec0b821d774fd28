// What the mouse and a finger do on the lanes and the charts.
import { briefly } from "./details.js";
import { element, showTip } from "./dom.js";
import { columnsOf } from "./draw-charts.js";
import { duration, IN_UNIT, moment } from "./format.js";
import { CHART_HEIGHT, chartRows, ROW_HEIGHT } from "./layout.js";
import { rows } from "./model.js";
import { select } from "./navigate.js";
import { move, toTime, toX, view, zoom } from "./view.js";
/** @import { Block } from "./model.js" */

/** In pixels: how far a click may miss a block, and how far it may slip. */
const TOLERANCE = 5;

/** @param {MouseEvent} event */
function blockUnder({ offsetX, offsetY }) {
  const row = rows.find(({ top }) => top <= offsetY && offsetY < top + ROW_HEIGHT);
  const distance = (/** @type {Block} */ { start, end }) => Math.max(toX(start) - offsetX, offsetX - toX(end), 0);
  const near = row?.blocks.filter((block) => distance(block) < TOLERANCE) ?? [];
  return near.sort((a, b) => distance(b) - distance(a)).pop();
}

/** @param {MouseEvent} event */
function describeBlock(event) {
  const block = blockUnder(event);
  element("timeline").style.cursor = block ? "pointer" : "";
  return block ? briefly(block, view.length / 1000) : [];
}

/** @param {MouseEvent} event */
function describeChart({ offsetX, offsetY }) {
  const chart = chartRows.find(({ top }) => top <= offsetY && offsetY < top + CHART_HEIGHT)?.chart;
  const column = chart && columnsOf(chart)[Math.floor(offsetX)];
  if (!column) return [];
  const [mean, most] = [column.mean, column.most].map(IN_UNIT[chart.unit]);
  return [
    `${mean} at ${moment(toTime(offsetX), view.length / 1000)}`,
    most === mean ? "" : `at most ${most}`,
    column.joined > view.length / view.width ? `the mean over ${duration(column.joined)}` : "",
  ];
}

/**
 * @param {HTMLElement} canvas
 * @param {(event: MouseEvent) => string[]} describe
 * @param {(event: MouseEvent) => void} [click]
 */
function listenTo(canvas, describe, click) {
  let [lastX, dragged] = [0, 0];
  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    [lastX, dragged] = [event.x, 0];
  };
  canvas.onpointermove = (event) => {
    const isDragging = canvas.hasPointerCapture(event.pointerId);
    showTip(element("tip"), isDragging ? [] : describe(event), event);
    if (!isDragging) return;
    move((lastX - event.x) / view.width);
    [lastX, dragged] = [event.x, dragged + Math.abs(lastX - event.x)];
  };
  canvas.onpointerleave = () => (element("tip").hidden = true);
  canvas.onclick = (event) => void (dragged < TOLERANCE && click?.(event));
  canvas.ondblclick = (event) => zoom(event.shiftKey ? 4 : 0.25, toTime(event.offsetX));
  canvas.onwheel = (event) => {
    const zooms = event.ctrlKey || event.metaKey;
    if (!zooms && Math.abs(event.deltaX) <= Math.abs(event.deltaY)) return;
    event.preventDefault();
    if (zooms) zoom(2 ** (Math.max(-100, Math.min(event.deltaY * 2, 100)) / 150), toTime(event.offsetX));
    else move(event.deltaX / view.width);
  };
}

export function listenToPointer() {
  listenTo(element("timeline"), describeBlock, (event) => select(blockUnder(event)));
  listenTo(element("plots"), describeChart);
}

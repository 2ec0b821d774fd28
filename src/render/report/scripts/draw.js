// Prepares the three canvases, and draws the time axis and what runs through all of them.
import { element } from "./dom.js";
import { drawCharts } from "./draw-charts.js";
import { drawLanes } from "./draw-lanes.js";
import { duration, moment } from "./format.js";
import { HEIGHTS, ROW_HEIGHT, theme } from "./layout.js";
import { data } from "./model.js";
import { toX, view } from "./view.js";

const TICK_DISTANCE = 110;
/** Browsers refuse a larger one. */
const LARGEST_CANVAS = 16000;

/** @param {keyof typeof HEIGHTS} id */
function blank(id) {
  const [canvas, height] = [/** @type {HTMLCanvasElement} */ (element(id)), HEIGHTS[id]];
  const ratio = Math.min(devicePixelRatio, LARGEST_CANVAS / height);
  Object.assign(canvas, { width: view.width * ratio, height: height * ratio });
  Object.assign(canvas.style, { width: `${view.width}px`, height: `${height}px` });
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(ratio, ratio);
  return Object.assign(context, { font: "11px system-ui, sans-serif", textBaseline: "middle" });
}

/**
 * @param {CanvasRenderingContext2D[]} contexts
 * @param {number} time
 * @param {string} colour
 */
function drawLine(contexts, time, colour) {
  for (const context of contexts) {
    context.fillStyle = colour;
    context.fillRect(Math.round(toX(time)), 0, 1, LARGEST_CANVAS);
  }
}

export function draw() {
  const gutter = element("axis").offsetLeft;
  view.width = Math.max(Math.min(element("lanes").clientWidth, element("charts").clientWidth) - gutter, 50);
  const [axis, lanes, plots] = [blank("axis"), blank("timeline"), blank("plots")];
  const [soft, grid] = [theme("soft"), "rgb(128 140 160 / 18%)"];
  const [least, end] = [(view.length * TICK_DISTANCE) / view.width, view.from + view.length];
  const step = Math.min(...[1, 2, 5, 10].map((n) => n * 10 ** Math.floor(Math.log10(least))).filter((n) => n >= least));
  for (let tick = Math.ceil(view.from / step); tick * step < end; tick++) {
    drawLine([axis, lanes, plots], tick * step, grid);
    axis.fillStyle = soft;
    axis.fillText(moment(tick * step, step, end), toX(tick * step) + 4, ROW_HEIGHT / 2 - 1);
  }
  axis.fillStyle = theme("accent");
  for (const stretch of data.stretches) {
    const [left, right] = [Math.max(toX(stretch.start), -9), Math.min(toX(stretch.end), view.width)];
    axis.fillRect(left, ROW_HEIGHT - 3, Math.max(right - left, 3), 3);
  }
  drawLanes(lanes);
  drawCharts(plots);
  if (view.pin !== undefined) drawLine([axis, lanes, plots], view.pin, theme("bad"));
  element("view").textContent = `${duration(view.length)} from ${moment(view.from, view.length / 1000, end)}`;
}

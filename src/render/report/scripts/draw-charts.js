// Draws the charts for the time in view. Where a pixel has several values, it has their mean and, paler, the highest.
import { IN_UNIT } from "./format.js";
import { CHART_HEIGHT, chartRows, theme } from "./layout.js";
import { data } from "./model.js";
import { toX, view } from "./view.js";
/** @import { Chart } from "./model.js" */

/** In pixels. */
const DASH = 4;

/**
 * For each pixel that the chart covers. `joined` is the longest time that is known only by its mean.
 * @param {Chart} chart
 */
export function columnsOf({ steps, unit }) {
  const columns = Array.from({ length: view.width }, () => ({ area: 0, covered: 0, most: -Infinity, joined: 0 }));
  /** @type {(start: number, end: number, mean: number, most: number, joined?: number) => void} */
  const add = (start, end, mean, most, joined = 0) => {
    const [left, right] = [toX(start), toX(end)];
    for (let x = Math.max(0, Math.floor(left)); x < view.width && (x < right || x === left); x++) {
      // A value that holds for no time still shows.
      const [column, share] = [columns[x], Math.max(Math.min(right, x + 1) - Math.max(left, x), 1e-9)];
      column.area += share * mean;
      column.covered += share;
      column.most = Math.max(column.most, most);
      column.joined = Math.max(column.joined, joined);
    }
  };
  // Nothing is known of a counter before its first value and after its last.
  const isCounter = unit === "number";
  if (!isCounter) add(0, steps[0][0], 0, 0);
  steps.forEach(([start, length, mean, most, last], index) => {
    add(start, start + length, mean, most, length);
    add(start + length, steps[index + 1]?.[0] ?? (isCounter ? start + length : data.end), last, last);
  });
  return columns.map(({ area, covered, most, joined }) =>
    covered ? { mean: area / covered, most: unit === "percent" ? area / covered : most, joined } : undefined,
  );
}

/** @param {CanvasRenderingContext2D} context */
export function drawCharts(context) {
  const [accent, bad] = [theme("accent"), theme("bad")];
  for (const { chart, scale, top } of chartRows) {
    const columns = columnsOf(chart);
    const values = columns.flatMap((column) => (column ? [column.mean, column.most] : []));
    const [low, high] = [Math.min(0, ...values), chart.unit === "percent" ? 100 : Math.max(0, ...values)];
    const toY = (/** @type {number} */ value) => top + CHART_HEIGHT - 1 - ((CHART_HEIGHT - 4) * (value - low)) / (high - low || 1);
    scale.textContent = [high, low].map(IN_UNIT[chart.unit]).join("\n");
    context.fillStyle = accent;
    columns.forEach((column, x) => {
      if (!column) return;
      for (const [value, opacity] of [[column.most, 0.2], [column.mean, 0.3]]) {
        context.globalAlpha = opacity;
        context.fillRect(x, toY(value), 1, toY(0) - toY(value));
      }
      context.globalAlpha = 1;
      const isGapOfDash = column.joined > (DASH * view.length) / view.width && x % (2 * DASH) >= DASH;
      if (!isGapOfDash) context.fillRect(x, Math.round(toY(column.mean)) - 1, 1, 1);
    });
    context.fillStyle = bad;
    if (chart.mark !== null) context.fillRect(toX(chart.mark) - 1, top, 2, CHART_HEIGHT);
  }
}

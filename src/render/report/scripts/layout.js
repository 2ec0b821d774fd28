// Puts the headings and labels of lanes and charts on the page. The canvases lie between them.
import { append, element } from "./dom.js";
import { data, rows } from "./model.js";

export const ROW_HEIGHT = 18;
export const CHART_HEIGHT = 40;

/**
 * @param {HTMLElement} parent
 * @param {"heading" | "label"} kind
 * @param {string} text
 */
function addLine(parent, kind, text, height = ROW_HEIGHT) {
  const line = Object.assign(append(parent, "div", text, kind), { title: text });
  line.style.height = `${height}px`;
  return line;
}

let lanesHeight = 0;
rows.forEach((row, index) => {
  const above = rows[index - 1]?.lane;
  if (row.lane.group !== above?.group) {
    addLine(element("lanes"), "heading", row.lane.group);
    lanesHeight += ROW_HEIGHT;
  }
  addLine(element("lanes"), "label", row.lane === above ? "" : row.lane.label);
  row.top = lanesHeight;
  lanesHeight += ROW_HEIGHT;
});

export const chartRows = data.charts.map((chart, index) => {
  addLine(element("charts"), "heading", chart.title);
  const scale = addLine(element("charts"), "label", "", CHART_HEIGHT);
  return { chart, scale, top: index * (ROW_HEIGHT + CHART_HEIGHT) + ROW_HEIGHT };
});

export const HEIGHTS = { axis: ROW_HEIGHT, timeline: lanesHeight, plots: chartRows.length * (ROW_HEIGHT + CHART_HEIGHT) };

/** @param {string} name Of a colour in page.css. */
export const theme = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);

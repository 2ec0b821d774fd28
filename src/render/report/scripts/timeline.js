// Starts the timeline, and connects the page's buttons to it.
import { element } from "./dom.js";
import { draw } from "./draw.js";
import { listenToKeys } from "./keys.js";
import { data } from "./model.js";
import { jump, select, showNextStretch } from "./navigate.js";
import { listenToPointer } from "./pointer.js";
import { selectMatch } from "./search.js";
import { showAll, showGpuWork, view, zoom } from "./view.js";

const BUTTONS = {
  "zoom-in": () => zoom(0.5),
  "zoom-out": () => zoom(2),
  "zoom-work": showGpuWork,
  "zoom-all": showAll,
  "zoom-stretch": showNextStretch,
  "match-before": () => selectMatch(-1),
  "match-next": () => selectMatch(1),
  "details-close": () => select(undefined),
};
for (const [id, action] of Object.entries(BUTTONS)) element(id).onclick = action;
element("zoom-stretch").hidden = !data.stretches.length;
data.targets.forEach((target, index) => (element(`jump-${index}`).onclick = () => jump(target)));
listenToKeys();
listenToPointer();

view.onchange = draw;
addEventListener("resize", draw);
matchMedia("(prefers-color-scheme: dark)").onchange = draw;
showGpuWork();

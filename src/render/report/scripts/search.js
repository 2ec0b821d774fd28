// Finds blocks by their names, ranges, lines and other details.
import { element } from "./dom.js";
import { allBlocks, data } from "./model.js";
import { reveal } from "./navigate.js";
import { view } from "./view.js";

// What is joined with other names, left out or clipped may match too.
const isAll = data.is_whole && allBlocks.every((block) => block.name && block.details);
const scope = isAll ? "" : " in what the page holds";

/** @param {string} words */
export function search(words) {
  const wanted = words.trim().toLowerCase();
  const texts = data.texts.map((text) => text.toLowerCase().includes(wanted));
  const details = data.details.map((list) => list.some((text, at) => at % 2 && texts[text]));
  const found = allBlocks.filter((block) => texts[block.name] || details[block.details]);
  const spans = found.reduce((sum, block) => sum + block.count, 0);
  view.matches = wanted ? new Set(found) : undefined;
  element("matches").textContent = wanted ? `${spans} found${scope}` : "";
  view.onchange();
}

/**
 * Selects the next match in time or the one before, starting from the view.
 * @param {1 | -1} direction
 */
export function selectMatch(direction) {
  const found = [...(view.matches ?? [])];
  if (!found.length) return;
  const current = view.selected ? found.indexOf(view.selected) : -1;
  const firstInView = Math.max(0, found.findIndex((block) => block.start >= view.from));
  const next = current < 0 ? firstInView + Math.min(direction, 0) : current + direction;
  const index = (next + found.length) % found.length;
  element("matches").textContent = `${index + 1} of ${found.length}${scope}`;
  reveal(found[index]);
}

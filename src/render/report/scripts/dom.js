// Finds and makes elements. A program's names reach the page only through textContent, title and fillText.

/** @param {string} id */
export const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Element} parent
 * @param {Tag} tag
 */
export function append(parent, tag, text = "", className = "") {
  return Object.assign(parent.appendChild(document.createElement(tag)), { textContent: text, className });
}

/**
 * Shows some lines beside a point of the window, or hides the tip if there are none.
 * @param {HTMLElement} tip
 * @param {string[]} lines
 * @param {{x: number, y: number}} point
 */
export function showTip(tip, lines, { x, y }) {
  tip.textContent = lines.filter(Boolean).join("\n");
  tip.hidden = !tip.textContent;
  tip.style.left = `${Math.max(0, Math.min(x + 12, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${Math.min(y + 16, innerHeight - tip.offsetHeight)}px`;
}

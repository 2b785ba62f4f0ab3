// Numbers as text, and small helpers for the document. Nothing is ever put into it as HTML.

/** @param {number} n */
export const count = (n) => n.toLocaleString("en", { maximumFractionDigits: n < 10 ? 1 : 0 });

/** @param {number} share */
export const percent = (share) => (share > 0 && share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`);

/** @param {number} n @param {string} noun */
export const counted = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {number} seconds */
export function duration(seconds) {
  const [scale, unit] = seconds >= 1 ? [1, "s"] : seconds >= 1e-3 ? [1e3, "ms"] : [1e6, "µs"];
  return seconds === 0 ? "0" : `${Number((seconds * scale).toPrecision(3))} ${unit}`;
}

/** @param {number} n */
export function bytes(n) {
  const power = Math.min(Math.floor(Math.log10(Math.max(n, 1)) / 3), 4);
  return `${Number((n / 1000 ** power).toPrecision(3))} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

/** @param {number} seconds */
export function timeSpan(seconds) {
  const [size, unit] = seconds < 120 ? [1, "s"] : seconds < 7200 ? [60, "min"] : seconds < 172800 ? [3600, "h"] : [86400, "days"];
  return `${Math.floor(seconds / size)} ${unit}`;
}

/** @param {number} milliseconds */
export const ago = (milliseconds) => (milliseconds < 2000 ? "just now" : `${timeSpan(milliseconds / 1000)} ago`);

/** @param {number} time in milliseconds since 1970 */
export const date = (time) => new Date(time).toLocaleString("sv", { dateStyle: "short", timeStyle: "short" }); // as ISO 8601 has it

/** @param {number} time in milliseconds since 1970 */
export const clock = (time) => new Date(time).toLocaleTimeString([], { hourCycle: "h23" });

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} id */
export const tableBody = (id) => /** @type {HTMLTableSectionElement} */ (byId(id));

/**
 * @param {string} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
export function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

/**
 * Leaves what has not changed, so that text stays selected and an alert is read out once.
 * @param {Element} parent
 * @param {Element[]} children
 */
export function fill(parent, children) {
  children.forEach((child, i) => {
    const old = parent.children[i];
    if (!old) parent.append(child);
    else if (!old.isEqualNode(child)) old.replaceWith(child);
  });
  while (parent.children.length > children.length) parent.lastElementChild?.remove();
}

/** @typedef {Node | string | (Node | string)[]} Cell */

/**
 * Each cell takes its class and its name from its column's heading.
 * @param {HTMLTableSectionElement} body
 * @param {Cell[][]} rows
 * @param {string} otherwise what to say if there are none
 */
export function fillTable(body, rows, otherwise = "") {
  const columns = [...(body.closest("table")?.querySelectorAll("th") ?? [])];
  const made = rows.map((cells) =>
    element("tr", "", ...cells.map((cell, i) => {
      const own = element("td", columns[i].className, ...[cell].flat());
      own.dataset.column = columns[i].textContent ?? "";
      return own;
    })),
  );
  const nothing = Object.assign(element("td", "", otherwise), { colSpan: columns.length });
  fill(body, rows.length > 0 ? made : [element("tr", "", nothing)]);
}

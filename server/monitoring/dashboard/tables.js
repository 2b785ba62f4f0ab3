// The tables of refusals, back ends, GPUs' health, keys and callers.
import { cause } from "./causes.js";
import { ago, byId, bytes, count, counted, date, element, fillTable, percent, tableBody } from "./view.js";

/** @param {string} text */
const name = (text) => element("bdi", "name", text);
/** @param {string} text */
const note = (text) => element("small", "", text);
/** @param {string} level @param {string} text */
const badge = (level, text) => element("span", `badge ${level}`, text);

/** A table that the server sends a page at a time, and searches if it has a field for that. */
export class Listing {
  /**
   * @param {string} id
   * @param {() => void} ask for the page anew
   * @param {string} first which rows come first
   */
  constructor(id, ask, first = "busiest") {
    this.id = id;
    this.first = first;
    this.from = 0;
    /** @type {Page<unknown>} */
    this.page = { rows: [], from: 0, found: 0, size: 0 };
    this.search = /** @type {HTMLInputElement | null} */ (byId(`${id}-search`));
    /** @param {number} from */
    const go = (from) => {
      this.from = Math.max(from, 0);
      ask();
    };
    this.search?.addEventListener("input", () => go(0));
    /** @type {HTMLElement} */
    this.pager = /** @type {any} */ (byId("pager")).content.cloneNode(true).firstElementChild;
    tableBody(id).closest("table")?.after(this.pager);
    const [shown, back, next] = this.pager.children;
    this.shown = Object.assign(shown, { id: `${id}-shown` });
    this.back = Object.assign(back, { ariaLabel: `Previous ${id}`, onclick: () => go(this.page.from - this.page.size) });
    this.next = Object.assign(next, { ariaLabel: `Next ${id}`, onclick: () => go(this.page.from + this.page.size) });
  }

  get query() {
    const utf8 = String.fromCharCode(...new TextEncoder().encode(this.search?.value.trim()));
    const text = btoa(utf8).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
    return `${this.id}=${text}&${this.id}_from=${this.from}`;
  }

  /**
   * @template Row
   * @param {Page<Row>} page
   * @param {(row: Row) => import("./view.js").Cell[]} cells
   */
  draw(page, cells) {
    this.page = page;
    const { id } = this;
    const end = page.from + page.rows.length;
    fillTable(tableBody(id), page.rows.map(cells), this.search?.value.trim() ? "Nothing fits that." : `There are no ${id}.`);
    this.pager.hidden = page.found <= page.size;
    this.shown.textContent = `${count(page.from + 1)} to ${count(end)} of ${count(page.found)}, the ${this.first} first`;
    this.back.ariaDisabled = String(page.from === 0);
    this.next.ariaDisabled = String(end === page.found);
  }
}

/**
 * @param {Listing} listing
 * @param {ServerReport} report
 */
export function drawRefusals(listing, { refusals, now, open, health }) {
  byId("trouble").hidden = refusals.found === 0;
  listing.draw(refusals, (row) => {
    const { words, advice } = cause(row.cause, health.hasAudit);
    const caller = row.caller ? name(row.caller) : note(open ? "anyone" : "a stranger");
    const key = row.key === null ? note("other keys") : row.key ? name(row.key) : "";
    const calls = row.calls > 0 ? [counted(row.calls, "call")] : [];
    const items = row.items > row.calls ? [counted(row.items, "item")] : [];
    return [words, caller, key, [...calls, ...items].join(", "), ago(now - row.lastSeen), advice];
  });
}

/** @param {ServerReport} report */
export function drawDevices({ devices }) {
  const made = devices.reduce((sum, device) => sum + device.signatures, 0);
  fillTable(tableBody("backends"), devices.map((d) => {
    const state = d.up ? "in service" : d.needsRestart ? "needs a restart" : "out of service";
    const faults = [
      d.failures > 0 && counted(d.failures, "failure"),
      d.failedOver > 0 && `${counted(d.failedOver, "item")} failed over`,
      d.heldBack > 0 && `${count(d.heldBack)} held back`,
    ];
    return [
      d.device === "cpu" ? `CPU (${d.backend})` : `GPU ${d.device}`,
      badge(d.up ? "good" : "bad", state),
      made > 0 ? percent(d.signatures / made) : "",
      d.slots > 0 ? percent(d.attempts / d.slots) : "",
      faults.filter(Boolean).join(", ") || "none",
    ];
  }));
}

/** @param {ServerReport} report */
export function drawHealth({ devices }) {
  /** @param {number | null} value @param {(value: number) => string} format @param {number | null} most */
  const figure = (value, format, most = null) => (value === null ? "" : [format(value), ...(most === null ? [] : [note(` of ${format(most)}`)])]);
  const rows = devices.flatMap(({ device, health: h }) => {
    if (!h) return [];
    const reasons = Object.keys(h.throttled).filter((reason) => h.throttled[reason]);
    return [[
      `GPU ${device}`,
      figure(h.memoryUsed, bytes, h.memory),
      figure(h.celsius, (n) => `${n} °C`),
      figure(h.watts, (n) => `${count(n)} W`, h.wattsLimit),
      reasons.length > 0 ? badge("warn", `by ${reasons.join(", ")}`) : Object.keys(h.throttled).length > 0 ? "no" : "",
      h.uncorrected === null ? "" : [`${count(h.uncorrected)} uncorrected`, ...(h.corrected === null ? [] : [note(` ${count(h.corrected)} corrected`)])],
    ]];
  });
  byId("gpus").hidden = rows.length === 0;
  fillTable(tableBody("health"), rows);
}

/**
 * @param {Listing} listing
 * @param {ServerReport} report
 */
export function drawKeys(listing, report) {
  /** @type {Record<string, string>} */
  const levels = { current: "good", staged: "warn", disabled: "bad", missing: "bad" };
  listing.draw(report.keys, (key) => [
    [name(key.name), note(key.algorithm)],
    [
      ...key.versions.map(({ number, state, times }) => {
        const events = /** @type {const} */ (["made", "retired", "disabled"]).flatMap((what) => (times?.[what] ? [`${what} ${date(times[what])}`] : []));
        return element("div", "version", badge(levels[state] ?? "", `v${number} ${state}`), note(events.join(", ")));
      }),
      ...(key.olderVersions > 0 ? [note(`and ${count(key.olderVersions)} older`)] : []),
    ],
    count(key.signatures),
  ]);
}

/**
 * @param {Listing} listing
 * @param {ServerReport} report
 */
export function drawCallers(listing, report) {
  const seconds = report.recentSeconds || 1;
  /** @param {number} shown @param {number} all */
  const withTotal = (shown, all) => [count(shown), note(` (${count(all)} in all)`)];
  listing.draw(report.callers, ({ name: own, recent, range, total, quota }) => [
    own ? name(own) : note("anyone"),
    count((recent.signatures + recent.verifications) / seconds),
    withTotal(range.signatures, total.signatures),
    withTotal(range.verifications, total.verifications),
    withTotal(recent.refusedItems / seconds, total.refusedItems),
    quota === null ? "–" : [percent(recent.signatures / seconds / quota), note(` of ${count(quota)}`)],
  ]);
}

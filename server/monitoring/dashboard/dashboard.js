// Asks the server for its report each second, and shows it.
import { judge } from "./alerts.js";
import { cause } from "./causes.js";
import { TimeChart } from "./charts.js";
import { drawLimits, partName } from "./limits.js";
import { drawCallers, drawDevices, drawHealth, drawKeys, drawRefusals, Listing } from "./tables.js";
import { ago, byId, clock, count, duration, element, fill, percent } from "./view.js";

const POLL_MS = 1000;
const HOUR = 3600e3;
const FINE = 300e3; // for which there is a point each second

/** @param {Point} point */
function refusedByGroup({ refused = {} }) {
  /** @type {Figures} */
  const groups = {};
  for (const [name, items] of Object.entries(refused)) {
    const { group } = cause(name);
    groups[group] = (groups[group] ?? 0) + items;
  }
  return groups;
}

/** @param {Point} point */
function meanStages({ stages = {}, calls = 0 }) {
  return Object.fromEntries(Object.entries(stages).filter(([, time]) => time > 0).map(([stage, time]) => [stage, time / calls]));
}

/** @param {Point} point */
const busyByPart = ({ busy = {} }) => Object.fromEntries(Object.entries(busy).map(([part, time]) => [partName(part), time]));

const throughput = new TimeChart(
  "throughput",
  "Signatures a second, by back end",
  count,
  ({ signatures, verifications }) => ({ ...signatures, ...(verifications ? { verifying: verifications } : {}) }),
  { rates: true, stacked: true, least: 4, within: "charts" },
);
const otherCharts = [
  new TimeChart("latency", "Time inside the server, of calls that sign", duration, (p) => p.latency, { least: 1e-3, within: "charts" }),
  new TimeChart("errors", "Refused items a second", count, refusedByGroup, { rates: true, least: 4 }),
  new TimeChart("times", "A request's stages, mean", duration, meanStages, { stacked: true, least: 1e-4 }),
  new TimeChart("busy", "Share of each part that is busy", percent, busyByPart, { rates: true }),
  new TimeChart("batches", "Items in a batch, mean", count, (p) => p.batches, { least: 4 }),
];
const refusals = new Listing("refusals", poll, "latest");
const keys = new Listing("keys", poll);
const callers = new Listing("callers", poll);

/** @type {ServerReport | undefined} */
let last;
/** @type {Point[]} */
let seconds = [];
/** @type {Point[]} */
let tens = [];
let restarted = false;
let asked = 0;
let timer = 0;

const chosenRange = () => /** @type {HTMLInputElement} */ (byId("range").querySelector(":checked"));

function drawRange() {
  const { now = Date.now(), devices = [] } = last ?? {};
  const range = 1000 * Number(chosenRange().value);
  // The two resolutions meet where a long point ends, so nothing is drawn twice or left out.
  const coarse = tens.filter((point) => point.end - 1000 * point.seconds < (seconds[0]?.end ?? now) - 1500);
  const points = [...coarse, ...seconds.filter((point) => point.end > (coarse.at(-1)?.end ?? 0))];
  const shown = points.filter((point) => point.end >= now - range);
  throughput.draw(shown, now, range, devices.map((device) => device.backend));
  for (const chart of otherCharts) chart.draw(shown, now, range);
  if (last) drawLimits(shown, chosenRange().parentElement?.textContent?.trim() ?? "", last);
}

// So that the browser does not scroll what has the focus under the banner.
function clearBanner() {
  const banner = /** @type {HTMLElement | null} */ (byId("alerts").querySelector(".bad:first-child"));
  document.documentElement.style.scrollPaddingTop = banner ? `calc(${banner.offsetHeight}px + 1rem)` : "";
}

/**
 * @param {string} state
 * @param {import("./alerts.js").Alert[]} alerts
 */
function drawState(state, alerts) {
  const level = alerts[0]?.level ?? "good";
  Object.assign(byId("state"), { textContent: state, className: `badge ${level}` });
  document.title = level === "bad" ? `⚠ ${alerts[0].title}` : "Sigmill";
  fill(byId("alerts"), alerts.map((a) => element("p", a.level, element("strong", "", a.title), " ", a.text)));
  clearBanner();
}

/** @param {ServerReport} report */
function draw(report) {
  restarted ||= last !== undefined && last.started !== report.started;
  last = report;
  const { now, recent, total } = report;
  seconds = [...seconds, ...report.seconds].filter((point) => point.end > now - FINE);
  tens = [...tens, ...report.tens].filter((point) => point.end > now - HOUR);
  const tiles = {
    rate: count(recent.signatures / (report.recentSeconds || 1)),
    p99: recent.p99 === null ? "–" : duration(recent.p99),
    queued: count(report.queued),
    signed: count(total.signatures),
    verified: count(total.verifications),
    failed: count(total.refusedCalls),
    about: `version ${report.version}, started ${ago(now - report.started)}`,
  };
  for (const [id, text] of Object.entries(tiles)) byId(id).textContent = text;
  drawRefusals(refusals, report);
  drawDevices(report);
  drawHealth(report);
  drawKeys(keys, report);
  drawCallers(callers, report);
  drawRange();
  const { state, alerts } = judge(report, restarted);
  drawState(state, alerts);
}

/** @param {boolean} refused */
function drawStale(refused) {
  byId("rate").textContent = byId("p99").textContent = "–";
  const title = refused ? "The server no longer takes this page's token." : "The server does not answer.";
  const text = `${last ? `The figures below are from ${clock(last.now)}. ` : ""}This page keeps trying.`;
  drawState(refused ? "locked out" : "unreachable", [{ level: "bad", title, text }]);
}

async function poll() {
  clearTimeout(timer);
  const own = ++asked;
  // An address with a password in it would be refused.
  const address = new URL("static/report.json", location.origin + location.pathname);
  address.search = `after=${seconds.at(-1)?.end ?? 0}&range=${chosenRange().value}&${refusals.query}&${keys.query}&${callers.query}`;
  const reply = await fetch(address, { signal: AbortSignal.timeout(5000) }).catch(() => undefined);
  /** @type {ServerReport | undefined} */
  const report = reply?.ok ? await reply.json().catch(() => undefined) : undefined;
  if (own !== asked) return;
  timer = setTimeout(poll, POLL_MS);
  document.body.classList.toggle("stale", !report);
  if (report) draw(report);
  else drawStale(reply?.status === 401);
}

byId("range").onchange = () => {
  drawRange();
  poll();
};
matchMedia("(prefers-color-scheme: dark)").onchange = drawRange;
window.onresize = clearBanner;
poll();

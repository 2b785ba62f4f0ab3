// What holds the rate back, where a request's time goes, and how busy each part is.
import { byId, bytes, duration, fillTable, percent, tableBody, timeSpan } from "./view.js";

const BRIEF = 2.5; // seconds, for which a limit is not worth naming

/** @type {Record<string, string>} */
const STAGES = { waiting: "Waiting", signing: "Signing or verifying", audit: "The audit log", sending: "Sending" };

// Each limit of server/monitoring/limit.h, with what to do. BUSY stands for the GPUs' share.
/** @type {Record<string, string>} */
const LIMITS = {
  audit: "Calls wait for the audit log: give it a faster disk or reader, or send larger batches.",
  gpu: "The GPU is fully busy: add a GPU or a replica.",
  gpu_throttled: "The GPU is fully busy, and throttled: see to its cooling and its power limit.",
  gpu_underfed: "The GPU is only BUSY busy: send larger batches, or more of them at once.",
  cpu: "The CPU workers are fully busy: add cores, a GPU or a replica.",
  serving: "A serving thread is fully busy: send fewer and larger calls, or add cores.",
  connection: "One connection carries all the load, and replies wait for it: open more.",
  network: "Replies wait to be sent: check the network, and that clients read them promptly.",
  bursts: "Bursts overflow the queue or the memory: spread them out, or raise limits.queue_items or limits.memory_mib.",
  quota: "A caller's quota holds the rate back: raise its signatures_per_second, if it should have more.",
  callers: "Nothing in the server holds the rate back: to sign more, send more at once.",
};

/** @param {string} part */
export const partName = (part) => ({ cpu: "CPU workers", serving: "Busiest serving thread" })[part] ?? `GPU ${part}`;

/** @param {Point[]} points @param {(point: Point) => number | undefined} pick */
const sum = (points, pick) => points.reduce((all, point) => all + (pick(point) ?? 0), 0);

/** @param {Point[]} points */
function longestLimit(points) {
  const held = Object.keys(LIMITS).map((name) => ({ name, seconds: sum(points, (p) => p.limits?.[name]) }));
  return held.filter((each) => each.name !== "callers" && each.seconds > BRIEF).sort((a, b) => b.seconds - a.seconds)[0]?.name;
}

/**
 * The present limit, or else the range's. An hour of light load does not hide a minute of overload.
 * @param {Point[]} points
 * @param {string} range in words
 */
function drawSentence(points, range) {
  const name = longestLimit(points.slice(-10)) ?? longestLimit(points) ?? "callers";
  const then = points.filter((point) => point.limits?.[name]);
  const gpus = (/** @type {Point} */ { busy = {} }) => Object.keys(busy).filter((part) => /^\d/.test(part));
  const share = sum(then, (p) => Math.max(0, ...gpus(p).map((gpu) => p.busy?.[gpu] ?? 0))) / sum(then, (p) => p.seconds);
  const over = name !== "callers" && !points.slice(-3).some((point) => point.limits?.[name]);
  const advice = `${over ? "Earlier, but not now: " : ""}${LIMITS[name].replace("BUSY", percent(share))}`;
  const sentence = points.some((point) => point.limits) ? advice : `Nothing was signed or verified in the last ${range}.`;
  const time = name === "callers" ? "" : `That was so for ${timeSpan(sum(then, (p) => p.limits?.[name]))} of the last ${range}.`;
  for (const [id, text] of Object.entries({ limit: sentence, "limit-time": time })) {
    if (byId(id).textContent !== text) byId(id).textContent = text;
  }
}

/** @param {Point[]} points @param {boolean} hasAudit */
function drawStages(points, hasAudit) {
  const calls = sum(points, (p) => p.calls);
  const stages = Object.keys(STAGES).filter((stage) => calls > 0 && (hasAudit || stage !== "audit"));
  const times = stages.map((stage) => sum(points, (p) => p.stages?.[stage]));
  const all = times.reduce((a, b) => a + b, 0);
  const rows = stages.map((stage, i) => [STAGES[stage], duration(times[i] / calls), percent(times[i] / all)]);
  fillTable(tableBody("stages"), rows, "There were no requests.");
}

/** @param {Point[]} points */
function drawParts(points) {
  const seconds = sum(points, (p) => p.seconds) || 1;
  /** @param {string} name @param {(value: number) => string} format @param {(point: Point) => number | undefined} pick */
  const row = (name, format, pick) => [name, format(sum(points, pick) / seconds), format(Math.max(0, ...points.map((p) => (pick(p) ?? 0) / p.seconds)))];
  const parts = [...new Set(points.flatMap((point) => Object.keys(point.busy ?? {})))].sort();
  const sent = sum(points, (p) => p.sent);
  const onOne = sum(points, (p) => p.sentOnOne);
  fillTable(tableBody("parts"), [
    ...parts.map((part) => row(partName(part), percent, (p) => p.busy?.[part])),
    row("Sent a second", bytes, (p) => p.sent),
    ...(onOne > 0 ? [["On the busiest connection", percent(onOne / sent), ""]] : []),
  ]);
}

/**
 * @param {Point[]} points of the chosen range
 * @param {string} range in words
 * @param {ServerReport} report
 */
export function drawLimits(points, range, report) {
  drawSentence(points, range);
  drawStages(points, report.health.hasAudit);
  drawParts(points);
}

// What the header and the banners say of the server.
import { cause } from "./causes.js";
import { clock, percent } from "./view.js";

/** @typedef {{level: "bad" | "warn", state?: string, title: string, text: string}} Alert */

const WEEK = 7 * 86400e3;
const LATELY = 600e3;
const REFUSING = 0.05; // of the calls or of the items
const PERSISTENT = 5; // of the last ten seconds, so that a few mistakes raise no alarm

/**
 * @param {ServerReport} report
 * @returns {Generator<Alert>}
 */
function* ofService({ health, recent, secondsWithRefusals }) {
  if (health.draining) {
    yield { level: "warn", state: "draining", title: "The server is stopping.", text: "It finishes the calls that it has accepted." };
  }
  if (!health.canSign) {
    const text = health.auditFailing ? "Its audit log cannot be written. Check that disk." : "No back end is in service.";
    yield { level: "bad", state: "can sign nothing", title: "The server can sign nothing.", text };
  } else if (health.auditFailing) {
    yield { level: "bad", title: "The audit log cannot be written.", text: "Signing goes on without it. Check its disk." };
  }
  const share = Math.max(recent.refusedCalls / recent.calls, recent.refusedItems / recent.items);
  if (share >= REFUSING && secondsWithRefusals >= PERSISTENT) {
    const [[name]] = Object.entries(recent.refused).sort((a, b) => b[1] - a[1]);
    // Roughly, since a screen reader reads the banner again at each change.
    const text = `${share < 0.25 ? `Over ${percent(REFUSING)}` : share < 0.5 ? "Over a quarter" : "Most"} of it fails. The main cause is: ${cause(name).words}.`;
    yield { level: share < 0.25 ? "warn" : "bad", state: `refusing ${percent(share)} of its work`, title: "The server is refusing work.", text };
  }
  if (!health.ready && health.canSign && !health.draining) {
    yield { level: "bad", state: "not ready", title: "The server is turning connections away.", text: "Raise limits.connections." };
  }
  if (!health.hasKeys) {
    yield { level: "warn", state: "ready, has no keys", title: "The server has no keys yet.", text: "Make one with sigmill key create." };
  } else if (!health.aKeySigns) {
    yield { level: "warn", state: "ready, but no key signs", title: "No key has a version that signs.", text: "Create, enable, activate or rotate one." };
  }
}

/**
 * @param {ServerReport} report
 * @returns {Generator<Alert>}
 */
function* ofDevices({ devices, health }) {
  const working = devices.filter((d) => d.up).map((d) => (d.device === "cpu" ? `the CPU (${d.backend})` : `GPU ${d.device}`));
  for (const { device, up, needsRestart, failures } of devices) {
    const next = needsRestart ? "Restart Sigmill to use it again." : "It returns when it passes its self-test.";
    const meanwhile = working.length > 0 ? `Signing has fallen back to ${working.join(" and ")}.` : "Nothing is signed.";
    if (!up) {
      yield { level: "bad", title: `GPU ${device} is out of service.`, text: `${meanwhile} ${next}` };
    } else if (failures > 0) {
      yield { level: "warn", title: `GPU ${device} has failed, and is back in service.`, text: "The log says why." };
    }
  }
  for (const { device } of devices.filter((d) => d.health?.uncorrected)) {
    yield { level: "bad", title: `GPU ${device} has had uncorrected memory errors.`, text: "Reset it, and replace it if they come back." };
  }
  if (health.lacksGpuDriver) {
    yield { level: "warn", title: "A GPU has no working driver.", text: "Signing is on the CPU. The log says why." };
  }
  if (devices.some((d) => d.heldBack > 0)) {
    yield { level: "bad", title: "A back end made wrong signatures.", text: "They were held back. Check the hardware." };
  }
}

/**
 * @param {ServerReport} report
 * @returns {Generator<Alert>}
 */
function* ofFiles({ health, now }) {
  if (health.auditUnsealed) {
    yield { level: "bad", title: "The audit log is not being sealed.", text: "Enable, restore or rotate its key." };
  }
  for (const part of health.staleParts) {
    yield { level: "warn", title: `A reload has failed or is overdue: ${part}.`, text: "The last good state is in use." };
  }
  for (const [name, expiry] of Object.entries(health.expiries)) {
    const title = `The ${name} certificate ${expiry > now ? "expires soon" : "has expired"}.`;
    if (expiry < now + WEEK) yield { level: expiry > now ? "warn" : "bad", title, text: new Date(expiry).toLocaleString() };
  }
}

/**
 * The gravest come first. A server cannot know that it has run before, but a page that saw it can.
 * @param {ServerReport} report
 * @param {boolean} restarted
 */
export function judge(report, restarted) {
  const alerts = [...ofService(report), ...ofDevices(report), ...ofFiles(report)];
  const age = report.now - report.started;
  if (restarted && age < LATELY) {
    alerts.push({ level: "warn", title: "The server has restarted.", text: `Its counts begin at ${clock(report.started)}.` });
  }
  const named = [...ofService(report)].find((alert) => alert.state)?.state;
  alerts.sort((a, b) => a.level.localeCompare(b.level));
  const calm = restarted && age < LATELY ? "ready, has restarted" : "ready";
  return { state: named ?? (alerts[0]?.level === "bad" ? "degraded" : calm), alerts };
}

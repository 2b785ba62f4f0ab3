// A chart of the server's history over Chart.js, with the same values as a table.
import { byId, clock, element, fill, fillTable } from "./view.js";

// By name, so that a series keeps its colour whatever else is there. A server has one CPU back end.
/** @type {Record<string, number>} */
const COLOURS = {
  cuda: 2, verifying: 5, p99: 1, "p99.9": 3,
  waiting: 1, audit: 3, sending: 2, "Busiest serving thread": 1,
  access: 3, key: 1, request: 5, quota: 2, overload: 0, server: 4,
};
const MINUTE = 60e3;

/** @param {string} name */
const colour = (name) => getComputedStyle(document.body).getPropertyValue(name).trim();

export class TimeChart {
  /**
   * @param {string} id for its canvas
   * @param {string} title
   * @param {(value: number) => string} format
   * @param {(point: Point) => Figures | undefined} pick
   * @param {{rates?: boolean, stacked?: boolean, least?: number, within?: string}} options with
   *     `rates`, a series that a point lacks is zero; `least` keeps an idle axis readable
   */
  constructor(id, title, format, pick, { rates = false, stacked = false, least = 1, within = "columns" } = {}) {
    this.title = title;
    this.format = format;
    this.pick = pick;
    this.rates = rates;
    this.stacked = stacked;
    this.range = 0;
    /** @type {{point: Point, values: (number | null)[]}[]} */
    this.rows = [];
    /** @type {string[]} */
    this.names = [];

    const section = /** @type {any} */ (byId("chart")).content.cloneNode(true).firstElementChild;
    byId(within).append(section);
    section.querySelector("h2").textContent = title;
    section.querySelector("summary").ariaLabel = `Values as a table: ${title}`;
    /** @type {HTMLCanvasElement} */
    this.canvas = Object.assign(section.querySelector("canvas"), { id });
    /** @type {HTMLDetailsElement} */
    this.details = Object.assign(section.querySelector("details"), { ontoggle: () => this.drawTable() });
    /** @type {HTMLElement} */
    this.scroller = Object.assign(section.querySelector(".scrolls"), { ariaLabel: title });

    const axis = () => ({ grid: { color: () => colour("--line"), drawBorder: false, drawTicks: false } });
    const ticks = { color: () => colour("--faint"), padding: 6 };
    this.chart = new Chart(this.canvas, {
      type: "line",
      options: {
        animation: false,
        maintainAspectRatio: false,
        parsing: false,
        interaction: { mode: "index", intersect: false },
        scales: {
          x: { ...axis(), type: "linear", ticks: { ...ticks, count: 4, maxRotation: 0, callback: clock } },
          y: { ...axis(), stacked, min: 0, suggestedMax: least, ticks: { ...ticks, maxTicksLimit: 5, callback: format } },
        },
        plugins: {
          legend: { align: "end", labels: { boxWidth: 10, boxHeight: 10 } },
          tooltip: {
            callbacks: {
              title: (/** @type {any[]} */ items) => (items.length > 0 ? clock(items[0].parsed.x) : ""),
              label: (/** @type {any} */ item) => `${item.dataset.label}: ${format(item.parsed.y ?? 0)}`,
            },
          },
        },
      },
    });
  }

  /**
   * @param {Point[]} points oldest first
   * @param {number} now
   * @param {number} range in milliseconds
   * @param {string[]} always names that are drawn even if nothing has happened
   */
  draw(points, now, range, always = []) {
    const figures = points.map((point) => this.pick(point) ?? {});
    this.names = [...new Set([...always, ...figures.flatMap(Object.keys)])].sort();
    this.rows = points.map((point, i) => ({
      point,
      values: this.names.map((name) => (this.rates ? (figures[i][name] ?? 0) / point.seconds : (figures[i][name] ?? null))),
    }));
    const old = new Map(this.chart.data.datasets.map((/** @type {any} */ set) => [set.label, set]));
    this.chart.data.datasets = this.names.map((label, i) => Object.assign(old.get(label) ?? {}, this.line(label, i)));
    // A young server's few minutes are not squeezed into a corner.
    const known = MINUTE * Math.ceil((now - (points[0]?.end ?? now) + 1) / MINUTE);
    Object.assign(this.chart.options.scales.x, { min: now - Math.min(known, range), max: now });
    this.chart.options.plugins.legend.labels.color = colour("--faint");
    this.chart.update();

    const latest = this.names.map((name, i) => `${name} ${this.text(this.rows.at(-1)?.values[i] ?? null)}`);
    this.canvas.ariaLabel = `${this.title}. Latest: ${latest.join(", ") || "nothing"}.`;
    const read = document.activeElement === this.scroller || this.scroller.scrollTop > 0;
    if (!read || range !== this.range) this.drawTable();
    this.range = range;
  }

  /** @param {string} label @param {number} index */
  line(label, index) {
    const data = this.rows.flatMap(({ point, values }, i) => {
      const start = point.end - 1000 * point.seconds;
      const silence = i > 0 && start > this.rows[i - 1].point.end + 1000; // no server ran
      return [...(silence ? [{ x: start, y: null }] : []), { x: point.end, y: values[index] }];
    });
    const own = colour(`--series-${COLOURS[label] ?? (label.startsWith("GPU ") ? 2 + (Number(label.slice(4)) % 4) : 0)}`);
    return {
      label,
      data,
      borderColor: own,
      backgroundColor: `${own}40`,
      borderWidth: 1.5,
      fill: this.stacked && (index === 0 ? "origin" : "-1"),
      // A point without neighbours has no line.
      pointRadius: data.map((_, at) => ((data[at - 1]?.y ?? data[at + 1]?.y ?? null) === null ? 2 : 0)),
    };
  }

  /** @param {number | null} value */
  text(value) {
    return value === null ? "none" : this.format(value);
  }

  drawTable() {
    if (!this.details.open) return;
    const { tHead, tBodies } = /** @type {HTMLTableElement} */ (this.scroller.firstElementChild);
    const headings = [element("th", "", "Time"), ...this.names.map((name) => element("th", "number", name))];
    if (tHead) fill(tHead, [element("tr", "", ...headings)]);
    const rows = this.rows.map(({ point, values }) => [clock(point.end), ...values.map((value) => this.text(value))]);
    fillTable(tBodies[0], rows.reverse(), "There are no values yet.");
  }
}

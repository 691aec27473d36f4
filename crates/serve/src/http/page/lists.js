// The list of all values, the timing tables and the event log.

import { get, ofKind, points, readings } from "./api.js";
import { about, byId, html, setText, showReading } from "./dom.js";
import { penOf, toggle } from "./plots.js";

const ROW_HEIGHT = 29;
const SPARE_ROWS = 4;
const LONGEST_LISTED_ARRAY = 16;
const KEPT_EVENTS = 500;
const MOST_THREADS = 16;
const LISTED_KINDS = ["signal", "parameter", "status", "counter", "timing"];
const FIGURES = { min: "min", mean: "mean", p50: "median", p99: "99 %", p999: "99.9 %", max: "max" };
const HEADLINES = ["cycle", "elapsed", "cycles", "missed", "overruns", "spikes", "realtime", "simulated"];

/** Only the rows in view exist, so a list may have any length. */
export class List {
  /** `make` gives a point's `element`, and a function to `refresh` it. */
  constructor(id, make) {
    Object.assign(this, { view: byId(id), canvas: html("div"), make, items: [], rows: new Map() });
    this.view.append(this.canvas);
    this.view.addEventListener("scroll", () => this.refresh());
  }

  /** Lists those whose names hold every word of `filter`. */
  show(all, filter) {
    const words = filter.toLowerCase().split(/\s+/);
    this.items = all.filter(({ name }) => words.every((word) => name.toLowerCase().includes(word)));
    this.rows.clear();
    this.canvas.replaceChildren();
    this.canvas.style.height = `${this.items.length * ROW_HEIGHT}px`;
    this.refresh();
  }

  inView() {
    return [...this.rows.keys()].map((index) => this.items[index]);
  }

  refresh() {
    const { scrollTop, clientHeight } = this.view;
    const first = Math.max(0, Math.floor(scrollTop / ROW_HEIGHT) - SPARE_ROWS);
    const end = Math.min(this.items.length, (scrollTop + clientHeight) / ROW_HEIGHT + SPARE_ROWS);
    for (const [index, { element }] of this.rows) {
      if ((index < first || index >= end) && this.rows.delete(index)) element.remove();
    }
    for (let index = first; index < end; index++) {
      if (!this.rows.has(index)) this.insert(index);
    }
    for (const row of this.rows.values()) row.refresh();
  }

  insert(index) {
    const row = this.make(this.items[index]);
    Object.assign(row.element.style, { top: `${index * ROW_HEIGHT}px`, height: `${ROW_HEIGHT}px` });
    // In order, for the Tab key.
    const later = [...this.rows.keys()].filter((other) => other > index);
    this.canvas.insertBefore(row.element, this.rows.get(Math.min(...later))?.element ?? null);
    this.rows.set(index, row);
  }
}

const isListed = (point) => point.size <= LONGEST_LISTED_ARRAY;

const values = new List("points", (point) => {
  const [pen, value] = [html("span", { class: "pen" }), html("span")];
  const name = html("button", { class: "bare name", click: () => toggle(point.name) }, pen, point.name);
  const alone = { class: "bare apart", title: "Plot on its own", click: () => toggle(point.name, true) };
  const refresh = () => {
    pen.style.setProperty("--pen", penOf(point.name));
    name.setAttribute("aria-pressed", Boolean(penOf(point.name)));
    showReading(value, point, isListed(point) ? readings.get(point.name) : undefined);
  };
  const element = html("div", { class: "row", title: about(point) }, name, html("button", alone, "+"), value);
  return { element, refresh };
});

function filterValues() {
  const kind = byId("point-kind").value;
  const all = (kind ? [kind] : LISTED_KINDS).flatMap(ofKind);
  values.show(all, byId("point-filter").value);
  const [shown, of] = [values.items, all].map((list) => list.length.toLocaleString("en"));
  setText(byId("point-count"), `${shown} of ${of}. Click one to plot it.`);
}

/** The name and the element of each figure in the timing tables. */
let cells = [];

function cell(tag, name) {
  const element = html(tag);
  if (points.has(name)) cells.push([name, element]);
  return element;
}

function thread(prefix, names, isAlone) {
  const headlines = HEADLINES.filter((word) => points.has(`${prefix}.${word}`));
  const headline = (word) => html("div", {}, html("dt", {}, word), cell("dd", `${prefix}.${word}`));
  const series = names.filter((name) => name.startsWith(`${prefix}.`) && name.endsWith(".recent"));
  const row = (recent) => {
    const stem = recent.slice(0, -".recent".length);
    const attributes = { class: "bare", title: "Plot the worst of each moment", click: () => toggle(recent) };
    const label = html("td", {}, html("button", attributes, stem.slice(prefix.length + 1)));
    return html("tr", {}, label, ...Object.keys(FIGURES).map((figure) => cell("td", `${stem}.${figure}`)));
  };
  const head = html("tr", {}, ...["series", ...Object.values(FIGURES)].map((word) => html("th", {}, word)));
  const heading = isAlone ? "" : html("h3", {}, prefix.slice("run.".length));
  const table = html("table", {}, head, ...series.map(row));
  return html("div", {}, heading, html("dl", {}, ...headlines.map(headline)), table);
}

let nextEvent = 0;

export async function readEvents() {
  const [list, events] = [byId("events"), await get("events", [["from", nextEvent]])];
  for (const { number, time, text } of events) {
    const when = new Date(time * 1000);
    const stamp = html("time", { title: when.toISOString() }, when.toLocaleTimeString("en-GB"));
    list.prepend(html("li", {}, stamp, html("span", {}, text)));
    nextEvent = number + 1;
  }
  while (list.children.length > KEPT_EVENTS) list.lastChild.remove();
}

export function rebuild() {
  filterValues();
  const names = [...points.keys()].filter((name) => name.startsWith("run."));
  const prefixes = names.filter((name) => name.endsWith(".elapsed")).map((name) => name.replace(/\.\w+$/, ""));
  [cells, nextEvent] = [[], 0];
  const tables = prefixes.slice(0, MOST_THREADS).map((prefix) => thread(prefix, names, prefixes.length === 1));
  byId("threads").replaceChildren(...tables);
  byId("timing").hidden = !tables.length;
  byId("events").replaceChildren();
}

export const wanted = () =>
  [...values.inView().filter(isListed).map(({ name }) => name), ...cells.map(([name]) => name)];

export function refresh() {
  values.refresh();
  for (const [name, element] of cells) {
    const reading = readings.get(name);
    showReading(element, points.get(name), reading);
    const isAmiss = /\.(missed|overruns|simulated)$/.test(name) && reading?.value;
    if (isAmiss || (name.endsWith(".realtime") && reading?.value === false)) element.classList.add("warn");
  }
}

for (const id of ["point-kind", "point-filter"]) byId(id).addEventListener("input", filterValues);

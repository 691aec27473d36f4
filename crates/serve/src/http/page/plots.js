// Which points are plotted together, and their recent past.

import { Refusal, get, named, points, readings } from "./api.js";
import { draw } from "./chart.js";
import { byId, html, quantity, setText, timeUnit, worded } from "./dom.js";

const SPANS = [[1, "1 s"], [10, "10 s"], [60, "1 min"], [600, "10 min"]];
const PENS = 8;
const MOST_PLOTTED = 16;
const FIRST_SIGNALS = 4;

/** Each has `names`, and once it is shown a `canvas`, `legends` and a `pointer`. */
let panes = [];
/** By name: `pen` and `rows`. */
const lines = new Map();
let [span, isPaused, storageKey, dropped] = [10, false, "", null];
let onChange = () => {};

const isArray = (name) => points.get(name).size > 1;
export const plotted = () => panes.flatMap((pane) => pane.names);
export const penOf = (name) => (lines.has(name) ? `var(${lines.get(name).pen})` : "");

function scaleOf(name) {
  const { size, kind, type, unit, choices } = points.get(name);
  return JSON.stringify([size, kind === "timing", kind === "counter", type === "bool", unit, choices]);
}

function add(name, apart) {
  const pane = !apart && panes.findLast((pane) => scaleOf(pane.names[0]) === scaleOf(name));
  if (pane) pane.names.push(name);
  else panes.push({ names: [name] });
}

function remove(name) {
  for (const pane of panes) pane.names = pane.names.filter((other) => other !== name);
  panes = panes.filter((pane) => pane.names.length);
}

/** With `apart`, the point gets a plot of its own. */
export function toggle(name, apart = false) {
  const wasPlotted = lines.has(name);
  remove(name);
  const isFull = plotted().length >= MOST_PLOTTED;
  if ((apart || !wasPlotted) && !isFull) add(name, apart);
  setText(byId("plot-note"), isFull ? `A page plots at most ${MOST_PLOTTED} values.` : "");
  localStorage.setItem(storageKey, JSON.stringify(panes.map((pane) => pane.names)));
  arrange();
}

/** After the points have changed: the user's last choice for this title, or a first one. */
export function restore(title) {
  storageKey = `plots of ${title.split(",")[0]}`;
  const stored = JSON.parse(localStorage.getItem(storageKey) ?? "[]");
  panes = stored.map((names) => ({ names: names.filter((name) => points.has(name)) }));
  panes = panes.filter((pane) => pane.names.length);
  if (!panes.length) {
    const all = [...points.values()];
    const signals = all.filter(({ kind, name }) => kind === "signal" && !name.startsWith("loop."));
    // A block's main output has the block's own name.
    signals.sort((one, other) => one.name.includes(".") - other.name.includes("."));
    const lateness = all.filter(({ name }) => /^run\..*lateness\.recent$/.test(name));
    for (const { name } of [...signals.slice(0, FIRST_SIGNALS), ...lateness.slice(0, PENS / 2)]) add(name);
  }
  arrange();
}

function arrange() {
  for (const name of lines.keys()) if (!plotted().includes(name)) lines.delete(name);
  for (const name of plotted().filter((name) => !lines.has(name))) {
    const pens = Array.from({ length: PENS }, (_, number) => `--pen${number}`);
    const free = pens.find((pen) => ![...lines.values()].some((line) => line.pen === pen));
    lines.set(name, { pen: free ?? pens[lines.size % PENS], rows: [] });
  }
  byId("plots").replaceChildren(...panes.map(figure));
  panes.forEach(paint);
  onChange();
}

function figure(pane) {
  const point = (pointer) => {
    pane.pointer = pointer;
    paint(pane);
  };
  pane.pointer = null;
  pane.canvas = html("canvas", {
    role: "img",
    "aria-label": `Plot of ${pane.names.join(", ")}`,
    pointermove: (event) => point(event.offsetX),
    pointerleave: () => point(null),
  });
  pane.legends = pane.names.map(() => html("b"));
  const legend = (name, index) => {
    const pen = html("span", { class: "pen" });
    pen.style.setProperty("--pen", penOf(name));
    const attributes = { class: "bare", title: "Remove from the plot", click: () => toggle(name) };
    return html("button", attributes, pen, html("span", { class: "name" }, name), pane.legends[index]);
  };
  return html("figure", {}, html("figcaption", {}, ...pane.names.map(legend)), pane.canvas);
}

function paint(pane) {
  const first = points.get(pane.names[0]);
  const own = pane.names.map((name) => lines.get(name));
  const now = Math.max(...own.map(({ rows }) => rows.at(-1)?.[0] ?? 0));
  const [size, name] = timeUnit(span / 2 < 1 ? 1 : span / 2);
  const axis = first.size > 1
    ? { from: 0, to: first.size - 1, xUnit: { origin: 0, size: 1, name: "" } }
    : { from: now - span, to: now, xUnit: { origin: now, size, name } };
  const at = draw(pane.canvas, {
    ...axis,
    lines: own,
    yUnit: first.kind === "timing" ? timeUnit : () => [1, first.unit],
    fromZero: first.kind === "timing",
    isWhole: pane.names.every((name) => !points.get(name).type.startsWith("f")),
    pointer: pane.pointer,
  });
  pane.names.forEach((name, index) => setText(pane.legends[index], legendOf(name, at)));
}

/** The latest value, or the range of the row at `at`. */
function legendOf(name, at) {
  const [point, { rows }] = [points.get(name), lines.get(name)];
  if (at === null && (point.size > 1 || !isPaused)) {
    return worded(point, point.size > 1 ? undefined : readings.get(name));
  }
  const row = at === null ? rows.at(-1) : rows.findLast(([x]) => x <= (point.size > 1 ? at + 0.5 : at));
  if (!row || row[1] === null) return "–";
  const [low, high] = [quantity(point, row[1]), quantity(point, row[2])];
  return `${point.size > 1 ? `[${row[0]}] ` : ""}${low === high ? low : `${low} … ${high}`}`;
}

async function extend(names) {
  // From the line that is furthest behind; the last stretch of each was still filling.
  const since = Math.min(...names.map((name) => lines.get(name).rows.at(-1)?.[0] ?? 0));
  const [asked, held] = [span, names.map((name) => lines.get(name).rows)];
  const answer = await get("traces", [...named(names), ["span", span], ["since", since]]);
  if (asked !== span || isPaused) return;
  names.forEach((name, index) => {
    const [line, { stretches }] = [lines.get(name), answer.traces[name]];
    if (line?.rows !== held[index]) return;
    const [start, end] = [stretches[0]?.[0], stretches.at(-1)?.[0]];
    // Nothing comes only if the server's time has gone back, and then the past is void.
    line.rows = [...line.rows.filter(([at]) => at < start && at >= end - span * 1.05), ...stretches];
  });
  dropped ??= answer.dropped;
  if (answer.dropped > dropped) {
    setText(byId("plot-note"), `${(answer.dropped - dropped).toLocaleString("en")} samples were dropped.`);
  }
}

export async function advance() {
  if (isPaused) return;
  for (const name of plotted().filter(isArray)) {
    const row = (value, at) => (value === null ? [at, null, null, false] : [at, +value, +value, true]);
    lines.get(name).rows = (readings.get(name)?.value ?? []).map(row);
  }
  const scalars = plotted().filter((name) => !isArray(name));
  try {
    if (scalars.length) await extend(scalars);
  } catch (error) {
    if (!(error instanceof Refusal && error.status === 429)) throw error;
    setText(byId("plot-note"), error.message);
  }
  panes.forEach(paint);
}

function pause(wanted) {
  isPaused = wanted;
  byId("pause").setAttribute("aria-pressed", isPaused);
}

export function setUp(changed) {
  onChange = changed;
  const choose = (seconds) => {
    span = seconds;
    pause(false);
    for (const line of lines.values()) line.rows = [];
    buttons.forEach((button, index) => button.setAttribute("aria-pressed", SPANS[index][0] === span));
  };
  const buttons = SPANS.map(([seconds, label]) => html("button", { click: () => choose(seconds) }, label));
  byId("spans").append(...buttons);
  choose(span);
  byId("pause").addEventListener("click", () => pause(!isPaused));
  addEventListener("resize", () => panes.forEach(paint));
}

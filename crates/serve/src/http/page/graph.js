// The blocks and their wires, from left to right in the order in which they run.

import { points, readings } from "./api.js";
import { filterParameters } from "./controls.js";
import { byId, setText, svg, worded } from "./dom.js";

const MOST_BLOCKS = 48;
const MOST_PORTS = 8;
const [WIDTH, HEAD, PORT, GAP_X, GAP_Y, EDGE, LANE] = [132, 42, 15, 40, 18, 26, 7];

/** In running order. Each gains `order`, `neighbours` and, for each input, its `source` block. */
let blocks = [];
let chosen = null;
let drawn = [];

const cut = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);

/** All of a small graph, or else those nearest to the chosen block. */
function visible() {
  if (blocks.length <= MOST_BLOCKS) return blocks;
  const near = new Set([chosen ?? blocks[0]]);
  for (const block of near) {
    for (const other of block.neighbours) if (near.size < MOST_BLOCKS) near.add(other);
  }
  return [...near].sort((one, other) => one.order - other.order);
}

/** A block stands right of its sources, and loops are cut where a walk from the start closes them. */
function columns(shown) {
  const targets = new Map(shown.map((block) => [block, []]));
  for (const block of shown) for (const { source } of block.inputs) targets.get(source)?.push(block);
  const [seen, sorted] = [new Set(), []];
  const walk = (block) => {
    if (seen.has(block)) return;
    seen.add(block);
    targets.get(block).forEach(walk);
    sorted.unshift(block);
  };
  [...shown.filter(({ inputs }) => !inputs.length), ...shown].forEach(walk);
  const column = new Map();
  for (const block of sorted) {
    column.set(block, Math.max(-1, ...block.inputs.map(({ source }) => column.get(source) ?? -1)) + 1);
  }
  return column;
}

function boxes(shown) {
  const [column, filled] = [columns(shown), []];
  return new Map(shown.map((block) => {
    const at = column.get(block);
    const height = HEAD + PORT * Math.min(block.inputs.length, MOST_PORTS);
    const y = filled[at] ?? EDGE;
    filled[at] = y + height + GAP_Y;
    return [block, { x: EDGE + at * (WIDTH + GAP_X), y, height, column: at }];
  }));
}

const portY = (index) => HEAD + PORT * Math.min(index, MOST_PORTS - 1) + 2;

/** One to the next column goes straight there. Any other runs along a lane below the blocks. */
function wire(from, to, index, nextLane) {
  const [x1, y1, x2, y2] = [from.x + WIDTH, from.y + HEAD / 2, to.x, to.y + portY(index)];
  const turn = x2 - 10 - 3 * Math.min(index, 4);
  const d = to.column === from.column + 1
    ? `M${x1} ${y1}C${x1 + GAP_X / 2} ${y1} ${x2 - GAP_X * 0.7} ${y2} ${x2 - 5} ${y2}`
    : `M${x1} ${y1}h10V${nextLane()}H${turn}V${y2}H${x2 - 5}`;
  return [
    svg("path", { class: to.column > from.column ? "wire" : "wire back", d }),
    svg("path", { class: "arrow", d: `M${x2} ${y2}l-7 -3.5v7z` }),
  ];
}

function node(block, { x, y, height }) {
  const output = block.outputs.find((name) => points.get(name)?.size === 1);
  const reading = svg("text", { class: "reading", x: WIDTH - 8, y: 32 });
  const states = block.states.length ? `\nin ${block.states.join(", ")}` : "";
  const inputs = block.inputs.map(({ name, from }) => `\n${name} ← ${from}`).join("");
  const port = ({ name }, index) => svg("text", { x: 8, y: portY(index) + 4 }, cut(name, 18));
  const select = () => choose(block === chosen ? null : block);
  const element = svg(
    "g",
    {
      class: block === chosen ? "block chosen" : "block",
      transform: `translate(${x} ${y})`,
      tabindex: 0,
      click: select,
      keydown: (event) => event.key === "Enter" && select(),
    },
    svg("title", {}, `${block.name}: ${block.type}, on thread ${block.thread}${states}${inputs}`),
    svg("rect", { width: WIDTH, height, rx: 4 }),
    svg("text", { class: "label", x: 8, y: 17 }, cut(block.name, 15)),
    svg("text", { x: 8, y: 32 }, cut(block.type, 11)),
    reading,
    ...block.inputs.slice(0, MOST_PORTS).map(port),
  );
  return { block, output, element, reading };
}

function redraw() {
  const shown = visible();
  const placed = boxes(shown);
  let bottom = Math.max(0, ...[...placed.values()].map(({ y, height }) => y + height)) + LANE;
  const lanes = new Map();
  const lane = (source) => lanes.get(source) ?? lanes.set(source, (bottom += LANE)).get(source);
  const wires = shown.flatMap((block) => block.inputs.flatMap(({ source }, index) =>
    placed.has(source) ? wire(placed.get(source), placed.get(block), index, () => lane(source)) : []));
  drawn = shown.map((block) => node(block, placed.get(block)));
  const size = { width: Math.max(0, ...[...placed.values()].map(({ x }) => x)) + WIDTH + EDGE, height: bottom + EDGE - LANE };
  byId("graph").replaceChildren(svg("svg", size, ...wires, ...drawn.map(({ element }) => element)));
  const part = `${shown.length} of ${blocks.length.toLocaleString("en")}, around ${(chosen ?? blocks[0])?.name}`;
  setText(byId("graph-note"), shown.length < blocks.length ? part : "");
  refresh();
}

function choose(block) {
  chosen = block;
  filterParameters(block ? `${block.name}.` : "");
  redraw();
  byId("graph").querySelector(".chosen")?.scrollIntoView({ block: "nearest", inline: "center" });
}

export function rebuild(described) {
  blocks = described.map((block, order) => ({ ...block, order, neighbours: [] }));
  const makers = new Map(blocks.flatMap((block) => block.outputs.map((name) => [name, block])));
  for (const block of blocks) {
    for (const input of block.inputs) {
      input.source = makers.get(input.from);
      input.source?.neighbours.push(block);
      if (input.source) block.neighbours.push(input.source);
    }
  }
  chosen = null;
  byId("blocks").hidden = !blocks.length;
  redraw();
}

export const wanted = () => drawn.flatMap(({ output }) => output ?? []);

export function refresh() {
  const state = readings.get("loop.state")?.choice;
  for (const { block, output, element, reading } of drawn) {
    if (output) setText(reading, cut(worded(points.get(output), readings.get(output)), 10));
    element.classList.toggle("resting", Boolean(state && block.states.length && !block.states.includes(state)));
  }
}

byId("block-filter").addEventListener("input", ({ target }) => {
  const word = target.value.trim().toLowerCase();
  const first = (matches) => blocks.find(({ name }) => word && matches(name.toLowerCase()));
  choose(first((name) => name === word) ?? first((name) => name.includes(word)) ?? null);
});

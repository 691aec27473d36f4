// Draws lines of [x, lowest, highest, valid] rows on a canvas. Both extremes of a row are drawn.

import { digits } from "./dom.js";

const MARGIN = { left: 68, right: 16, top: 10, bottom: 22 };

function ticks(low, high, most, isWhole) {
  const rough = (high - low) / Math.max(most, 1);
  const decade = 10 ** Math.floor(Math.log10(rough));
  const nice = decade * ([1, 2, 5].find((factor) => factor * decade >= rough) ?? 10);
  const step = isWhole ? Math.max(nice, 1) : nice;
  const first = Math.ceil(low / step);
  const count = Math.floor(high / step) - first + 1;
  return Array.from({ length: Math.min(count, 50) }, (_, index) => (first + index) * step || 0);
}

function extent(lines, from, fromZero) {
  let [low, high] = fromZero ? [0, 0] : [Infinity, -Infinity];
  for (const { rows } of lines) {
    for (const [x, lowest, highest] of rows) {
      if (lowest === null || x < from) continue;
      [low, high] = [Math.min(low, lowest), Math.max(high, highest)];
    }
  }
  if (low > high) return [0, 1];
  const isFlat = high - low <= Math.abs(high) * 1e-9;
  const room = isFlat ? Math.abs(high) * 0.1 || 1 : high * 0.07 - low * 0.07;
  return [fromZero && low === 0 ? 0 : low - room, high + room];
}

function shadeInvalid(context, rows, x, top, floor) {
  context.beginPath();
  rows.forEach(([at, , , valid], index) => {
    if (!valid) context.rect(x(at), top, Math.max(x(rows[index + 1]?.[0] ?? at) - x(at), 2), floor - top);
  });
  context.globalAlpha = 0.12;
  context.fill();
  context.globalAlpha = 1;
}

function stroke(context, rows, x, y) {
  context.beginPath();
  let previous = null;
  for (const [at, low, high] of rows) {
    if (low === null) {
      previous = null;
      continue;
    }
    const [near, far] = Math.abs(previous - low) < Math.abs(previous - high) ? [low, high] : [high, low];
    if (previous === null) context.moveTo(x(at) - 0.5, y(near));
    context.lineTo(x(at), y(near));
    if (far !== near) context.lineTo(x(at), y(far));
    previous = far;
  }
  context.stroke();
}

/** Returns the x under `pointer`, which is in pixels from the left, or null. */
export function draw(canvas, { lines, from, to, xUnit, yUnit, fromZero, isWhole, pointer }) {
  const { clientWidth: width, clientHeight: height } = canvas;
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const context = canvas.getContext("2d");
  const style = getComputedStyle(canvas);
  const colour = (name) => style.getPropertyValue(name);
  const [left, right, top, floor] = [MARGIN.left, width - MARGIN.right, MARGIN.top, height - MARGIN.bottom];
  const [low, high] = extent(lines, from, fromZero);
  const x = (at) => left + ((at - from) / (to - from)) * (right - left);
  const y = (value) => floor - ((value - low) / (high - low)) * (floor - top);
  const rule = (name, ...box) => {
    context.fillStyle = colour(name);
    context.fillRect(...box.map(Math.round));
    context.fillStyle = colour("--quiet");
  };
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = `11px ${style.fontFamily}`;

  [context.textAlign, context.textBaseline] = ["right", "middle"];
  const [size, unit] = yUnit(Math.max(-low, high));
  for (const tick of ticks(low / size, high / size, (floor - top) / 28, isWhole)) {
    rule(tick === 0 ? "--axis" : "--rule", left, y(tick * size), right - left, 1);
    context.fillText(`${digits(tick, 10)} ${unit}`.trim(), left - 7, y(tick * size), left - 8);
  }
  [context.textAlign, context.textBaseline] = ["center", "top"];
  const { origin, size: xSize, name } = xUnit;
  for (const tick of ticks((from - origin) / xSize, (to - origin) / xSize, (right - left) / 80, !name)) {
    const at = x(origin + tick * xSize);
    rule("--rule", at, top, 1, floor - top);
    context.fillText(name && !tick ? "now" : `${digits(tick, 10)} ${name}`.trim(), at, floor + 6);
  }

  context.beginPath();
  context.rect(left, 0, right - left + 1, floor + 1);
  context.clip();
  [context.lineWidth, context.lineJoin, context.lineCap] = [1.5, "round", "round"];
  for (const { rows, pen } of lines) {
    context.strokeStyle = context.fillStyle = colour(pen);
    shadeInvalid(context, rows, x, top, floor);
    stroke(context, rows, x, y);
  }
  if (pointer === null || pointer < left || pointer > right) return null;
  rule("--quiet", pointer, top, 1, floor - top);
  return from + ((pointer - left) / (right - left)) * (to - from);
}

// Making elements, and numbers into words. Text only ever enters the page as text.

export const byId = (id) => document.getElementById(id);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else element.setAttribute(name, value);
  }
  element.append(...children);
  return element;
}

/** An attribute that is a function listens for the event of its name. */
export const html = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** Shows a notice, or hides it if there is nothing to say. */
export function notify(id, text) {
  setText(byId(id), text);
  byId(id).hidden = !text;
}

export function digits(number, count = 5) {
  const size = Math.abs(number);
  const rounded = Number(number.toPrecision(count));
  return size !== 0 && (size < 1e-4 || size >= 1e9) ? rounded.toExponential() : String(rounded);
}

/** The size in seconds and the name of the unit that suits a time. */
export function timeUnit(seconds) {
  const units = [[3600, "h"], [60, "min"], [1, "s"], [1e-3, "ms"], [1e-6, "µs"]];
  return units.find(([size]) => Math.abs(seconds) >= size) ?? [1e-9, "ns"];
}

export function quantity(point, number) {
  if (number === null) return "not finite";
  if (point.choices.length) return point.choices[number] ?? String(number);
  if (point.type === "bool") return number ? "yes" : "no";
  if (point.kind === "timing") {
    const [size, name] = timeUnit(number);
    return `${digits(number / size, 3)} ${name}`;
  }
  const text = point.type.startsWith("f") ? digits(number) : number.toLocaleString("en");
  return point.unit ? `${text} ${point.unit}` : text;
}

export function worded(point, reading) {
  if (!reading) return point.size > 1 ? `${point.size.toLocaleString("en")} values` : "";
  if (reading.value === null) return point.kind === "signal" ? "invalid" : "–";
  return [reading.value].flat().slice(0, 16).map((number) => quantity(point, number)).join(", ");
}

/** The class that says how a reading stands against the point's ranges. */
export function severity(point, reading) {
  if (!reading) return "quiet";
  if (reading.value === null) return point.kind === "signal" ? "warn" : "quiet";
  const leaves = (range) =>
    range && [reading.value].flat().some((n) => n < (range[0] ?? n) || n > (range[1] ?? n));
  if (leaves(point.alarm)) return "bad";
  return leaves(point.warning) ? "warn" : "";
}

export function showReading(element, point, reading) {
  setText(element, worded(point, reading));
  element.className = `value ${severity(point, reading)}`;
}

export function about(point) {
  const size = point.size > 1 ? `[${point.size}]` : "";
  const limits = point.limits ? `, from ${point.limits[0] ?? "-∞"} to ${point.limits[1] ?? "∞"}` : "";
  return `${point.name}: ${point.type}${size}${limits}\n${point.description}`.trim();
}

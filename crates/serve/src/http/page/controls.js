// Everything that writes: states, commands and parameters.

import { Refusal, ofKind, points, read, readings, useToken, write } from "./api.js";
import { about, byId, html, notify, setText, showReading } from "./dom.js";
import { List } from "./lists.js";

const MOST_STATES = 8;

/** What has been typed and not yet applied, by name. */
const edits = new Map();
let states = [];
let isApplying = false;

/** Says whether it was done. If not, the notice says why. */
async function attempt(values, notice) {
  try {
    await write(values);
    notify(notice, "");
    return true;
  } catch (error) {
    const isRefusal = error instanceof Refusal;
    const needsToken = isRefusal && error.status === 401;
    byId("unlock").hidden = !needsToken;
    if (needsToken) notify(notice, "Nothing was changed: the token is missing, or is of another run.");
    else if (isRefusal) notify(notice, `Nothing was changed: ${error.message}`);
    else notify(notice, "No answer came, so it is not known whether the change was made.");
    return false;
  }
}

const choicesOf = (point) =>
  point.type === "bool" && point.size === 1 && !point.choices.length ? ["false", "true"] : point.choices;

const asText = (reading) => reading?.choice ?? [reading?.value ?? ""].flat().join(", ");

function field(point) {
  const options = choicesOf(point).map((choice) => html("option", { value: choice }, choice));
  const attributes = { "aria-label": point.name, autocomplete: "off", spellcheck: false };
  return html(options.length ? "select" : "input", attributes, ...options);
}

const shortened = (name) => name.replace(/^loop\./, "");

function state(point) {
  const label = html("span", { class: "quiet" }, shortened(point.name));
  const value = point.writable && point.choices.length ? field(point) : html("b");
  const parts = [label, value];
  const command = (wanted) => attempt({ [point.name]: wanted }, "command-refusal");
  let refresh = () => showReading(value, point, readings.get(point.name));
  if (value.options) {
    let shown = null;
    value.addEventListener("change", async () => {
      await command(value.value);
      shown = null;
    });
    refresh = () => {
      const present = asText(readings.get(point.name));
      if (present !== shown) value.value = shown = present;
    };
  } else if (point.writable && point.type === "bool") {
    // Two buttons, because a toggle could do the opposite of what was meant.
    const words = point.name.endsWith("armed") ? ["Arm", "Disarm"] : ["On", "Off"];
    parts.push(...words.map((word, at) => html("button", { click: () => command(at === 0) }, word)));
  }
  return { point, refresh, element: html("div", { title: about(point) }, ...parts) };
}

function command(point) {
  const click = () => attempt({ [point.name]: 1 }, "command-refusal");
  const words = shortened(point.name).replaceAll("_", " ");
  return html("button", { title: about(point), click }, words[0].toUpperCase() + words.slice(1));
}

const parameters = new List("parameters", (point) => {
  const { name } = point;
  const input = field(point);
  let shown = null;
  const refresh = () => {
    const text = edits.get(name) ?? asText(readings.get(name));
    if (text !== shown && input.value !== text) input.value = text;
    shown = text;
    input.classList.toggle("edited", edits.has(name));
  };
  input.disabled = !point.writable;
  input.addEventListener("input", () => {
    if (input.value === asText(readings.get(name))) edits.delete(name);
    else edits.set(name, input.value);
    showEdits("");
  });
  const parts = [html("span", { class: "name" }, name), input, html("span", { class: "unit" }, point.unit)];
  return { element: html("label", { class: "row", title: about(point) }, ...parts), refresh };
});

function showEdits(otherwise) {
  const pending = edits.size === 1 ? "1 change" : `${edits.size} changes`;
  setText(byId("edits"), edits.size ? pending : otherwise);
  byId("edits").title = [...edits].map(([name, text]) => `${name} = ${text}`).join("\n");
  byId("apply").disabled = byId("discard").disabled = !edits.size || isApplying;
  parameters.refresh();
}

/** Values go as typed, so that the server judges them and no digit is lost. */
async function apply(event) {
  event.preventDefault();
  if (!edits.size || isApplying) return;
  const sent = new Map(edits);
  const value = ([name, text]) =>
    [name, points.get(name).size > 1 ? text.split(/[\s,;[\]]+/).filter(Boolean) : text];
  isApplying = true;
  showEdits("");
  const isDone = await attempt(Object.fromEntries([...sent].map(value)), "refusal");
  for (const [name, text] of sent) if (isDone && edits.get(name) === text) edits.delete(name);
  isApplying = false;
  showEdits("Applied.");
}

export function filterParameters(filter = byId("parameter-filter").value) {
  byId("parameter-filter").value = filter;
  parameters.show(ofKind("parameter"), filter);
  // The next poll reports a failure.
  read(wanted()).then(refresh, () => {});
}

export function rebuild() {
  const own = ofKind("status").filter(({ name }) => !name.startsWith("run."));
  // The nodes of a large network are found in the list.
  const shown = own.length > MOST_STATES ? own.filter(({ name }) => !name.startsWith("node.")) : own;
  states = shown.slice(0, MOST_STATES).map(state);
  byId("states").replaceChildren(...states.map(({ element }) => element));
  byId("commands").replaceChildren(...ofKind("command").filter((point) => point.writable).map(command));
  byId("tuning").hidden = !ofKind("parameter").length;
  for (const name of edits.keys()) if (!points.has(name)) edits.delete(name);
  filterParameters();
  showEdits("");
}

export const wanted = () =>
  [...states.map(({ point }) => point), ...parameters.inView()].map(({ name }) => name);

export function refresh() {
  for (const one of states) one.refresh();
  parameters.refresh();
}

byId("tuning").addEventListener("submit", apply);
byId("parameter-filter").addEventListener("input", () => filterParameters());
// Enter in the filter must not apply what is half edited.
byId("parameter-filter").addEventListener("keydown", (event) => {
  if (event.key === "Enter") event.preventDefault();
});
byId("discard").addEventListener("click", () => {
  edits.clear();
  notify("refusal", "");
  showEdits("");
});
byId("unlock").addEventListener("submit", (event) => {
  event.preventDefault();
  useToken(byId("token").value);
  byId("token").value = "";
  byId("unlock").hidden = true;
});

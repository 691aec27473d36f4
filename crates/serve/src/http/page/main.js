// Keeps the page up to date, one request at a time, and says when it cannot.

import { Refusal, get, getWhole, points, read, readings, takeToken } from "./api.js";
import * as controls from "./controls.js";
import { byId, notify, setText } from "./dom.js";
import * as graph from "./graph.js";
import * as lists from "./lists.js";
import * as plots from "./plots.js";

const BETWEEN_POLLS_MS = 100;
const BETWEEN_RETRIES_MS = 1000;
const PARTS = [controls, graph, lists];

let revision = null;
let lastAnswer = null;

async function rebuild(title) {
  const [described, blocks] = [await getWhole("points"), await getWhole("graph")];
  points.clear();
  readings.clear();
  for (const point of described) points.set(point.name, point);
  lists.rebuild();
  plots.restore(title);
  controls.rebuild();
  graph.rebuild(blocks);
}

async function poll() {
  const status = await get("status");
  if (status.revision !== revision) {
    await rebuild(status.title);
    revision = status.revision;
  }
  setText(byId("title"), status.title || "Starting");
  document.title = `${status.title} · tactum`;
  await read([...PARTS.flatMap((part) => part.wanted()), ...plots.plotted()]);
  for (const part of PARTS) part.refresh();
  await plots.advance();
  await lists.readEvents();
}

function showLink(isUp) {
  setText(byId("link"), isUp ? "live" : "no connection");
  byId("link").className = `badge ${isUp ? "good" : "bad"}`;
  document.body.classList.toggle("is-lost", !isUp);
  const age = lastAnswer ? ` What you see is from ${lastAnswer.toLocaleTimeString("en-GB")}.` : "";
  notify("lost", isUp ? "" : `tactum does not answer: the run has ended, or the network is down.${age}`);
}

takeToken();
addEventListener("hashchange", takeToken);
plots.setUp(lists.refresh);
for (;;) {
  let pause = BETWEEN_POLLS_MS;
  try {
    await poll();
    lastAnswer = new Date();
    showLink(true);
  } catch (error) {
    // A name goes when the next run begins, and the next poll learns of that.
    if (!(error instanceof Refusal && error.status === 404)) {
      if (error.name !== "TimeoutError") console.warn(error);
      showLink(false);
      pause = BETWEEN_RETRIES_MS;
    }
  }
  await new Promise((resolve) => setTimeout(resolve, document.hidden ? BETWEEN_RETRIES_MS : pause));
}

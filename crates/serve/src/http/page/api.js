// The server, and what the page knows of it.

const PATIENCE_MS = 5000;
/** For a write, which waits for a cycle, and for long answers. */
const LONG_PATIENCE_MS = 60000;
const NAMES_A_REQUEST = 150;

/** The server's answer that it will not do something. Any other error is a lost connection. */
export class Refusal extends Error {
  constructor(status, { error, fix }) {
    super(`${error}\nFix: ${fix}`);
    this.status = status;
  }
}

/** Descriptions and latest readings, by name. */
export const points = new Map();
export const readings = new Map();

export const ofKind = (kind) => [...points.values()].filter((point) => point.kind === kind);

async function request(path, options, patience) {
  const response = await fetch(`api/v1/${path}`, { ...options, signal: AbortSignal.timeout(patience) });
  const body = await response.json();
  if (!response.ok) throw new Refusal(response.status, body);
  return body;
}

export const get = (path, pairs = []) =>
  request(`${path}?${new URLSearchParams(pairs)}`, {}, PATIENCE_MS);

export const getWhole = (path) => request(path, {}, LONG_PATIENCE_MS);

export const named = (names) => names.map((name) => ["name", name]);

function keep(values) {
  for (const [name, reading] of Object.entries(values)) readings.set(name, reading);
}

export async function read(wanted) {
  const names = [...new Set(wanted)].filter((name) => points.has(name));
  for (let from = 0; from < names.length; from += NAMES_A_REQUEST) {
    keep(await get("values", named(names.slice(from, from + NAMES_A_REQUEST))));
  }
}

export async function write(values) {
  const token = sessionStorage.getItem("token");
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const options = { method: "POST", headers, body: JSON.stringify(values) };
  keep(await request("values", options, LONG_PATIENCE_MS));
}

export function useToken(token) {
  sessionStorage.setItem("token", token.replace(/[^!-~]/g, ""));
}

/** Moves the token out of the address, where onlookers and bookmarks would get it. */
export function takeToken() {
  if (!location.hash.startsWith("#token=")) return;
  useToken(location.hash.slice("#token=".length));
  history.replaceState(null, "", location.pathname);
}

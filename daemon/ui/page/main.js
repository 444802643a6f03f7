// Polls the daemon, asks for a key when it wants one, and shows the view that the address names.

import { announce, fill } from "./dom.js";
import { age } from "./format.js";
import { History, idOf } from "./history.js";
import { listView } from "./list.js";
import { modelView } from "./model.js";
import { askJson, hasKey, setKey } from "./server.js";

const POLL_MS = 2000;
const SLOWEST_POLL_MS = 10_000;
const SCAN_MS = 60_000;

const part = (id) => document.getElementById(id);
let history, status, heardAt, list, view, found, scannedAt, timer;
let rest = POLL_MS;
let turn = 0; // an answer to any poll but the latest is dropped

// Views

// "#NAME/VERSION", with the name percent-encoded; anything else is the list.
function target() {
  const [, name, version] = location.hash.match(/^#([^/]+)\/(\d+)$/) ?? [];

  try {
    return name && { name: decodeURIComponent(name), version };
  } catch {
    return undefined;
  }
}

function draw() {
  if (!status) return;

  const known = new Set(status.models.map(idOf));

  if (!view) {
    view = target() ? modelView(target()) : (list ??= listView());
    part("view").replaceChildren(view.element);
    document.title = view.title;
  }
  view.show(
    { ...status, models: [...status.models, ...found.filter((each) => !known.has(idOf(each)))] },
    history,
  );
}

function navigate() {
  view = undefined;
  draw();
  view?.heading.focus();
}

function showHealth(state) {
  part("health").dataset.state = state;
  fill(part("health"), `server ${state}`);
  part("view").classList.toggle("outdated", state === "unreachable");
  part("forget").hidden = !hasKey();
}

function forgetAll() {
  history = new History();
  status = list = view = undefined;
  found = [];
  scannedAt = -Infinity;
  document.title = "Hotshape";
  fill(part("view"));
  fill(part("about"));
}

// The key

function askForKey(refusal) {
  turn++;
  setKey(null);
  forgetAll();
  showHealth("locked");
  announce(part("trouble"), null);
  fill(part("refusal"), refusal);
  part("gate").hidden = false;
  part("key").focus();
}

function takeKey(event) {
  const key = part("key").value.trim();

  event.preventDefault();
  part("key").value = "";
  if (!/^[!-~]+$/.test(key)) return fill(part("refusal"), "A key is printable ASCII with no space in it.");
  fill(part("refusal"));
  setKey(key);
  poll();
}

// Polling

// Only the repository's index knows of a model that was copied in and not loaded. It reads the disk, so it is
// seldom asked for.
async function scan() {
  if (Date.now() - scannedAt < SCAN_MS) return;
  scannedAt = Date.now();

  const rows = await askJson("v2/repository/index", { body: "" }).catch(() => []);

  found = rows
    .filter((row) => row.reason === "not loaded")
    .map(({ name, version }) => ({ name, version, state: "not loaded" }));
  draw();
}

function hear(answer) {
  status = answer;
  heardAt = new Date();
  history.add(status, heardAt.getTime());
  part("gate").hidden = true;
  part("replicas").hidden = !history.hasSeenReplicas;
  announce(part("trouble"), null);
  fill(part("about"), `${status.version} · up for ${age(status.now - status.started)}`);
  showHealth(status.ready ? "ready" : "not ready");
  draw();
  scan();
}

function miss(failure) {
  const shown = status ? ` What is shown is from ${heardAt.toLocaleTimeString()}.` : "";

  announce(part("trouble"), `No contact: ${failure.message}.${shown} Trying again…`);
  showHealth("unreachable");
}

// One at a time, none while the tab is hidden, and fewer when the server is slow or away.
async function poll() {
  const mine = ++turn;
  const began = performance.now();

  clearTimeout(timer);
  if (document.hidden && status) return;

  const outcome = await askJson("ui/status", { patienceMs: SLOWEST_POLL_MS }).catch((failure) => failure);

  if (mine !== turn) return;
  if (outcome.status === 401) return askForKey(hasKey() ? "The server does not know that key." : "");
  rest = Math.min(
    SLOWEST_POLL_MS,
    outcome instanceof Error ? rest * 1.3 : Math.max(POLL_MS, 5 * (performance.now() - began)),
  );
  timer = setTimeout(poll, rest);
  (outcome instanceof Error ? miss : hear)(outcome);
}

addEventListener("hashchange", navigate);
document.addEventListener("visibilitychange", () => part("gate").hidden && poll());
part("gate").addEventListener("submit", takeKey);
part("forget").addEventListener("click", () => {
  setKey(null);
  forgetAll();
  poll();
});
forgetAll();
poll();

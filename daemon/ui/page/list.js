// The first view: the whole server's traffic, and every version of every model.

import { sparkline, trafficCharts } from "./charts.js";
import { announce, badge, fill, html, searchBox, table } from "./dom.js";
import { age, bytes, count, duration, rate } from "./format.js";
import { ALL, idOf } from "./history.js";

// What needs attention comes first.
const STATES = ["failed", "stale", "loading", "not loaded", "ready", "standby", "unloaded"];
const collator = new Intl.Collator("en", { numeric: true });
const byName = (a, b) => collator.compare(a.name, b.name) || b.version - a.version;
const byState = (a, b) => STATES.indexOf(a.state) - STATES.indexOf(b.state);

// Why a model is not simply ready; or undefined.
export function explain({ state, reason }) {
  return {
    failed: `It failed to load: ${reason}`,
    stale: `It serves as it was, since the last reload failed: ${reason}`,
    loading: reason && `It is being loaded again. The last try failed: ${reason}`,
    "not loaded": "It is in the repository, and will be served after a reload.",
    unloaded: "It was unloaded, and stays so until it is loaded by name.",
  }[state];
}

function nameCell(model) {
  const reason = explain(model);
  const sequences = "sequences" in model && `sequences ${count(model.sequences)}, state ${bytes(model.sequence_bytes)}`;

  return [
    html("a.name", { href: `#${idOf(model)}` }, model.name),
    reason && html("div.reason", reason),
    sequences && html("div.quiet", sequences),
  ];
}

const figureColumn = (title, value, format) => ({
  title,
  style: "number",
  cell: (model) => (model.traffic ? format(value(model), model) : ""),
  order: (a, b) => (b.traffic ? value(b) || 0 : 0) - (a.traffic ? value(a) || 0 : 0),
});

const rateCell = (number, model) => [sparkline(model.points()), html("span", rate(number))];
const memoryCell = (number) => (number > 0 ? bytes(number) : "");
const lastUseCell = (seconds, { now }) => (seconds > 0 ? ago(now - seconds) : "");
const ago = (seconds) => (seconds < 60 ? "just now" : `${age(seconds)} ago`);
const errorCell = (colour) => (number) =>
  html(number > 0 ? `span.alarming.${colour}` : "span.quiet", count(number));

const COLUMNS = [
  { title: "Model", style: "wide", cell: nameCell, order: byName },
  { title: "State", cell: (model) => badge(model.state), order: byState },
  { title: "Version", style: "number", cell: (model) => model.version },
  figureColumn("Memory", (model) => model.memory_bytes, memoryCell),
  figureColumn("Last used", (model) => model.last_used, lastUseCell),
  figureColumn("Per second", (model) => model.recent.requests, rateCell),
  figureColumn("Latency", (model) => model.recent.mean, duration),
  figureColumn("Pending", (model) => model.pending, count),
  figureColumn("Requests", (model) => model.traffic.requests, count),
  figureColumn("4xx", (model) => model.traffic.refused, errorCell("amber")),
  figureColumn("5xx", (model) => model.traffic.failed, errorCell("red")),
];

function deviceFact(device) {
  const memory = device.max_memory_bytes ? ` ${bytes(device.memory_bytes)} of ${bytes(device.max_memory_bytes)}` : "";

  return `${device.name}${device.up ? memory || " up" : " down"}${device.losses ? `, losses ${count(device.losses)}` : ""}`;
}

function grpcFacts(grpc) {
  return grpc ? [`gRPC at ${grpc.addresses.join(" and ")}, open calls ${count(grpc.calls)}`] : [];
}

function lostDevices(devices) {
  const names = devices.filter((device) => !device.up).map((device) => device.name);

  return names.length > 0 ? `The engine is doing the work of a lost device: ${names.join(", ")}` : undefined;
}

export function listView() {
  const heading = html("h1", { tabindex: -1 }, "Server");
  const facts = html("p.quiet");
  const unready = html("p.notice.bad", { hidden: true });
  const lost = html("p.notice.bad", { hidden: true });
  const tally = html("span.quiet");
  const charts = trafficCharts();
  const search = searchBox("Filter by name or state", showModels);
  const sortButton = (column) =>
    html("button.plain", { type: "button", click: () => sortBy(column) }, column.title);
  const grid = table(
    COLUMNS.map((column) => ({ ...column, title: column.order ? sortButton(column) : column.title })),
    { key: idOf, empty: "No model." },
  );
  let models = [];
  let order;

  function sortBy(column) {
    order = column.order;
    grid.head.querySelectorAll("th").forEach((cell, i) => {
      const direction = column.style === "number" ? "descending" : "ascending";

      cell.setAttribute("aria-sort", COLUMNS[i] === column ? direction : "none");
    });
    showModels();
  }

  function showModels() {
    const wanted = models.filter((model) => search.matches(model.name, model.state));

    grid.show(wanted.sort((a, b) => order(a, b) || byName(a, b)));
  }

  function show(status, history) {
    const inState = (state) => status.models.filter((model) => model.state === state).length;
    const memory = `${bytes(status.memory_bytes)} of ${bytes(status.max_memory_bytes)}`;

    models = status.models.map((model) => ({
      ...model,
      now: status.now,
      recent: history.recent(idOf(model)),
      points: () => history.points(idOf(model)), // only for the rows on show
    }));
    fill(
      facts,
      [`memory ${memory}`, `connections ${count(status.connections)}`, ...grpcFacts(status.grpc)]
        .concat(status.devices.map(deviceFact))
        .join(" · "),
    );
    announce(lost, lostDevices(status.devices));
    announce(unready, status.reason && `The server is not ready: ${status.reason}`);
    fill(
      tally,
      STATES.filter(inState)
        .map((state) => `${count(inState(state))} ${state}`)
        .join(" · "),
    );
    charts.show(history, ALL);
    showModels();
  }

  sortBy(COLUMNS[1]);
  return {
    title: "Hotshape",
    heading,
    show,
    element: html(
      "div.stack",
      html("div.title", heading, facts),
      unready,
      lost,
      charts.element,
      html(
        "section.card",
        { id: "models" },
        html("div.controls.top", html("h2", "Models ", tally), search.input),
        grid.element,
      ),
    ),
  };
}

// The plots of rate and latency, for one model or for the whole server.

import { fill, html, svg } from "./dom.js";
import { duration, rate } from "./format.js";
import { KEPT_MS, RECENT_MS } from "./history.js";

const HEIGHT = 150;
const MARGIN = { top: 10, right: 6, bottom: 22, left: 54 };
const LONGEST_JOIN_MS = 1500;

// The least round number that is not below `value`, and halves to a round one.
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));

  return power * [1, 2, 3, 4, 6, 8, 10].find((step) => step * power >= value);
}

// A line breaks where there is no figure, and where the server was away.
function runsOf(points, name) {
  const runs = [];

  points.forEach((point, i) => {
    const before = points[i - 1];

    if (!Number.isFinite(point[name])) return;
    if (!Number.isFinite(before?.[name]) || point.from - before.time > LONGEST_JOIN_MS) runs.push([]);
    runs.at(-1).push(point);
  });
  return runs;
}

function chart(id, title, lines, format, leastTop) {
  const plot = svg("svg", { height: HEIGHT, role: "img", pointermove: point, pointerleave: point });
  const legend = html("dl.legend");
  const period = html("span.quiet");
  const element = html("section.card.chart", { id }, html("h2", title, " ", period), legend, plot);
  let shown, pointerX;

  function point(event) {
    pointerX = event.type === "pointermove" ? event.clientX - plot.getBoundingClientRect().left : undefined;
    draw();
  }

  function axes(x, y, top, span, now) {
    const levels = [0, top / 2, top].map((value) => [
      svg("line", { x1: x(now - span), x2: x(now), y1: y(value), y2: y(value) }),
      svg("text", { x: MARGIN.left - 8, y: y(value) + 4, "text-anchor": "end" }, value ? format(value) : 0),
    ]);
    const ends = [
      svg("text", { x: x(now - span), y: HEIGHT - 4 }, `${span / 60_000} min ago`),
      svg("text", { x: x(now), y: HEIGHT - 4, "text-anchor": "end" }, "now"),
    ];

    return svg("g", { class: "axes" }, levels, ends);
  }

  function draw() {
    if (!shown || !plot.clientWidth) return;

    const { points, recent, now } = shown;
    const span = Math.min(
      KEPT_MS,
      60_000 * Math.max(1, Math.ceil((now - (points[0]?.time ?? now)) / 60_000)),
    );
    const inView = points.filter((each) => each.time >= now - span);
    const values = inView.flatMap((each) => lines.map(({ name }) => each[name])).filter(Number.isFinite);
    const top = roundUp(Math.max(leastTop, ...values));
    const width = plot.clientWidth - MARGIN.left - MARGIN.right;
    const x = (time) => (MARGIN.left + width * (1 - (now - time) / span)).toFixed(1) * 1;
    const y = (value) =>
      (MARGIN.top + (HEIGHT - MARGIN.top - MARGIN.bottom) * (1 - value / top)).toFixed(1) * 1;
    const distance = (each) => Math.abs(x(each.time) - pointerX);
    const pointed = inView.filter((each) => distance(each) < 20).sort((a, b) => distance(a) - distance(b))[0];
    const trace = (run, name) => {
      const d = `M${run.map((each) => `${x(each.time)},${y(each[name])}`).join("L")}`;
      const shade = svg("path", { class: "shade", d: `${d}V${y(0)}H${x(run[0].time)}` });

      if (run.length === 1) return svg("circle", { cx: x(run[0].time), cy: y(run[0][name]), r: 2.5 });
      return [name === lines[0].name && shade, svg("path", { d })];
    };
    const path = ({ name, colour, isOnlyIfAny }) =>
      isOnlyIfAny && !inView.some((each) => each[name] > 0)
        ? null
        : svg(
            "g",
            { class: colour },
            runsOf(inView, name).map((run) => trace(run, name)),
          );
    const figure = ({ name }) => format((pointed ?? recent)[name]);

    fill(
      plot,
      axes(x, y, top, span, now),
      pointed &&
        svg("line", { class: "cursor", x1: x(pointed.time), x2: x(pointed.time), y1: y(0), y2: y(top) }),
      lines.map(path),
    );
    plot.setAttribute(
      "aria-label",
      `${title}: ${lines.map((line) => `${line.label} ${figure(line)}`).join(", ")}`,
    );
    fill(
      period,
      pointed ? `at ${new Date(pointed.time).toLocaleTimeString()}` : `last ${RECENT_MS / 1000} s`,
    );
    fill(
      legend,
      lines.map((line) => html(`div.${line.colour}`, html("dt", line.label), html("dd", figure(line)))),
    );
  }

  new ResizeObserver(draw).observe(element);
  return {
    element,
    show(data) {
      shown = data;
      draw();
    },
  };
}

// The last minute's rate, small enough for a row. There is none for a model that has been idle.
export function sparkline(points) {
  const now = points.at(-1)?.time;
  const shown = points.filter((each) => each.time >= now - 60_000);
  const top = Math.max(0, ...shown.map((each) => each.requests));
  const corner = ({ time, requests }) => `${60 - (now - time) / 1000},${13 - (12 * requests) / top}`;
  const line = () => svg("path", { d: `M${shown.map(corner).join("L")}` });

  return top > 0 && svg("svg", { class: "spark", width: 60, height: 14, "aria-hidden": "true" }, line());
}

export function trafficCharts() {
  const rates = [
    { name: "requests", label: "all", colour: "blue" },
    { name: "refused", label: "4xx", colour: "amber", isOnlyIfAny: true },
    { name: "failed", label: "5xx", colour: "red", isOnlyIfAny: true },
  ];
  const latencies = [
    { name: "mean", label: "mean", colour: "blue" },
    { name: "compute", label: "mean compute", colour: "teal" },
    { name: "p99", label: "p99, estimated", colour: "violet" },
  ];
  const charts = [
    chart("rate", "Requests per second", rates, rate, 1),
    chart("latency", "Latency", latencies, duration, 100),
  ];

  return {
    element: html(
      "div.pair",
      charts.map((each) => each.element),
    ),
    show(history, id) {
      const data = { points: history.points(id), recent: history.recent(id), now: Date.now() };

      for (const each of charts) each.show(data);
    },
  };
}

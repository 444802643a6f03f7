// The view of one version of a model.

import { trafficCharts } from "./charts.js";
import { announce, badge, card, fill, html, snippet, table, wrapped } from "./dom.js";
import { asciiJson, bytes, count, counted, declaredShape, duration, visible } from "./format.js";
import { formCard, usualVariant } from "./form.js";
import { idOf } from "./history.js";
import { explain } from "./list.js";
import { nodesCard, placement } from "./nodes.js";
import { photoCard } from "./photo.js";
import { recordCard } from "./record.js";
import { askJson, modelPath } from "./server.js";
import { taskFacts, textCard } from "./text.js";

const PLATFORMS = { onnx_onnxv1: "ONNX", executorch_pte: "ExecuTorch", coreml_mlpackage: "Core ML" };
// An outline may cost the daemon some shape inference. It is asked for only when the counters have moved, and
// never so often that this fills more than a twentieth of the time.
const LEAST_REST_MS = 4000;
const REST_PER_WORK = 20;
const MOST_CLASSES_SHOWN = 12;

function classesOf(output) {
  if (!output) return null;

  const rest = output.classes.length - MOST_CLASSES_SHOWN;
  const names = output.classes.slice(0, MOST_CLASSES_SHOWN).join(", ");

  return visible(`The classes of ${output.name} are ${names}${rest > 0 ? ` and ${count(rest)} more` : ""}.`);
}

function signatureCard() {
  const ports = (title) =>
    table(
      [
        {
          title,
          style: "text",
          cell: (port) => [html("span.name", port.name), port.optional && html("span.quiet", " optional")],
        },
        { title: "Type", cell: (port) => html("code", port.datatype) },
        { title: "Shape", style: "text", cell: (port) => html("code", declaredShape(port)) },
      ],
      { pageSize: 8, empty: `No ${title.toLowerCase()}s.` },
    );
  const inputs = ports("Input");
  const outputs = ports("Output");
  const tree = html("p.quiet");
  const classes = html("p.quiet", { id: "classes" });

  return {
    element: card("signature", "Signature", inputs.element, outputs.element, tree, classes),
    show(outline) {
      inputs.show(outline.inputs);
      outputs.show(outline.outputs);
      announce(classes, classesOf(outline.outputs.find((output) => output.classes)));
      announce(
        tree,
        typeof outline.output_tree === "object" && `Returned as ${JSON.stringify(outline.output_tree)}`,
      );
    },
  };
}

function variantsCard(isChosen, choose) {
  const tally = html("span.quiet");
  const name = (variant) => [
    html(
      "button.plain.name",
      { type: "button", title: "Show its nodes", click: () => choose(variant.id) },
      wrapped(variant.name || "no inputs"),
    ),
    !variant.listed && html("span.quiet", " on demand"),
  ];
  const grid = table(
    [
      { title: "Shapes", style: "wide", cell: name },
      { title: "Nodes", cell: (variant) => placement(variant.placement) },
      { title: "Arena", style: "number", cell: (variant) => bytes(variant.arena_bytes) },
      { title: "Compiled in", style: "number", cell: (variant) => duration(variant.compile_ms * 1000) },
      { title: "Requests", style: "number", cell: (variant) => count(variant.uses) },
    ],
    {
      key: (variant) => variant.id,
      pageSize: 8,
      isCurrent: isChosen,
      empty: "None yet: each shape is compiled on first sight.",
    },
  );

  return {
    element: card("variants", ["Variants ", tally], grid.element),
    show({ variants }) {
      const listed = variants.filter((variant) => variant.listed).length;

      fill(tally, `${count(listed)} listed · ${count(variants.length - listed)} on demand`);
      grid.show([...variants].sort((a, b) => b.listed - a.listed || (a.listed ? 0 : b.uses - a.uses)));
    },
  };
}

// One line for each dim or input.
function settingText(setting) {
  const lines = (object, indent, write) =>
    `{\n${Object.entries(object)
      .map(([key, value]) => `${indent}  ${asciiJson(key)}: ${write(value)}`)
      .join(",\n")}\n${indent}}`;
  const inline = (value) => JSON.stringify(value).replaceAll(",", ", ");

  return lines(setting, "", (value) =>
    typeof value === "object" ? lines(value, "  ", inline) : inline(value),
  );
}

function unmatchedCard() {
  const shapes = (row) =>
    Object.entries(row.shapes)
      .map(([name, dims]) => `${name}=${dims.join("x") || "scalar"}`)
      .join();
  const grid = table(
    [
      { title: "Shapes", style: "wide", cell: (row) => html("span.name", wrapped(shapes(row))) },
      { title: "Requests", style: "number", cell: (row) => count(row.count) },
    ],
    { pageSize: 5, empty: "No request has missed the listed variants since the model was loaded." },
  );
  const advice = html("p.quiet");
  const setting = snippet("The suggested setting");

  return {
    element: card("unmatched", "Unmatched shapes", grid.element, advice, setting.element),
    show({ unmatched, suggestion }) {
      grid.show(unmatched);
      announce(
        advice,
        suggestion
          ? 'To list them, put this in the model\'s settings, in place of any "shapes" or "dims", and reload.'
          : unmatched.length > 0 && "None of these could be listed, so look at what the clients send.",
      );
      setting.element.hidden = !suggestion;
      if (suggestion) setting.show(settingText(suggestion));
    },
  };
}

// All that is known only of a model that serves. `onOutline` hears of each answer.
function details(target, onOutline) {
  const fault = html("p.notice.bad", { hidden: true });
  const signature = signatureCard();
  const variants = variantsCard((variant) => variant.id === chosen, choose);
  const nodes = nodesCard(target);
  const unmatched = unmatchedCard();
  const failedRuns = html("p.notice", { hidden: true });
  const withheld = { pad: html("p.notice"), batching: html("p.notice") };
  const formPlace = html("div");
  const taskPlace = html("div");
  const recordPlace = html("div");
  const cards = html(
    "div.stack",
    { hidden: true },
    Object.values(withheld),
    taskPlace,
    recordPlace,
    html("div.pair", signature.element, unmatched.element),
    variants.element,
    failedRuns,
    nodes.element,
    formPlace,
  );
  let status, outline, edition, chosen, form, formFor, taskFor, shownStamp;
  let isAsking = false;
  let restUntil = 0;

  function choose(id) {
    const variant = outline.variants.find((each) => each.id === id) ?? usualVariant(outline.variants);

    chosen = variant?.id;
    variants.show(outline);
    nodes.show(variant, edition);
  }

  function present() {
    const purpose = JSON.stringify([
      outline.inputs,
      outline.samples,
      outline.variants.filter((each) => each.listed).map((each) => each.id),
    ]);

    if (purpose !== formFor) {
      formFor = purpose;
      form = formCard(
        outline,
        () => status,
        () => (restUntil = 0),
      );
      formPlace.replaceChildren(form.element);
      recordPlace.replaceChildren(...(outline.takes_records ? [recordCard(outline, () => status)] : []));
      recordPlace.hidden = !outline.takes_records;
    }
    if (JSON.stringify(outline.task) !== taskFor) {
      taskFor = JSON.stringify(outline.task);
      const taskCard = outline.task?.takes_photos ? photoCard : textCard;

      taskPlace.replaceChildren(...(outline.task ? [taskCard(outline, () => status)] : []));
    }
    taskPlace.hidden = !outline.task;
    for (const part of [signature, unmatched, form]) part.show(outline);
    choose(chosen);
    announce(
      failedRuns,
      outline.failed_runs > 0 &&
        `A delegate has failed in ${counted(outline.failed_runs, "run")}, which the engine then did instead.`,
    );
    for (const [key, notice] of Object.entries(withheld)) {
      const reason = outline.withheld[key];

      announce(notice, reason && visible(`"${key}" could change the answers, so it is not used: ${reason}.`));
    }
    cards.hidden = false;
    onOutline(outline);
  }

  async function show(latest, model) {
    const current = `${latest.instance} ${model.loads}`;
    const stamp = `${current} ${model.traffic.ran} ${model.unmatched}`;
    const began = performance.now();

    status = latest;
    if (isAsking || began < restUntil) return;
    if (stamp === shownStamp) return choose(chosen); // which tries again for nodes that did not come
    isAsking = true;
    try {
      outline = await askJson(`ui/${modelPath(target)}`);
      [edition, shownStamp] = [current, stamp];
      announce(fault, null);
    } catch (failure) {
      announce(fault, `Its details could not be had: ${failure.message}.`);
    }
    isAsking = false;
    restUntil = began + Math.max(LEAST_REST_MS, REST_PER_WORK * (performance.now() - began));
    if (stamp === shownStamp) present();
  }

  return { element: html("div.stack", fault, cards), show };
}

const STANDBY = "It loads on demand, and is not in memory. Its details are shown once a request has loaded it.";
const describe = (model) => (model.state === "standby" ? STANDBY : explain(model));

export function modelView(target) {
  const heading = html("h1.name", { tabindex: -1 }, target.name);
  const state = html("span", { id: "state" });
  const facts = html("p.quiet");
  const reason = html("p.notice", { id: "reason", hidden: true });
  const shortcut = html("button", { id: "shortcut", type: "button", click: goToForm }, "Try it");
  const charts = trafficCharts();
  const parts = details(target, (outline) => {
    kind = [
      ...taskFacts(outline.task),
      PLATFORMS[outline.platform],
      ...(outline.precision ? [`precision ${outline.precision}`] : []),
      `weights ${bytes(outline.weight_bytes)}`,
    ];
    showFacts();
  });
  let kind = [];
  let model;

  function goToForm() {
    const form = parts.element.querySelector("#text, #photo, #record, #request");

    form.querySelector(".primary").focus({ preventScroll: true });
    form.scrollIntoView();
  }

  function showFacts() {
    const use = model?.traffic
      ? [counted(model.traffic.requests, "request"), `${count(model.pending)} pending`]
      : [];

    shortcut.hidden = parts.element.hidden || kind.length === 0;
    fill(facts, [`version ${target.version}`, ...(shortcut.hidden ? [] : kind), ...use].join(" · "));
  }

  function show(status, history) {
    model = status.models.find((each) => idOf(each) === idOf(target));
    fill(state, model && badge(model.state));
    announce(reason, model ? describe(model) : "The server has no such model, or not at this version.");
    reason.classList.toggle("bad", model?.state === "failed");
    charts.element.hidden = !model?.traffic;
    charts.show(history, idOf(target));
    parts.element.hidden = !["ready", "stale"].includes(model?.state);
    if (!parts.element.hidden) parts.show(status, model);
    showFacts();
  }

  return {
    title: `${visible(target.name)} · Hotshape`,
    heading,
    show,
    element: html(
      "div.stack",
      html("div.title", html("a.back", { href: "#" }, "Models"), heading, state, facts, shortcut),
      reason,
      charts.element,
      parts.element,
    ),
  };
}

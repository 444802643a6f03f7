// The form that sends a ready-made request.

import { announce, card, fill, html, snippet, table, wrapped } from "./dom.js";
import { duration, shape } from "./format.js";
import { bodyOf, canBeLeftOut, curlOf, readAnswer, textsOf, usualValues } from "./request.js";
import { ask, modelPath, urlOf } from "./server.js";

const sizeOf = (dims) => dims.reduce((product, dim) => product * dim, 1);

// The smallest listed variant with something in it; else the one that clients have used most.
export function usualVariant(variants) {
  const isEmpty = (variant) => variant.shapes.some((dims) => dims.includes(0));
  const size = (variant) => variant.shapes.reduce((total, dims) => total + sizeOf(dims), 0);
  const order = (a, b) =>
    b.listed - a.listed || isEmpty(a) - isEmpty(b) || (a.listed ? size(a) - size(b) : b.uses - a.uses);

  return [...variants].sort(order)[0];
}

function fieldOf(input, inputs, dims) {
  const box = (label, value, placeholder) =>
    html("input", {
      type: "text",
      value,
      placeholder,
      spellcheck: "false",
      "aria-label": `${label} of ${input.name}`,
    });
  const values = canBeLeftOut(input, inputs) ? "" : usualValues(input, dims);

  return {
    input,
    shape: box("Shape", dims.join("x"), "scalar"),
    values: box("Values", values, input.optional && "left out"),
  };
}

function outcomeOf(text, us) {
  const answer = readAnswer(text);
  const outputs = table([
    { title: "Output", style: "text", cell: (output) => html("span.name", output.name) },
    { title: "Type", cell: (output) => html("code", `${output.datatype} ${shape(output.shape)}`) },
    { title: "Values", style: "wide", cell: (output) => html("code", output.data) },
  ]);
  const variant = html("span.name", wrapped(answer.parameters.variant));

  outputs.show(answer.outputs);
  return [
    html("p", html("strong.good", "200"), ` after ${duration(us)}, from the variant `, variant),
    outputs.element,
  ];
}

export const failureOf = (failure) =>
  html("p.fault", failure.status ? html("strong", failure.status, " ") : null, failure.message);

// `server()` gives the latest status, and `onSent` hears of each answer.
export function formCard(outline, server, onSent) {
  const path = `v2/${modelPath(outline)}/infer`;
  const first = usualVariant(outline.variants);
  const fields = outline.inputs.map((input, i) =>
    fieldOf({ ...input, sample: outline.samples[i] }, outline.inputs, (first?.shapes ?? outline.example)[i]),
  );
  const choice = html("select", { "aria-label": "Take the shapes of a variant", change: takeShapes });
  const fault = html("p.fault", { role: "alert", hidden: true });
  const command = snippet("The request as a curl command");
  const button = html("button.primary", "Send");
  const outcome = html("div", { id: "outcome", role: "status" });
  const grid = table(
    [
      {
        title: "Input",
        style: "text",
        cell: ({ input }) => [html("span.name", input.name), " ", html("code.quiet", input.datatype)],
      },
      { title: "Shape", style: "field", cell: (field) => field.shape },
      { title: "Values, repeated to fill it", style: "wide", cell: (field) => field.values },
    ],
    { empty: "The model has no inputs." },
  );
  let variants = [];
  let body;
  let isSending = false;

  function takeShapes() {
    variants
      .find((each) => each.id === choice.value)
      ?.shapes.forEach((dims, i) => (fields[i].shape.value = dims.join("x")));
    compose();
  }

  function compose() {
    const typed = fields.map((field) => ({ ...field, shape: field.shape.value, values: field.values.value }));
    const isTyped = (variant) => variant.shapes.every((dims, i) => dims.join("x") === typed[i].shape);

    choice.value = variants.find(isTyped)?.id ?? "";
    try {
      body = bodyOf(typed, server().max_body_bytes);
      command.show(curlOf(urlOf(path), body, server().needs_key));
      announce(fault, null);
    } catch (error) {
      body = undefined;
      announce(fault, error.message);
    }
    command.element.hidden = button.disabled = !body;
  }

  async function send(event) {
    event.preventDefault();
    if (isSending || !body) return;
    isSending = true;
    fill(outcome, html("p.quiet", "Waiting for the answer…"));
    try {
      const blob = new Blob(textsOf(body));
      const began = performance.now();
      const text = await ask(path, { body: blob });

      fill(outcome, outcomeOf(text, (performance.now() - began) * 1000));
    } catch (failure) {
      fill(outcome, failureOf(failure));
    }
    isSending = false;
    onSent();
  }

  // What the user has typed stays.
  function show(latest) {
    variants = latest.variants;
    choice.hidden = variants.length < 2;
    fill(
      choice,
      html("option", { value: "", disabled: true }, "Other shapes"),
      variants.map((each) => html("option", { value: each.id }, each.name)),
    );
    compose();
  }

  grid.show(fields);
  grid.element.addEventListener("input", compose);
  return {
    show,
    element: card(
      "request",
      outline.task || outline.takes_records ? "Try it with tensors" : "Try it",
      html("form", { submit: send }, grid.element, fault, html("div.controls", button, choice)),
      outcome,
      command.element,
    ),
  };
}

// The form that sends a text to a model that has a task. It uses the one route that every task has.

import { labelColumn, rows, scoreColumn, textColumn, vectorOf } from "./answers.js";
import { html } from "./dom.js";
import { asciiJson, count, counted } from "./format.js";
import { senderCard } from "./sender.js";
import { modelPath } from "./server.js";

// A task has its boxes' labels with a text to start from, the `inputs` that the texts make, and the view of
// an answer.
const TASKS = {
  "feature-extraction": {
    boxes: { Text: "A sentence to turn into a vector." },
    view: vectorOf,
  },
  "text-classification": {
    boxes: { Text: "This works far better than I had hoped." },
    view: ([labels]) => rows([labelColumn, scoreColumn], labels),
  },
  "token-classification": {
    boxes: { Text: "The United Nations met in Geneva." },
    view: (entities) =>
      rows(
        [
          textColumn("Words", (row) => row.word),
          { title: "Entity", cell: (row) => html("span.name", row.entity_group) },
          { title: "Characters", style: "number", cell: (row) => `${count(row.start)}–${count(row.end)}` },
          scoreColumn,
        ],
        entities,
        "No entity was found.",
      ),
  },
  "text-ranking": {
    boxes: {
      Query: "Why is the sea salty?",
      "Passages, one on each line": "The tide comes in twice a day.\nRivers carry minerals into the ocean.",
    },
    inputs: (query, passages) => ({ query, texts: passages.split("\n").filter((line) => line.trim()) }),
    view: (ranking, { texts }) =>
      rows([textColumn("Passage, best first", (row) => texts[row.index]), scoreColumn], ranking),
  },
};

// What the heading says of a task.
export function taskFacts(task) {
  if (!task?.name) return [];
  return [
    task.name,
    ...(task.dimensions ? [counted(task.dimensions, "dimension")] : []),
    ...(task.pooling ? [`${task.pooling} pooling`] : []),
    ...(task.max_tokens ? [`up to ${counted(task.max_tokens, "token")}`] : []),
  ];
}

// `server()` gives the latest status. The outline must have a task.
export function textCard(outline, server) {
  if (outline.task.refusal)
    return html("p.notice", { id: "no-text" }, `It takes no text: ${outline.task.refusal}.`);

  const { boxes, inputs = (text) => text, view } = TASKS[outline.task.name];

  return senderCard(
    {
      id: "text",
      title: "Try it with text",
      path: modelPath(outline),
      boxes,
      bodyOf: (texts) => asciiJson({ inputs: inputs(...texts) }),
      view: (answer, texts) => view(JSON.parse(answer), inputs(...texts)),
    },
    server,
  );
}

// The form that sends a record to a model of tables.

import { html } from "./dom.js";
import { asciiJson } from "./format.js";
import { usualValues } from "./request.js";
import { senderCard } from "./sender.js";
import { modelPath } from "./server.js";

// The record stays text, so that the server is the one to judge it, and to name a wrong column.
function exampleOf({ inputs, samples }) {
  const lines = inputs.flatMap((input, i) => {
    const value = usualValues({ ...input, sample: samples[i] }, []);
    const first = input.datatype === "BYTES" ? value : value.split(",")[0];
    const names = input.columns ?? (input.optional ? [] : [input.name]);

    return names.map((name) => `  ${JSON.stringify(name)}: ${first}`);
  });

  return `{\n${lines.join(",\n")}\n}`;
}

// JSON has no line breaks in its strings, and only there may it have what is not ASCII.
const bodyOf = ([record]) =>
  `{"instances": [${record.trim().replace(/\s*\n\s*/g, " ")}]}`.replace(/[^ -~\t]/g, (unit) =>
    asciiJson(unit).slice(1, -1),
  );

// `server()` gives the latest status.
export const recordCard = (outline, server) =>
  senderCard(
    {
      id: "record",
      title: "Try it with a record",
      path: `v1/${modelPath(outline)}:predict`,
      boxes: { Record: exampleOf(outline) },
      bodyOf,
      view: (answer) => html("p.answer", html("code", answer)),
    },
    server,
  );

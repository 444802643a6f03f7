// The card on which a photo is dropped. It is drawn on a canvas, since the page's policy lets no image come from a
// file.

import { labelColumn, rows, scoreColumn, vectorOf } from "./answers.js";
import { card, fill, html, snippet } from "./dom.js";
import { failureOf } from "./form.js";
import { duration, visible } from "./format.js";
import { curlOfFile } from "./request.js";
import { ask, modelPath, urlOf } from "./server.js";

const LONGEST_SIDE = 1000;
const LINE = 3;
const TAG_HEIGHT = 22;
const COLOURS = ["#e8590c", "#1971c2", "#2b8a3e", "#9c36b5", "#c2255c", "#0b7285"];

const boxColumn = {
  title: "Left, top, right, bottom",
  style: "number",
  cell: ({ box }) => html("code", [box.xmin, box.ymin, box.xmax, box.ymax].join(", ")),
};

const VIEWS = {
  "image-classification": (labels) => rows([labelColumn, scoreColumn], labels),
  "image-feature-extraction": (values) => vectorOf(values.flat(Infinity)),
  "object-detection": (objects) => rows([labelColumn, scoreColumn, boxColumn], objects, "No object was found."),
};

function drawBoxes(pen, objects, scale) {
  const labels = [...new Set(objects.map((each) => each.label))];

  pen.font = "bold 15px system-ui, sans-serif";
  pen.lineWidth = LINE;
  for (const { label, box } of objects) {
    const [left, top, right, bottom] = [box.xmin, box.ymin, box.xmax, box.ymax].map((side) => side * scale);
    const [x, y] = [Math.max(left, 0), Math.max(top - TAG_HEIGHT, 0)];

    pen.strokeStyle = pen.fillStyle = COLOURS[labels.indexOf(label) % COLOURS.length];
    pen.strokeRect(left, top, right - left, bottom - top);
    pen.fillRect(x, y, pen.measureText(visible(label)).width + 4 * LINE, TAG_HEIGHT);
    pen.fillStyle = "#fff";
    pen.fillText(visible(label), x + 2 * LINE, y + TAG_HEIGHT - 2 * LINE);
  }
}

// The browser turns the photo upright, as the server does.
async function pictureOf(file, objects) {
  const photo = await createImageBitmap(file);
  const scale = Math.min(LONGEST_SIDE / Math.max(photo.width, photo.height), 1);
  const [width, height] = [photo.width, photo.height].map((side) => Math.ceil(side * scale));
  const canvas = html("canvas", { width, height, role: "img", "aria-label": file.name });
  const pen = canvas.getContext("2d");

  pen.drawImage(photo, 0, 0, width, height);
  photo.close();
  drawBoxes(pen, objects, scale);
  return canvas;
}

// `server()` gives the latest status. The outline must have a task that takes photos.
export function photoCard(outline, server) {
  const { name, refusal } = outline.task;

  if (refusal) return html("p.notice", { id: "no-photo" }, `It takes no photos: ${refusal}.`);

  const path = modelPath(outline);
  const command = snippet("The request as a curl command");
  const outcome = html("div", { id: "photo-outcome", role: "status" });
  let latest;

  async function answerTo(file) {
    const began = performance.now();
    const answer = JSON.parse(await ask(path, { body: file }));
    const took = duration((performance.now() - began) * 1000);
    const picture = await pictureOf(file, name === "object-detection" ? answer : []).catch(() => null);

    return [
      html("p", html("strong.good", "200"), ` after ${took}`),
      html("div.pair", html("div", picture), html("div", VIEWS[name](answer))),
    ];
  }

  async function send(file) {
    if (!file) return;
    latest = file;
    fill(outcome, html("p.quiet", "Waiting for the answer…"));

    const shown = await answerTo(file).catch(failureOf);

    if (file === latest) fill(outcome, shown);
  }

  function drop(event) {
    event.preventDefault();
    send(event.dataTransfer.files[0]);
  }

  const accept = "image/jpeg,image/png,image/webp";
  const chooser = html("input", { type: "file", accept, change: () => send(chooser.files[0]) });
  const zone = html("label.drop", "Drop a JPEG, PNG or WebP file here, or choose one", chooser);

  command.show(curlOfFile(urlOf(path), "photo.jpg", server().needs_key));
  return card(
    "photo",
    "Try it with a photo",
    html("div", { drop, dragover: (event) => event.preventDefault() }, zone, outcome),
    command.element,
  );
}

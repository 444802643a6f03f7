// A card that sends what is typed in its boxes, and shows the answer and the curl command that does the same.

import { card, fill, html, snippet } from "./dom.js";
import { failureOf } from "./form.js";
import { duration } from "./format.js";
import { curlOf } from "./request.js";
import { ask, urlOf } from "./server.js";

const MOST_LINES = 14;

// `boxes` has a text to start from for each label. `bodyOf(texts)` gives the body in ASCII, and
// `view(answer, texts)` what to show of the answer's text. `server()` gives the latest status.
export function senderCard({ id, title, path, boxes, bodyOf, view }, server) {
  const areaOf = (text) =>
    html(
      "textarea",
      { rows: Math.min(text.split("\n").length + 1, MOST_LINES), dir: "auto", spellcheck: "false" },
      new Text(text),
    );
  const areas = Object.values(boxes).map(areaOf);
  const command = snippet("The request as a curl command");
  const outcome = html("div", { id: `${id}-outcome`, role: "status" });
  const typed = () => areas.map((area) => area.value);
  let isSending = false;

  function compose() {
    command.show(curlOf(urlOf(path), [{ text: bodyOf(typed()), times: 1 }], server().needs_key));
  }

  async function send(event) {
    event.preventDefault();
    if (isSending) return;
    isSending = true;
    fill(outcome, html("p.quiet", "Waiting for the answer…"));
    try {
      const texts = typed();
      const began = performance.now();
      const answer = await ask(path, { body: bodyOf(texts) });
      const took = duration((performance.now() - began) * 1000);

      fill(outcome, html("p", html("strong.good", "200"), ` after ${took}`), view(answer, texts));
    } catch (failure) {
      fill(outcome, failureOf(failure));
    }
    isSending = false;
  }

  compose();
  return card(
    id,
    title,
    html(
      "form.sender",
      { submit: send, input: compose },
      Object.keys(boxes).map((label, i) => html("label", label, areas[i])),
      html("div.controls", html("button.primary", "Send")),
    ),
    outcome,
    command.element,
  );
}

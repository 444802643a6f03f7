// Where the nodes of one variant run, and why.

import { announce, card, fill, html, searchBox, svg, table, wrapped } from "./dom.js";
import { count, counted, shape } from "./format.js";
import { askJson, modelPath } from "./server.js";

const COLOURS = new Map([
  ["engine", "blue"],
  ["dnnl", "amber"],
  ["vulkan", "violet"],
  ["onnxruntime", "teal"],
]);
const SPARE_COLOURS = ["pink", "olive"];
const FALLBACKS = new Map([
  ["declined", "Declined"],
  ["small_region", "Too small a region"],
  ["failed_compile", "Failed to compile"],
  ["late_shape", "Late shape"],
]);

// A profile may have any name.
function colourOf(delegate) {
  if (!COLOURS.has(delegate)) COLOURS.set(delegate, SPARE_COLOURS[COLOURS.size % SPARE_COLOURS.length]);
  return COLOURS.get(delegate);
}

const place = (delegate, ...rest) => html(`span.place.${colourOf(delegate)}`, delegate, rest);

export const placement = (counts) =>
  Object.entries(counts).map(([delegate, nodes]) => place(delegate, " ", html("span.quiet", count(nodes))));

function why(node) {
  if (node.reason)
    return FALLBACKS.has(node.fallback) ? `${FALLBACKS.get(node.fallback)}. ${node.reason}` : node.reason;
  if (node.delegate !== "engine") return "It is the first in line, and took the node.";
  return node.step < 0 ? "Nothing runs: it is a view of its input." : "No delegate was asked.";
}

// Nodes that are in one place for one reason, the commonest first.
function groupsOf(nodes) {
  const groups = new Map();

  for (const node of nodes) {
    const key = `${node.delegate} ${why(node)}`;

    if (!groups.has(key)) groups.set(key, { node, size: 0, ops: new Set() });
    groups.get(key).size++;
    groups.get(key).ops.add(node.op);
  }
  return [...groups.values()].sort((a, b) => b.size - a.size);
}

// The nodes from first to last, with one block for each stretch that stays in one place.
function strip(nodes) {
  const starts = nodes.flatMap((node, i) => (node.delegate === nodes[i - 1]?.delegate ? [] : [i]));
  const block = (start, i) => {
    const size = (starts[i + 1] ?? nodes.length) - start;
    const title = svg(
      "title",
      {},
      `${nodes[start].delegate}: ${counted(size, "node")}, from number ${start + 1}`,
    );

    return svg("rect", { class: colourOf(nodes[start].delegate), x: start, width: size, height: 1 }, title);
  };
  const attributes = { viewBox: `0 0 ${nodes.length} 1`, preserveAspectRatio: "none", "aria-hidden": "true" };

  return svg("svg", { class: "strip", ...attributes }, starts.map(block));
}

export function nodesCard(model) {
  const subject = html("span.quiet.name");
  const note = html("p.quiet");
  const picture = html("div");
  const summary = html("summary");
  const search = searchBox("Filter the nodes", showNodes);
  const groups = table(
    [
      { title: "Runs on", cell: ({ node }) => place(node.delegate) },
      { title: "Nodes", style: "number", cell: ({ size }) => count(size) },
      { title: "Ops", style: "text", cell: ({ ops }) => [...ops].join(", ") },
      { title: "Why", style: "wide", cell: ({ node }) => why(node) },
    ],
    { pageSize: 8 },
  );
  const all = table(
    [
      { title: "#", style: "number", cell: (node) => node.number },
      { title: "Op", cell: (node) => [node.op, node.fused && html("span.quiet", ` +${node.fused}`)] },
      { title: "Name", style: "text", cell: (node) => html("span.name", wrapped(node.name ?? "")) },
      { title: "Gives", cell: (node) => html("code", `${node.datatype ?? ""} ${shape(node.shape)}`) },
      {
        title: "Runs on",
        cell: (node) => place(node.delegate, node.kernel && html("span.quiet", ` ${node.kernel}`)),
      },
      { title: "Why", style: "wide", cell: why },
    ],
    { pageSize: 50, empty: "No node." },
  );
  const details = html("details", summary, html("div.controls", search.input), all.element);
  const content = html("div", picture, groups.element, details);
  let nodes = [];
  let wanted;

  function showNodes() {
    all.show(
      nodes.filter((node) =>
        search.matches(node.op, node.fused, node.name, node.delegate, node.kernel, why(node)),
      ),
    );
  }

  function present(variant, message) {
    fill(subject, variant && wrapped(variant.name));
    announce(note, message);
    content.hidden = Boolean(message);
  }

  // A variant never changes, so its nodes are fetched once for each `edition` of the model.
  async function show(variant, edition) {
    const asked = `${edition} ${variant?.id}`;

    if (asked === wanted) return;
    wanted = asked;
    if (!variant)
      return present(variant, "Nodes are placed when a variant is compiled. Send a request to make one.");
    try {
      const answer = await askJson(`ui/${modelPath(model)}/variants/${variant.id}`);

      if (asked !== wanted) return;
      nodes = answer.nodes.map((node, i) => ({ ...node, number: i + 1 }));
    } catch (failure) {
      if (asked !== wanted) return;
      wanted = undefined;
      return present(variant, `Its nodes could not be had: ${failure.message}.`);
    }
    present(variant, nodes.length === 0 && "It has no nodes.");
    fill(picture, strip(nodes));
    fill(summary, `List the ${counted(nodes.length, "node")}`);
    groups.show(groupsOf(nodes));
    showNodes();
  }

  content.hidden = true;
  return { element: card("nodes", ["Where the nodes run ", subject], note, content), show };
}

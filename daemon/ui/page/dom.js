// Builds elements. A string only ever becomes a text node, so no name or error can be taken for markup.

import { count, visible } from "./format.js";

const asNode = (child) => (child instanceof Node ? child : new Text(visible(String(child))));
const asNodes = (children) =>
  children
    .flat(Infinity)
    .filter((child) => child !== null && child !== undefined && child !== false)
    .map(asNode);

function furnish(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false && value !== undefined) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...asNodes(children));
  return element;
}

// html("button.primary", { click: send }, "Send"). The attributes may be left out.
export function html(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};

  return furnish(document.createElement(tag), { class: classes.join(" ") || false, ...attributes }, rest);
}

export function svg(tag, attributes, ...children) {
  return furnish(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

// Leaves the element alone if it already shows this, so that a poll disturbs neither focus nor a selection.
export function fill(element, ...children) {
  const nodes = asNodes(children);
  const shown = element.childNodes;

  if (nodes.length !== shown.length || nodes.some((node, i) => !node.isEqualNode(shown[i])))
    element.replaceChildren(...nodes);
}

// The same, but the element is hidden while there is nothing to say.
export function announce(element, text) {
  element.hidden = !text;
  fill(element, text || null);
}

export function card(id, title, ...children) {
  return html("section.card", { id }, html("h2", title), children);
}

export function badge(state) {
  return html("span.badge", { "data-state": state }, state);
}

// The name of a variant or a node, which wraps between its parts rather than inside one.
export const wrapped = (name) => name.split(/(?<=[,/])/).map((part, i) => [i > 0 && html("wbr"), part]);

export function searchBox(label, onChange) {
  const input = html("input", { type: "search", placeholder: label, "aria-label": label, input: onChange });
  const matches = (...texts) => {
    const text = texts.join(" ").toLowerCase();

    return input.value
      .toLowerCase()
      .split(/\s+/)
      .every((word) => text.includes(word));
  };

  return { input, matches };
}

// Text to be pasted elsewhere. It must already be fit to show.
export function snippet(label) {
  const text = html("pre", { tabindex: 0, "aria-label": label });
  const button = html("button", { type: "button", click: copy }, "Copy");

  async function copy() {
    getSelection().selectAllChildren(text);
    // Browsers keep the clipboard's API from pages that come by plain HTTP.
    const isCopied = await navigator.clipboard?.writeText(text.textContent).then(
      () => true,
      () => false,
    );

    fill(button, isCopied || document.execCommand("copy") ? "Copied" : "Selected");
    setTimeout(() => fill(button, "Copy"), 1500);
  }

  return { element: html("div.snippet", text, button), show: (content) => fill(text, new Text(content)) };
}

// A table that is updated in place, and shows a page at a time. A column has `title` and `cell(item)`, and
// may have `style`, a class.
export function table(columns, { key = (_, i) => i, pageSize = 100, empty = "None.", isCurrent } = {}) {
  const cellOf = (tag, column, ...rest) => html(column.style ? `${tag}.${column.style}` : tag, ...rest);
  const body = html("tbody");
  const head = html(
    "thead",
    html(
      "tr",
      columns.map((each) => cellOf("th", each, { scope: "col" }, each.title)),
    ),
  );
  const grid = html("div.scroll", html("table", head, body));
  const note = html("span.quiet");
  const more = html("button", { type: "button", click: showMore }, "Show more");
  const foot = html("div.controls.foot", note, more);
  let items = [];
  let rows = new Map();
  let limit = pageSize;

  function showMore() {
    limit *= 4;
    show(items);
  }

  function rowOf(item, id) {
    const emptyCell = (column, i) =>
      cellOf("td", column, { "data-title": head.rows[0].cells[i].textContent });
    const row = rows.get(id) ?? html("tr", columns.map(emptyCell));

    columns.forEach((column, i) => fill(row.children[i], column.cell(item)));
    if (isCurrent) row.setAttribute("aria-current", isCurrent(item));
    return [id, row];
  }

  function show(all) {
    const focused = document.activeElement;

    items = all;
    rows = new Map(items.slice(0, limit).map((item, i) => rowOf(item, key(item, i))));
    if (rows.size !== body.children.length || [...rows.values()].some((row, i) => row !== body.children[i])) {
      body.replaceChildren(...rows.values());
      if (body.contains(focused)) focused.focus({ preventScroll: true });
    }
    grid.hidden = items.length === 0;
    more.hidden = items.length <= limit;
    foot.hidden = more.hidden && !grid.hidden;
    fill(note, grid.hidden ? empty : `${count(rows.size)} of ${count(items.length)}`);
  }

  return { element: html("div", grid, foot), head, show };
}

// Views of the answers that texts and photos share.

import { html, table } from "./dom.js";
import { counted } from "./format.js";

const MOST_VALUES_SHOWN = 16;

const figure = (number) => (Number.isFinite(number) ? number.toPrecision(4) : String(number));

export const scoreColumn = { title: "Score", style: "number", cell: (row) => html("code", figure(row.score)) };
export const textColumn = (title, pick) => ({ title, style: "wide", cell: (row) => html("bdi", pick(row)) });
export const labelColumn = textColumn("Label", (row) => row.label);

export function rows(columns, items, empty) {
  const grid = table(columns, { pageSize: 10, empty });

  grid.show(items);
  return grid.element;
}

export function vectorOf(values) {
  const shown = values.slice(0, MOST_VALUES_SHOWN).map(figure).join(", ");
  const norm = Math.sqrt(values.reduce((total, value) => total + value * value, 0));

  return [
    html("p", html("code", shown, values.length > MOST_VALUES_SHOWN && ", …")),
    html("p.quiet", `${counted(values.length, "dimension")}, with a norm of ${figure(norm)}`),
  ];
}

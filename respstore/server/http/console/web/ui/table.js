// A table that can be given new rows again and again without losing the focus or a selection.

import { fill, h } from "../lib/dom.js";
import { button } from "./parts.js";

/**
 * Each column is `{ name, cell(row), kind }`, where `kind` lists classes of styles/controls.css. Each action is
 * `{ label, run(row), kind, offered(row) }`. `idOf` tells which rows are the same as before.
 */
export function liveTable({ columns, actions = [], idOf, whenEmpty }) {
  const body = h("tbody");
  const heads = columns.map(({ name, kind }) => h("th", { class: kind, scope: "col" }, name));
  const table = h(
    "table",
    { hidden: true },
    h("thead", h("tr", heads, actions.length > 0 && h("th", { "aria-label": "Actions" }))),
    body,
  );
  const nothing = h("div", { hidden: true }, whenEmpty);
  let lines = new Map();

  function newLine(row) {
    const line = { row };
    const offered = actions.filter((action) => action.offered?.(row) ?? true);
    const buttons = offered.map(({ label, run, kind }) =>
      button(label, () => run(line.row), { kind: kind ? `quiet.${kind}` : "quiet" }),
    );
    const cells = columns.map(({ name, kind }) => h("td", { class: kind, "data-name": name }));
    line.element = h("tr", cells, actions.length > 0 && h("td.actions", buttons));
    return line;
  }

  function show(rows) {
    const old = lines;
    lines = new Map(
      rows.map((row) => [idOf(row), Object.assign(old.get(idOf(row)) ?? newLine(row), { row })]),
    );
    for (const [id, line] of old) if (!lines.has(id)) line.element.remove();
    let next = body.firstChild;
    for (const { row, element } of lines.values()) {
      columns.forEach(({ cell }, at) => fill(element.cells[at], cell(row)));
      if (element === next) next = next.nextSibling;
      else body.insertBefore(element, next);
    }
    table.hidden = !rows.length;
    nothing.hidden = rows.length > 0;
  }

  return { element: h("div.card.table", table, nothing), show };
}

// The forms that show, edit, remove and add one row of a value.

import { h } from "../lib/dom.js";
import { label } from "../lib/format.js";
import { Clipped, inGroups } from "../lib/server.js";
import { expand, namesIn } from "../lib/templates.js";
import { bytesView } from "../ui/bytes-view.js";
import { ask } from "../ui/dialog.js";
import { facts, inline } from "../ui/parts.js";
import { change, lookAt } from "./change.js";

export async function openRow(declared, subject, row) {
  const { seen, cells, warning } = await readRow(declared, subject, row);
  const [first] = declared.columns;
  const editable = namesIn(declared.edit).filter((name) => name !== first && name in cells);
  const title = [`${label(declared.row_name)} `, inline(row[0])];
  const canEdit = declared.edit && !editable.some((name) => cells[name] instanceof Clipped);
  const fixed = Object.keys(cells).filter(
    (name) => !canEdit || (name !== first && !editable.includes(name)),
  );
  const intro = [
    warning,
    fixed.map((name) =>
      h("div.field", h("span", label(name)), whole(cells[name], declared.columns.includes(name))),
    ),
  ];
  if (!canEdit) return ask({ title, body: intro });

  async function readAgain() {
    const newer = await readRow(declared, subject, row);
    return { seen: newer.seen, value: editable.map((name) => newer.cells[name]) };
  }
  return change(subject, {
    title,
    template: declared.edit,
    known: { [first]: row[0] },
    initial: cells,
    intro,
    seen,
    readAgain,
  });
}

export async function removeRow(declared, subject, row) {
  const { seen, cells, warning } = await readRow(declared, subject, row);
  const intro = [
    warning,
    facts(Object.entries(cells).map(([name, value]) => [label(name), inline(value)])),
  ];
  const title = [`Remove this ${declared.row_name} from `, inline(subject.key), "?"];
  return change(subject, {
    title,
    template: declared.remove,
    known: cells,
    intro,
    confirm: "Remove",
    isDangerous: true,
    seen,
  });
}

export function addRow(declared, subject) {
  const [first] = declared.columns;
  const steady = { ...subject, signal: undefined };
  async function guard(values) {
    if (!declared.exists || !(first in values)) return lookAt(steady, []);
    const seen = await lookAt(steady, expand(declared.exists, values));
    if (isPresent(seen.replies[0])) throw new Error(`That ${declared.row_name} exists already.`);
    return seen;
  }
  const title = [`Add ${declared.row_name} to `, inline(subject.key)];
  return change(subject, {
    title,
    template: declared.add,
    order: declared.columns,
    confirm: "Add",
    guard,
  });
}

/** The row as it is now, since the table may be old and its cells cut short. */
async function readRow(declared, subject, row) {
  const listed = Object.fromEntries(declared.columns.map((name, at) => [name, row[at]]));
  const templates = [...declared.cells.map(([, template]) => template), declared.exists].filter(
    Boolean,
  );
  const reads = templates.flatMap((template) => expand(template, { ...listed, key: subject.key }));
  const seen = await lookAt({ ...subject, signal: undefined }, reads);
  if (reads.length && !isPresent(seen.replies.at(-1)))
    throw new Error(`This ${declared.row_name} has been removed meanwhile.`);
  const fresh = Object.fromEntries(declared.cells.map(([name], at) => [name, seen.replies[at]]));
  const hasChanged = Object.keys(fresh).some(
    (name) => name in listed && !looksSame(listed[name], fresh[name]),
  );
  const warning =
    hasChanged &&
    h("div.notice", "This row has changed since the table was read. Below is what it holds now.");
  return { seen, cells: { ...listed, ...fresh }, warning };
}

function isPresent(reply) {
  return reply !== null && reply !== 0 && !(Array.isArray(reply) && !reply.length);
}

function looksSame(listed, fresh) {
  if (!(listed instanceof Clipped)) return listed === fresh;
  return (
    (fresh?.size ?? fresh?.length) === listed.size &&
    (fresh.start ?? fresh).startsWith(listed.start)
  );
}

function whole(value, isColumn) {
  if (value instanceof Clipped)
    return bytesView(value.start, { offset: 0, tools: h("span.faint", "Only its start is shown") });
  if (Array.isArray(value) && isColumn)
    return facts(inGroups(value, 2).map(([name, item]) => [inline(name), whole(item)]));
  return typeof value === "string" && value.length > 60 ? bytesView(value) : inline(value);
}

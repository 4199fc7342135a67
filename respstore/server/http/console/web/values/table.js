// A value that is rows: a page of them, with the forms that add, edit and remove one.

import { toPattern } from "../lib/bytes.js";
import { h } from "../lib/dom.js";
import { count, label, plural } from "../lib/format.js";
import { Clipped, More, VALUE_BYTES, inGroups } from "../lib/server.js";
import { attempt, button, empty, inline, searchBox } from "../ui/parts.js";
import { liveTable } from "../ui/table.js";
import { pager } from "../ui/pager.js";
import { addRow, openRow, removeRow } from "./row-forms.js";
import { RowReader } from "./rows.js";

const CELL_BYTES = 512;

export async function tableView(declared, subject, actions) {
  const { entry, memory } = subject;
  const reader = new RowReader(declared, subject);
  const rowsName = plural(declared.row_name);
  const withRow = (form) => async (row) => {
    await form(declared, subject, await withWholeName(row));
    await subject.reload();
  };
  const table = liveTable({
    idOf: (row) => row,
    columns: declared.columns.map((name, at) => ({
      name: label(name),
      kind: at === 0 && declared.numbered ? "index" : "clip",
      cell: (row) => cell(row[at]),
    })),
    actions: [
      { label: declared.edit ? "Edit" : "Open", run: withRow(openRow) },
      ...(declared.remove ? [{ label: "Remove", run: withRow(removeRow), kind: "danger" }] : []),
    ],
    whenEmpty: empty(`No ${rowsName} here`),
  });
  const jumps = reader.paging === "start";
  const steps = pager({
    unit: "row",
    onStep(step) {
      if (step > 0) return show([...memory.places, next]);
      return show(
        jumps ? [Math.max(memory.places.at(-1) - reader.count, 0)] : memory.places.slice(0, -1),
      );
    },
    onJump: jumps && ((number) => show([Math.min(number, entry.length) - 1])),
  });
  let next;
  let latest;

  // `places` are where each page up to the shown one starts, because a cursor cannot go back.
  async function show(places) {
    const place = places.at(-1);
    const reading = (latest = reader.page(place, toPattern(memory.search), CELL_BYTES));
    const page = await reading;
    if (reading !== latest) return;
    if (!page.rows.length && jumps && place > 0) return show([0]);
    [memory.places, next] = [places, page.next];
    table.show(page.rows);
    const text = jumps
      ? `Rows ${count(place + 1)} to ${count(place + page.rows.length)} of ${count(entry.length)}`
      : `Page ${count(places.length)}`;
    steps.show(text, jumps ? place > 0 : places.length > 1, next !== null);
  }

  // The first cell names the row in commands, so one that the page cut short is read again in full.
  async function withWholeName(row) {
    if (!(row[0] instanceof Clipped)) return row;
    const { start, size } = row[0];
    const { rows } = await reader.page(memory.places.at(-1), toPattern(memory.search), VALUE_BYTES);
    const alike = rows.filter(
      ([name]) => typeof name === "string" && name.length === size && name.startsWith(start),
    );
    if (alike.length !== 1)
      throw new Error(
        `This ${declared.row_name} is too long to single out here. Use the command line.`,
      );
    return alike[0];
  }

  await show(memory.places ?? [reader.firstPlace]);
  const search =
    reader.takesPattern &&
    searchBox(
      `Search ${rowsName}`,
      (text) => {
        memory.search = text;
        attempt(() => show([reader.firstPlace]));
      },
      null,
    );
  if (search) search.value = memory.search ?? "";
  const sample =
    !reader.paging && entry.length > reader.count && h("span.faint", `A sample of the ${rowsName}`);
  const add =
    declared.add &&
    button(`Add ${declared.row_name}`, () => addRow(declared, subject).then(subject.reload), {
      kind: "primary",
      symbol: "add",
      shortcut: "a",
    });
  return h(
    "div.stack",
    h("div.bar", search, sample, h("div.tools", actions, add)),
    steps.element,
    table.element,
  );
}

/** A cell that is itself a list holds names and values in turn, as a stream's entry does. */
function cell(reply) {
  if (!Array.isArray(reply)) return inline(reply);
  const pairs = inGroups(
    reply.slice(0, 20).filter((item) => !(item instanceof More)),
    2,
  );
  return pairs.map(([name, value]) => h("span.pair", h("span.faint", inline(name)), inline(value)));
}

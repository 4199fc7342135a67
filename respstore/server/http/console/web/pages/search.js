// A query box for the search indexes. The index, the query and the page are in the address.

import { go, link } from "../lib/address.js";
import { fromText, toLine, toText } from "../lib/bytes.js";
import { fill, h } from "../lib/dom.js";
import { count, counted } from "../lib/format.js";
import { inGroups, run, toObject } from "../lib/server.js";
import { pager } from "../ui/pager.js";
import { badge, empty, errorBox, heading, inline, select } from "../ui/parts.js";
import { liveTable } from "../ui/table.js";

const PAGE_ROWS = 25;
const MOST_COLUMNS = 8;
const CELL_BYTES = 1000;

export function searchPage({ scope, values }) {
  const query = values.query ?? "";
  const offset = Math.max(0, parseInt(values.from) || 0);
  const options = { signal: scope.signal, stringBytes: CELL_BYTES };
  const box = h("input", {
    type: "search",
    value: toText(query) ?? "",
    placeholder: "Words, @tag:{value}, @number:[1 5]",
    "aria-label": "Query",
    "aria-keyshortcuts": "/",
    spellcheck: "false",
    autocapitalize: "off",
    autofocus: true,
  });
  const form = h(
    "form.query",
    { hidden: true, onsubmit },
    box,
    h("button.primary", { type: "submit" }, "Search"),
  );
  const [picker, schema, results] = [h("div"), h("p.schema"), h("div.stack.found")];
  const about = h("span", "Find hashes and JSON documents by what they hold.");
  const problem = errorBox();
  let index;

  function onsubmit(event) {
    event.preventDefault();
    const address = { index, query: fromText(box.value.trim()) };
    if (link("search", address) === location.hash) refresh();
    else go("search", address);
  }

  async function load() {
    const names = (await run(["FT._LIST"], options)).sort();
    index = values.index ?? names[0];
    if (index === undefined) {
      const advice = ["Make one with ", h("code", "FT.CREATE"), " on the command line."];
      return results.replaceChildren(h("div.card", empty("No indexes yet", advice)));
    }
    const choices = names.map((name, at) => [at, toLine(name)]);
    const choose = (at) => go("search", { index: names[at] });
    picker.replaceChildren(select("Index", choices, names.indexOf(index), choose));
    const info = toObject(await run(["FT.INFO", index], options));
    const fields = info.attributes.map((field) => toObject(field.slice(0, 6)));
    fill(
      schema,
      fields.map(({ attribute, type }) => h("span", inline(`@${attribute}`), badge(type))),
    );
    form.hidden = false;
    box.focus();
    const shown = fields.filter(({ type }) => type !== "VECTOR").slice(0, MOST_COLUMNS);
    await search(shown, Number(info.num_docs));
  }

  async function search(fields, documentCount) {
    // With no field to return, the reply would have a different shape.
    const returned = fields.length ? fields.map(({ attribute }) => attribute) : ["__key"];
    const paging = ["LIMIT", offset, PAGE_ROWS, "DIALECT", 2];
    const words = ["WITHSCORES", "RETURN", returned.length, ...returned, ...paging];
    const [total, ...flat] = await run(["FT.SEARCH", index, query || "*", ...words], options);
    const rows = inGroups(flat, 3).map(([key, score, content]) => ({
      key,
      score,
      content: new Map(inGroups(content ?? [], 2)),
    }));
    const table = liveTable({
      idOf: ({ key }) => key,
      columns: [
        { name: "Key", kind: "clip", cell: keyCell },
        ...fields.map(({ attribute, type }) => ({
          name: toLine(attribute),
          kind: type === "NUMERIC" ? "number" : "clip",
          cell: ({ content }) => content.has(attribute) && inline(content.get(attribute)),
        })),
        { name: "Score", kind: "number", cell: ({ score }) => Number(score).toFixed(2) },
      ],
      whenEmpty: empty("Nothing matches", "A word is found whole. End it with * for a prefix."),
    });
    table.show(rows);
    const steps = pager({
      onStep: (step) => go("search", { index, query, from: offset + step * PAGE_ROWS }),
    });
    const end = offset + rows.length;
    steps.show(`${count(offset + 1)} to ${count(end)}`, offset > 0, end < total);
    fill(about, `${count(total)} of ${counted(documentCount, "document")}, best first.`);
    results.replaceChildren(table.element, steps.element);
  }

  function refresh() {
    load().then(
      () => problem.show(null),
      (error) => scope.signal.aborted || problem.show(error),
    );
  }

  refresh();
  const top = heading("Search", about, picker);
  return { element: h("div.page", top, form, schema, problem.element, results) };
}

// A key that was cut short cannot be opened by its name.
function keyCell({ key }) {
  if (typeof key !== "string") return inline(key);
  return h("a", { href: link("keys", { store: "default", key }) }, inline(key));
}

// The watermarks of every store, with a way to move one back.

import { link } from "../lib/address.js";
import { toPattern, wholeCharacters } from "../lib/bytes.js";
import { h } from "../lib/dom.js";
import { Clipped } from "../lib/server.js";
import { browse, listStores } from "../lib/stores.js";
import { empty, errorBox, heading, inline, searchBox } from "../ui/parts.js";
import { liveTable } from "../ui/table.js";
import { change, lookAt } from "../values/change.js";

const MOST_WATERMARKS = 500;
const MOST_STORES = 1500;

export function watermarksPage({ scope }) {
  const table = liveTable({
    idOf: (mark) => JSON.stringify([mark.store.name, mark.key]),
    columns: [
      { name: "Store", kind: "name", cell: (mark) => inline(mark.store.shown) },
      {
        name: "Key",
        kind: "clip",
        cell: ({ store, key }) =>
          h("a", { href: link("keys", { store: store.name, key }) }, inline(key)),
      },
      {
        name: "Value",
        kind: "clip",
        cell: ({ preview, bytes }) =>
          inline(preview?.length < bytes ? new Clipped(wholeCharacters(preview), bytes) : preview),
      },
    ],
    actions: [{ label: "Reset", run: (mark) => reset(mark).then(refresh) }],
    whenEmpty: empty(
      "No watermarks",
      "A key that OS.ADVANCE has named is listed here until it is removed.",
    ),
  });
  const problem = errorBox();
  const rest = h(
    "p.faint",
    { hidden: true },
    "There may be more. Search for a key, or open its store under Keys.",
  );
  let pattern = "*";

  const refresh = scope.poll(
    3000,
    async () => {
      const { stores, databases, isWhole } = await listStores({
        most: MOST_STORES,
        signal: scope.signal,
      });
      const marks = [];
      for (const store of [...stores, ...databases]) {
        for (let cursor = "0"; cursor !== null && marks.length < MOST_WATERMARKS;) {
          const page = await browse(
            store.name,
            cursor,
            ["WATERMARKS", "MATCH", pattern],
            scope.signal,
          ).catch(skipIfDropped);
          marks.push(...page.entries.map((entry) => ({ ...entry, store })));
          cursor = page.cursor;
        }
      }
      table.show(marks);
      rest.hidden = isWhole && marks.length < MOST_WATERMARKS;
    },
    problem.show,
  );

  const search = searchBox("Search watermarks", (text) => {
    pattern = toPattern(text);
    refresh();
  });
  return {
    element: h(
      "div.page",
      heading("Watermarks", "The place that each job has reached in its source.", search),
      problem.element,
      table.element,
      rest,
    ),
  };
}

function skipIfDropped(error) {
  if (error.code !== "OS:STORE_NOT_AVAILABLE") throw error;
  return { cursor: null, entries: [] };
}

async function reset(mark) {
  const subject = { store: mark.store.name, key: mark.key, entry: mark };
  async function read() {
    const seen = await lookAt(subject, [["GET", mark.key]]);
    return { seen, value: seen.replies[0] };
  }
  const { seen, value } = await read();
  await change(subject, {
    title: ["Reset ", inline(mark.key)],
    template: "OS.ADVANCE {store} {key} {new-value} RESET",
    known: { store: subject.store },
    initial: { "new-value": value instanceof Clipped ? "" : value },
    intro: h(
      "div.notice",
      "An earlier value makes the job read again what lies after it. A later one makes it skip.",
    ),
    confirm: "Reset",
    seen,
    readAgain: read,
  });
}

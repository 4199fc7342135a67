// Reads the rows of a value a page at a time, in whichever way its type's `page` command goes on.

import { More, inGroups, run } from "../lib/server.js";
import { expand, namesIn } from "../lib/templates.js";

const MOST_ROWS = 100;
const PAGE_BYTES = 128 * 1024;

export class RowReader {
  constructor(declared, { store, key, entry, signal }) {
    Object.assign(this, { declared, store, key, entry, signal });
    const names = namesIn(declared.page);
    this.paging = ["cursor", "start", "from"].find((name) => names.includes(name));
    this.takesPattern = names.includes("pattern");
    this.firstPlace = { cursor: "0", start: 0, from: declared.first }[this.paging];
    // Fewer rows are asked for when they are large, so that no reply holds the server for long.
    this.count = Math.min(
      Math.max(Math.floor((PAGE_BYTES * entry.length) / (entry.bytes || 1)), 1),
      MOST_ROWS,
    );
  }

  /** The rows from `place` on, and the `next` place, which is null at the end. */
  async page(place, pattern, stringBytes) {
    const { count, paging } = this;
    const read = (values) => {
      const [command] = expand(this.declared.page, { key: this.key, count, pattern, ...values });
      return run(command, { store: this.store, signal: this.signal, stringBytes });
    };
    if (paging === "start") {
      const rows = this.#toRows(await read({ start: place, stop: place + count - 1 }), place);
      return {
        rows,
        next: rows.length && place + rows.length < this.entry.length ? place + rows.length : null,
      };
    }
    if (paging === "from") {
      // One row more than is shown tells where the next page starts.
      const reply = await read({ from: place, count: count + 1 });
      const rows = this.#toRows(reply);
      const hasMore = rows.length > count || (rows.length > 1 && reply.at(-1) instanceof More);
      return { rows, next: hasMore ? rows.pop()[0] : null };
    }
    if (!paging) return { rows: this.#toRows(await read({})), next: null };
    const rows = [];
    let cursor = place;
    do {
      const [next, reply] = await read({ cursor, count: pattern === "*" ? count : 10 * count });
      rows.push(...this.#toRows(reply));
      cursor = next;
    } while (cursor !== "0" && rows.length < count / 2);
    return { rows, next: cursor === "0" ? null : cursor };
  }

  #toRows(reply, start = 0) {
    const { columns, numbered } = this.declared;
    const items = reply.filter((item) => !(item instanceof More));
    const rows = Array.isArray(items[0]) ? items : inGroups(items, columns.length - numbered);
    return numbered ? rows.map((row, at) => [start + at, ...row]) : rows;
  }
}

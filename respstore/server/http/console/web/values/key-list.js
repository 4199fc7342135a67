// The searchable list of a store's keys. It loads more of them as it is scrolled.

import { fromText, toPattern } from "../lib/bytes.js";
import { fill, h } from "../lib/dom.js";
import { count, counted, size } from "../lib/format.js";
import { pulse } from "../lib/pulse.js";
import { Scope } from "../lib/scope.js";
import { run, toObject } from "../lib/server.js";
import { browse } from "../lib/stores.js";
import { icon } from "../ui/icons.js";
import {
  button,
  empty,
  errorBox,
  inline,
  searchBox,
  select,
  typeBadge,
  typeTitle,
} from "../ui/parts.js";
import { virtualList } from "../ui/virtual-list.js";
import { KeyScan } from "./key-scan.js";
import { timeLeft } from "./ttl.js";

const KEYS_PER_STEP = 300;
const ORDER = new Intl.Collator("en", { numeric: true });
const MOVES = {
  ArrowDown: 1,
  ArrowUp: -1,
  PageDown: 15,
  PageUp: -15,
  End: Infinity,
  Home: -Infinity,
};

export function keyList({ scope, store, views, onChoose }) {
  const problem = errorBox();
  const status = h("div.status");
  const nothing = h("div");
  const list = virtualList({
    rowHeight: 34,
    render,
    onNearEnd: () => scan?.extend(KEYS_PER_STEP),
    attributes: { role: "listbox", "aria-label": "Keys", onkeydown: move, onclick },
  });
  let [text, type] = ["", ""];
  let scan, scanScope, chosen, total, isFirstStep, hasRevealed;

  function search() {
    scanScope?.end();
    const { signal } = (scanScope = new Scope(scope));
    const typeOption = type ? ["TYPE", type] : [];
    const started = (scan = new KeyScan(
      store,
      ["MATCH", toPattern(text), ...typeOption],
      signal,
      onProgress,
    ));
    isFirstStep = true;
    list.element.scrollTop = 0;
    // A key that was typed in full is shown at once, however long the search takes.
    if (text)
      browse(store, 0, ["KEY", fromText(text), ...typeOption], signal).then(
        ({ entries }) => {
          for (const entry of entries) started.add(entry, true);
          draw();
        },
        () => {},
      );
    run(["OS.INFO", store], { signal }).then(
      (info) => {
        total = toObject(info).entries;
        draw();
      },
      () => {},
    );
    scan.extend(KEYS_PER_STEP);
    draw();
  }

  function onProgress(error) {
    problem.show(error);
    // A scan has no order. A list that is whole after its first step can be given one.
    if (scan.isDone && isFirstStep) scan.entries.sort((a, b) => ORDER.compare(a.key, b.key));
    isFirstStep &&= scan.isBusy;
    draw();
    if (!hasRevealed && !scan.isBusy) revealChosen();
  }

  function revealChosen() {
    const index = scan.entries.findIndex(({ key }) => key === chosen);
    if (index >= 0) list.reveal(index);
    hasRevealed = true;
  }

  function draw() {
    const found = scan.entries.length;
    const isFiltered = Boolean(text || type);
    const all = total === undefined ? "" : ` of ${counted(total, "key")}`;
    const progress = isFiltered
      ? `${count(found)}${scan.isDone ? "" : "+"}${all} match`
      : scan.isDone
        ? counted(found, "key")
        : `${count(found)}${all} listed`;
    fill(
      status,
      progress,
      scan.isBusy && isFiltered && ", searching…",
      scan.tooLong > 0 && `, and ${count(scan.tooLong)} too long to list`,
    );
    const advice = isFiltered
      ? empty("No key matches", "Search by a part of the key, or by a pattern such as user:*.")
      : empty("No keys yet", "Keys that clients write will be listed here.");
    fill(nothing, !found && scan.isDone && advice);
    list.show(scan.entries);
  }

  function render(entry, index) {
    const isChosen = entry.key === chosen;
    if (isChosen) list.element.setAttribute("aria-activedescendant", `key-${index}`);
    const attributes = {
      role: "option",
      id: `key-${index}`,
      "data-index": index,
      "aria-selected": String(isChosen),
    };
    const marks = [
      entry.isWatermark > 0 && h("span", { title: "Watermark" }, icon("watermarks")),
      entry.isLocked > 0 && h("span", { title: "Locked" }, icon("locks")),
    ];
    const amount = entry.length === null ? size(entry.bytes) : count(entry.length);
    return h(
      "div.key",
      attributes,
      typeBadge(entry.type, views),
      h("span.name", inline(entry.key)),
      marks,
      h("span.ttl", entry.deadlineMs && timeLeft(entry)),
      h("span.amount", amount),
    );
  }

  function onclick(event) {
    const row = event.target.closest("[data-index]");
    if (row) onChoose(scan.entries[row.dataset.index].key, false);
  }

  function move(event) {
    if (!Object.hasOwn(MOVES, event.key) || !scan.entries.length) return;
    event.preventDefault();
    const from = scan.entries.findIndex(({ key }) => key === chosen);
    const index = Math.min(Math.max(from + MOVES[event.key], 0), scan.entries.length - 1);
    chosen = scan.entries[index].key;
    list.element.focus();
    list.reveal(index);
    onChoose(chosen, true);
  }

  const box = searchBox("Search keys", (typed) => {
    text = typed;
    search();
  });
  box.addEventListener("keydown", (event) => event.key === "ArrowDown" && move(event));
  const titled = Object.keys(views).map((name) => [name, typeTitle(name, views)]);
  const types = select("Type", [["", "Any type"], ...titled], "", (name) => {
    type = name;
    search();
  });
  const reload = button("List the keys again", search, { symbol: "refresh", onlySymbol: true });
  // A small store is listed again as it changes. A large one would jump about under the reader.
  scope.poll(
    2000,
    async () => {
      const current = scan;
      if (!current?.isDone || total > KEYS_PER_STEP) return;
      total = toObject(await run(["OS.INFO", store], { signal: scope.signal })).entries;
      if (total > KEYS_PER_STEP) return search();
      const fresh = new KeyScan(store, current.options, current.signal, () => {});
      await fresh.extend(KEYS_PER_STEP + 1);
      if (scan !== current || !fresh.isDone) return;
      [scan, isFirstStep] = [fresh, true];
      onProgress();
    },
    () => {},
  );
  pulse.addEventListener("beat", list.draw, { signal: scope.signal });
  list.element.autofocus = true;
  search();
  return {
    element: h(
      "div.key-list",
      h("div.bar", box, types, reload),
      problem.element,
      nothing,
      list.element,
      status,
    ),
    mark(key) {
      chosen = key;
      list.element.removeAttribute("aria-activedescendant");
      list.draw();
    },
    /** Told what the pane knows of its key: null if it has gone. */
    update(key, entry) {
      if (entry && !text && !type) scan.add(entry, true);
      scan.replace(key, entry);
      draw();
    },
  };
}

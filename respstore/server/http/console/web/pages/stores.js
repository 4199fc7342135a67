// The stores and numbered databases, with their policy and figures.

import { link } from "../lib/address.js";
import { toPattern } from "../lib/bytes.js";
import { h } from "../lib/dom.js";
import { count, percent, size } from "../lib/format.js";
import { describeStores, listStores } from "../lib/stores.js";
import { clearStore, dropStore } from "../stores/losses.js";
import { alterStore, defineStore, policyBadges } from "../stores/policy.js";
import { exportStore, importStore } from "../stores/transfer.js";
import { badge, button, empty, errorBox, heading, inline, searchBox } from "../ui/parts.js";
import { liveTable } from "../ui/table.js";

const STORES_PER_STEP = 100;
// As many as fit in one answer. The search box finds any others.
const MOST_STORES = 1500;

export function storesPage({ scope }) {
  const { signal } = scope;
  const thenRefresh = (action) => async (store) => {
    await action(store);
    await refresh();
  };
  const isNamed = (store) => !store.isDatabase && store.name !== "default";
  const table = liveTable({
    idOf: (store) => store.name,
    columns: [
      { name: "Store", kind: "name", cell: nameCell },
      { name: "Policy", kind: "wide", cell: (store) => h("span.badges", policyBadges(store.info)) },
      { name: "Entries", kind: "number", cell: ({ info }) => count(info.entries) },
      { name: "Size", kind: "number", cell: ({ info }) => size(info.bytes) },
      { name: "Hit rate", kind: "number", cell: hitRate },
    ],
    actions: [
      { label: "Alter", run: thenRefresh(alterStore), offered: isNamed },
      { label: "Export", run: exportStore },
      { label: "Clear", run: thenRefresh(clearStore), kind: "danger" },
      { label: "Drop", run: thenRefresh(dropStore), kind: "danger", offered: isNamed },
    ],
    whenEmpty: empty(
      "No store matches",
      "Search by a part of the name, or by a pattern with * and ?.",
    ),
  });
  let pattern = "*";
  let most = STORES_PER_STEP;
  const more = button("Show more stores", () => {
    most = Math.min(most + STORES_PER_STEP, MOST_STORES);
    return refresh();
  });
  more.hidden = true;
  const problem = errorBox();
  const refresh = scope.poll(
    2000,
    async () => {
      const { stores, databases, isWhole } = await listStores({ pattern, most, signal });
      table.show([
        ...(await describeStores(stores, signal)),
        ...(pattern === "*" ? databases : []),
      ]);
      more.hidden = isWhole || most === MOST_STORES;
    },
    problem.show,
  );

  const tools = [
    searchBox("Search stores", (text) => {
      pattern = toPattern(text);
      refresh();
    }),
    button("Import", thenRefresh(importStore)),
    button("Define a store", thenRefresh(defineStore), {
      kind: "primary",
      symbol: "add",
      shortcut: "n",
    }),
  ];
  const about = "Named stores, and the numbered databases that hold keys.";
  return {
    element: h(
      "div.page.stores",
      heading("Stores", about, tools),
      problem.element,
      table.element,
      h("div.more", more),
    ),
  };
}

function nameCell({ name, shown, isPrivate, info }) {
  return [
    h("a", { href: link("keys", { store: name }) }, inline(shown)),
    isPrivate && badge("private"),
    (name === "default" || info.db !== null) && badge(`db ${info.db ?? 0}`),
    info.alias !== null && info.alias !== shown && h("div.faint", inline(info.alias)),
  ];
}

function hitRate({ info: { hits, misses } }) {
  if (!hits && !misses) return h("span.faint", "–");
  const rate = hits / (hits + misses);
  return h(
    "span.rate",
    h("meter", { value: rate.toFixed(2), "aria-hidden": "true" }),
    percent(rate),
  );
}

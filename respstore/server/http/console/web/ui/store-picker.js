// The menu from which a page's store is chosen.

import { toLine } from "../lib/bytes.js";
import { h } from "../lib/dom.js";
import { run } from "../lib/server.js";
import { listStores } from "../lib/stores.js";
import { select } from "./parts.js";

const LAST_STORE = "respstore-store";
let firstStore = "default";

/** A user's ACL rules may keep it out of the default store. */
export async function findFirstStore() {
  const names = await run(["OS.LIST", "COUNT", 1, "WITHNAMES"]).catch(() => []);
  firstStore = names[0]?.[1] ?? "default";
}

/** The store that a page shows: the one in its address, or else the last that this tab showed. */
export function chosenStore(values) {
  const store = values.store ?? sessionStorage.getItem(LAST_STORE) ?? firstStore;
  sessionStorage.setItem(LAST_STORE, store);
  return store;
}

export function forgetStore() {
  sessionStorage.removeItem(LAST_STORE);
}

export function storePicker(scope, store, onChoose) {
  const menu = select("Store", [[store, toLine(store)]], store, onChoose);
  const list = ({ stores, databases }) => {
    const all = [...stores, ...databases];
    if (!all.some(({ name }) => name === store)) all.push({ name: store, shown: store });
    menu.replaceChildren(
      ...all.map(({ name, shown }) =>
        h("option", { value: name, selected: name === store }, toLine(shown)),
      ),
    );
  };
  // A user who may not list the stores still has the one in the address.
  listStores({ signal: scope.signal }).then(list, () => {});
  return menu;
}

// A store's keys beside the value of the chosen one.

import { go, link } from "../lib/address.js";
import { h } from "../lib/dom.js";
import { Scope } from "../lib/scope.js";
import { button, empty } from "../ui/parts.js";
import { chosenStore, storePicker } from "../ui/store-picker.js";
import { keyList } from "../values/key-list.js";
import { keyPane } from "../values/key-pane.js";
import { newKey } from "../values/new-key.js";

// Holding an arrow key down moves through the list without reading each value on the way.
const SETTLE_MS = 80;

export function keysPage({ scope, values, about }) {
  const store = chosenStore(values);
  const { views } = about;
  const list = keyList({ scope, store, views, onChoose });
  const pane = h("section.pane", { "aria-label": "Value" });
  let paneScope = null;
  let timer;

  function onChoose(key, isPassing) {
    if (!isPassing) return go("keys", { store, key });
    history.replaceState(null, "", link("keys", { store, key }));
    clearTimeout(timer);
    timer = setTimeout(() => open(key), SETTLE_MS);
  }

  function open(key) {
    clearTimeout(timer);
    paneScope?.end();
    paneScope = new Scope(scope);
    list.mark(key);
    element.classList.toggle("has-key", key !== undefined);
    if (key === undefined)
      pane.replaceChildren(
        empty(
          "No key is chosen",
          "Pick one from the list, or press ",
          h("kbd", "/"),
          " to search.",
        ),
      );
    else
      pane.replaceChildren(keyPane({ scope: paneScope, store, key, views, onSeen: list.update }));
  }

  async function create() {
    const key = await newKey(store, views);
    if (key !== null) go("keys", { store, key });
  }

  const top = h(
    "div.bar",
    storePicker(scope, store, (name) => go("keys", { store: name })),
    button("New key", create, { kind: "primary", symbol: "add", shortcut: "n" }),
  );
  const element = h(
    "div.keys",
    h("section.finder", { "aria-label": "Keys" }, top, list.element),
    pane,
  );
  open(values.key);
  return {
    element,
    update(next) {
      if ((next.store ?? store) !== store) return false;
      open(next.key);
      return true;
    },
  };
}

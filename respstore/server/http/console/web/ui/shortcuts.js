// A control gets a key of its own by having `aria-keyshortcuts`.

import { h } from "../lib/dom.js";
import { ask } from "./dialog.js";

const DESCRIBED = [
  ["1 to 9, 0", "Go to a page"],
  ["/", "Search, or type a command"],
  ["↑ ↓", "Move through the keys, or through earlier commands"],
  ["n", "New store, key or fault"],
  ["e", "Edit the value"],
  ["a", "Add a row to the value"],
  ["t", "Set the key's TTL"],
  ["r", "Read the value again"],
  ["Delete", "Delete the key"],
  ["Ctrl+Enter", "Save a form"],
  ["Esc", "Close a form, or leave a text box"],
];

export function listenForShortcuts() {
  addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]"))
      return;
    if (event.target.matches("input, textarea, select")) {
      if (event.key === "Escape") event.target.closest("main")?.focus();
      return;
    }
    const controls = [...document.querySelectorAll("[aria-keyshortcuts]")];
    const control = controls.find(
      (each) => each.ariaKeyShortcuts === event.key && each.checkVisibility(),
    );
    if (!control) return;
    event.preventDefault();
    if (control.matches("input, textarea")) control.focus();
    else control.click();
  });
}

export function showShortcuts() {
  const lines = DESCRIBED.map(([keys, effect]) => [h("dt", h("kbd", keys)), h("dd", effect)]);
  return ask({ title: "Keyboard shortcuts", body: h("dl.shortcuts", lines) });
}

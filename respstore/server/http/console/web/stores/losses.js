// Clearing and dropping a store, after a confirmation that names what will be lost.

import { toLine } from "../lib/bytes.js";
import { h } from "../lib/dom.js";
import { counted, size } from "../lib/format.js";
import { run, toObject } from "../lib/server.js";
import { browse } from "../lib/stores.js";
import { ask } from "../ui/dialog.js";
import { inline, toast } from "../ui/parts.js";
import { forgetStore } from "../ui/store-picker.js";

export function confirmLoss(title, losses, confirm, submit) {
  const body = [
    h(
      "ul.losses",
      losses.map((loss) => h("li", loss)),
    ),
    h("p.faint", "This cannot be undone."),
  ];
  return ask({ title, body, confirm, isDangerous: true, submit });
}

export async function clearStore({ name, shown }) {
  const clear = () => run(["OS.CLEAR", name]);
  if (await confirmLoss(["Clear ", inline(shown), "?"], await contentsOf(name), "Clear", clear))
    toast(`Cleared ${toLine(shown)}.`);
}

export async function dropStore({ name, shown }) {
  const losses = [
    ...(await contentsOf(name)),
    "Its policy will be deleted, and clients that use the store will get errors.",
  ];
  if (
    await confirmLoss(["Drop ", inline(shown), "?"], losses, "Drop", () => run(["OS.DROP", name]))
  ) {
    forgetStore();
    toast(`Dropped ${toLine(shown)}.`);
  }
}

async function contentsOf(store) {
  const { entries, bytes } = toObject(await run(["OS.INFO", store]));
  if (!entries)
    return ["It holds no entries now. Any that arrive before you confirm will be deleted."];
  const marks = await browse(store, 0, ["WATERMARKS"]);
  const named = marks.entries.slice(0, 3).map(({ key }, at) => [at > 0 && ", ", inline(key)]);
  const amount = `${marks.cursor ? "at least " : ""}${counted(marks.entries.length, "watermark")}`;
  return [
    [h("strong", counted(entries, "entry")), ` (${size(bytes)}) will be deleted.`],
    named.length > 0 && [
      "That includes ",
      h("strong", amount),
      ": ",
      named,
      marks.entries.length > 3 ? ", …" : ".",
    ],
    !named.length && marks.cursor && "That includes its watermarks.",
  ].filter(Boolean);
}

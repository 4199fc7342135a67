// Export and import of a store, in the format of `respstore export`.

import { query } from "../lib/address.js";
import { fromText, toLine } from "../lib/bytes.js";
import { h } from "../lib/dom.js";
import { count, counted } from "../lib/format.js";
import { post, request } from "../lib/server.js";
import { ask, field } from "../ui/dialog.js";
import { saveAs, select, toast } from "../ui/parts.js";

const ON_CONFLICT = [
  ["raise", "Stop"],
  ["keep", "Keep its policy"],
  ["alter", "Alter it to the file's policy"],
];

export function exportStore({ shown }) {
  // A private store that is exported by its alias is found by that alias again on import.
  return download("export", { store: shown }, `${toLine(shown)}.jsonl`);
}

/** Nothing is saved unless all of it arrives. */
export async function download(route, values, fileName) {
  const progress = toast("Downloading…", "busy");
  try {
    const response = await request(`console/api/${route}${query(values)}`);
    const blob = await response.blob().catch(() => {
      throw new Error(
        "The download was cut short, because the data changed or the connection broke.",
      );
    });
    saveAs(blob, fileName);
  } finally {
    progress.remove();
  }
}

export function importStore() {
  const file = h("input", { type: "file", required: true });
  const name = h("input", { placeholder: "The name in the file" });
  const onConflict = select("If the store has another policy", ON_CONFLICT, "raise");

  async function submit() {
    const values = { store: fromText(name.value) || null, "on-conflict": onConflict.value };
    const { store, written, expired } = await post("import", file.files[0], values).catch(
      (error) => {
        throw new Error(error.message.replace("with --on-conflict", "above"));
      },
    );
    const leftOut = expired ? `, and left out ${count(expired)} that had expired` : "";
    toast(`Imported ${counted(written, "entry")} into ${toLine(atob(store))}${leftOut}.`);
  }

  const body = [
    field(
      "File",
      file,
      "An export, in JSON Lines. All of it is checked before anything is written.",
    ),
    field("Into the store", name, "It is defined if it is absent."),
    field("If the store has another policy", onConflict),
    h("div.notice", "Each entry replaces the entry of its key, even a newer one. Other keys stay."),
  ];
  return ask({ title: "Import a store", body, confirm: "Import", submit });
}

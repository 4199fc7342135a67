// A value that is one text: whole and editable or, if it is long, a part at a time.

import { toArray, toLine } from "../lib/bytes.js";
import { h } from "../lib/dom.js";
import { count, size } from "../lib/format.js";
import { Clipped, VALUE_BYTES, run } from "../lib/server.js";
import { expand } from "../lib/templates.js";
import { download } from "../stores/transfer.js";
import { bytesView } from "../ui/bytes-view.js";
import { button, empty, inline, saveAs } from "../ui/parts.js";
import { change, lookAt } from "./change.js";
import { pager } from "../ui/pager.js";

const PART_BYTES = 64 * 1024;

export async function documentView(declared, subject, actions) {
  const { key, entry, memory } = subject;
  if (entry.bytes > VALUE_BYTES) return declared.part ? partsView(declared, subject) : tooLarge();

  async function read(signal) {
    const seen = await lookAt({ ...subject, signal }, expand(declared.read, { key }));
    return { seen, value: seen.replies[0] };
  }

  async function edit() {
    const { seen, value } = await read();
    if (value instanceof Clipped) throw new Error("The value has grown too large to edit here.");
    await change(subject, {
      title: ["Edit ", inline(key)],
      template: declared.write,
      initial: { value },
      seen,
      readAgain: read,
    });
    await subject.reload();
  }

  const { seen, value } = await read(subject.signal);
  if (value instanceof Clipped) return tooLarge();
  memory.shown = seen;
  const save = button("Download", () => saveAs(new Blob([toArray(value)]), toLine(key)));
  return bytesView(value, {
    tools: [
      actions,
      save,
      declared.write && button("Edit", edit, { kind: "primary", shortcut: "e" }),
    ],
  });
}

/** For a type that declares no view. */
export async function dumpView({ store, key, entry, signal }) {
  const dump = entry.bytes > VALUE_BYTES ? null : await run(["DUMP", key], { store, signal });
  if (typeof dump !== "string") return tooLarge();
  return bytesView(dump, { tools: h("span.faint", "As DUMP gives it") });
}

function tooLarge() {
  return empty(
    "This value is too large to show",
    `The console shows up to ${size(VALUE_BYTES)} of this type. Read a part of it on the command line.`,
  );
}

async function partsView(declared, { store, key, entry, signal }) {
  const content = h("div");
  const parts = Math.ceil(entry.bytes / PART_BYTES);
  const steps = pager({
    unit: "part",
    onStep: (step) => show(at + step),
    onJump: (number) => show(Math.min(number, parts) - 1),
  });
  const save =
    entry.type === "string" &&
    button("Download", () => download("string", { store, key }, toLine(key)));
  let at;

  async function show(wanted) {
    const start = wanted * PART_BYTES;
    const bytes = await run(
      expand(declared.part, { key, start, stop: start + PART_BYTES - 1 })[0],
      { store, signal },
    );
    at = wanted;
    content.replaceChildren(
      bytesView(bytes, {
        offset: start,
        tools: [h("span.faint", `Over ${size(VALUE_BYTES)}, so read-only here`), save],
      }),
    );
    steps.show(
      `Part ${count(at + 1)} of ${count(parts)}, from byte ${count(start)}`,
      at > 0,
      at + 1 < parts,
    );
  }

  await show(0);
  return h("div.stack", steps.element, content);
}

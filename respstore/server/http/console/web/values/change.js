// The form behind every edit. It asks for the names in a template, and runs that only if the value
// is still what the user was shown.

import { h } from "../lib/dom.js";
import { label } from "../lib/format.js";
import { look, run } from "../lib/server.js";
import { expand, namesIn } from "../lib/templates.js";
import { bytesField, wordsField } from "../ui/bytes-field.js";
import { ask } from "../ui/dialog.js";
import { button, inline, toast } from "../ui/parts.js";

/** As `look`, and it also holds the key to its type, so an edit never brings a deleted key back. */
export async function lookAt({ store, key, entry, signal }, reads) {
  const seen = await look(store, key, [["TYPE", key], ...reads], signal);
  const [type, ...replies] = seen.replies;
  if (type !== entry.type) throw new Error("The key was deleted or replaced meanwhile.");
  return { ...seen, replies };
}

/** A field for each name of the template that is not `known`. Those in `order` come first. */
export function templateFields(template, known, initial = {}, order = []) {
  const asked = namesIn(template).filter(
    (name) => name !== "key" && name !== "unique" && !(name in known),
  );
  const names = new Set([...order.filter((name) => asked.includes(name)), ...asked]);
  const fieldFor = (name) =>
    name.endsWith("...")
      ? wordsField(label(name))
      : bytesField(label(name), String(initial[name] ?? ""), name === "value");
  const fields = [...names].map((name) => [name, fieldFor(name)]);
  return {
    elements: fields.map(([, field]) => field.element),
    read: () => ({
      ...known,
      ...Object.fromEntries(fields.map(([name, field]) => [name, field.read()])),
    }),
  };
}

/** Asks for the names in a template that only reads, and then shows its reply. */
export async function query({ store, key }, title, template) {
  const fields = templateFields(template, {});
  let reply;
  async function submit() {
    const [command] = expand(template, { ...fields.read(), key });
    reply = await run(command, { store });
  }
  if (await ask({ title, body: fields.elements, confirm: "Run", submit }))
    await ask({ title, body: h("p", "The answer is ", inline(reply)) });
}

/**
 * Resolves to whether the change was made.
 *
 * seen       From `lookAt`: what must not have changed.
 * guard      In place of that, for a guard that depends on what is typed: (values) => seen.
 * readAgain  For a conflict: gives the new `seen`, and as `value` what the user must be shown.
 */
export function change(
  subject,
  {
    title,
    template,
    known = {},
    initial,
    order,
    intro,
    confirm = "Save",
    isDangerous,
    seen,
    guard,
    readAgain,
  },
) {
  const fields = templateFields(template, known, initial, order);

  async function submit() {
    const values = { ...fields.read(), key: subject.key };
    // The form outlives the view that opened it if the value is read again meanwhile.
    const basis =
      seen ?? (await (guard?.(values) ?? lookAt({ ...subject, signal: undefined }, [])));
    try {
      await basis.change(expand(template, values));
    } catch (error) {
      throw error.code === "OS:CONFLICT" ? await conflict() : error;
    }
    toast(isDangerous ? "Removed." : "Saved.");
  }

  async function conflict() {
    const error = new Error("It was changed meanwhile, so nothing was written.");
    const newer = await readAgain?.().catch(() => null);
    if (newer) {
      const overwrite = button(
        "Save mine over this",
        () => {
          seen = newer.seen;
          overwrite.form.requestSubmit();
        },
        { kind: "danger" },
      );
      error.detail = h("div.newer", h("div", "It is now: ", inline(newer.value)), overwrite);
    }
    return error;
  }

  return ask({ title, body: [intro, fields.elements], confirm, isDangerous, submit });
}

// The form that creates a key of any type that says how.

import { h } from "../lib/dom.js";
import { look } from "../lib/server.js";
import { expand } from "../lib/templates.js";
import { bytesField } from "../ui/bytes-field.js";
import { ask, field } from "../ui/dialog.js";
import { select, typeTitle } from "../ui/parts.js";
import { templateFields } from "./change.js";
import { ttlField } from "./ttl.js";

/** Resolves to the new key, or to null. */
export async function newKey(store, views) {
  const templateOf = (view) => view.create || view.document?.write || view.table?.add;
  const types = Object.keys(views).filter((type) => templateOf(views[type]));
  const name = bytesField("Key");
  const ttl = ttlField();
  const content = h("div.stack");
  let template, fields;

  function choose(type) {
    template = templateOf(views[type]);
    fields = templateFields(template, {}, {}, views[type].table?.columns);
    content.replaceChildren(...fields.elements);
  }

  async function submit() {
    const key = name.read();
    if (!key) throw new Error("The key needs a name.");
    const commands = expand(template, { ...fields.read(), key });
    const seen = await look(store, key, [["EXISTS", key]]);
    if (seen.replies[0]) throw new Error("A key with that name exists.");
    await seen.change(ttl.read() === null ? commands : [...commands, ["PEXPIRE", key, ttl.read()]]);
  }

  const titled = types.map((type) => [type, typeTitle(type, views)]);
  choose(types[0]);
  const body = [
    name.element,
    field("Type", select("Type", titled, types[0], choose)),
    content,
    ttl.element,
  ];
  return (await ask({ title: "New key", body, confirm: "Create", submit })) ? name.read() : null;
}

// One key: its type, size and TTL, and its value as its type's view declares it.

import { go } from "../lib/address.js";
import { fill, h } from "../lib/dom.js";
import { counted, moment, size } from "../lib/format.js";
import { pulse } from "../lib/pulse.js";
import { Scope } from "../lib/scope.js";
import { checked, inGroups, pipeline, run } from "../lib/server.js";
import { describeKey } from "../lib/stores.js";
import { expand } from "../lib/templates.js";
import { confirmLoss } from "../stores/losses.js";
import { bytesField } from "../ui/bytes-field.js";
import { ask } from "../ui/dialog.js";
import { badge, button, empty, errorBox, facts, inline, toast, typeBadge } from "../ui/parts.js";
import { change, lookAt, query } from "./change.js";
import { chartView } from "./chart.js";
import { documentView, dumpView } from "./document.js";
import { tableView } from "./table.js";
import { setTtl, timeLeft } from "./ttl.js";

export function keyPane({ scope, store, key, views, onSeen }) {
  const [summary, tools, content] = [h("div.summary"), h("div.tools"), h("div.value")];
  const problem = errorBox();
  const stale = h(
    "div.notice",
    { hidden: true },
    "The value has changed since it was read. ",
    button("Read it again", reload, { kind: "quiet" }),
  );
  // What OS.BROWSE said last, and what it said when the value was read.
  let entry, entryWhenRead, valueScope;
  // The views keep their place here when the value is read again, and a document what it showed.
  const memory = {};

  const poll = scope.poll(
    1000,
    async () => {
      entry = await describeKey(store, key, scope.signal);
      onSeen(key, entry);
      drawSummary();
      const differs = (name) => entry?.[name] !== entryWhenRead?.[name];
      if (entryWhenRead === undefined || differs("type") || (memory.wasRefused && !entry.isLocked))
        showValue();
      else if (["bytes", "length", "preview"].some(differs)) stale.hidden = false;
    },
    problem.show,
  );

  function reload() {
    entryWhenRead = undefined;
    return poll();
  }

  function drawSummary() {
    const rowName = views[entry?.type]?.table?.row_name;
    fill(
      summary,
      entry && [
        typeBadge(entry.type, views),
        rowName && h("span", counted(entry.length, rowName)),
        h("span", { title: counted(entry.bytes, "byte") }, size(entry.bytes)),
        entry.deadlineMs
          ? h("span.ttl", { title: moment(entry.deadlineMs) }, `TTL ${timeLeft(entry)}`)
          : h("span", "No expiry"),
        entry.isWatermark > 0 && badge("watermark"),
        entry.isLocked > 0 && h("a", { href: "#locks" }, badge("locked", "warning")),
      ],
    );
  }

  async function showValue() {
    valueScope?.end();
    const { signal } = (valueScope = new Scope(scope));
    if (entryWhenRead && entry?.type !== entryWhenRead.type) memory.places = undefined;
    entryWhenRead = entry;
    stale.hidden = true;
    tools.hidden = !entry;
    memory.wasRefused = memory.shown = undefined;
    if (!entry)
      return content.replaceChildren(
        empty("This key does not exist", "It may have expired, or been deleted."),
      );
    if (entry.isLocked)
      content.replaceChildren(
        empty("This key is locked", "Its value will be shown when the lock ends."),
      );
    const subject = { store, key, entry, memory, signal, reload };
    try {
      content.replaceChildren(...(await partsOf(views[entry.type] ?? {}, subject)));
    } catch (error) {
      memory.wasRefused = error.code === "OS:LOCKED";
      if (!signal.aborted && !memory.wasRefused)
        content.replaceChildren(h("div.notice.bad", error.message));
    }
  }

  async function rename() {
    const name = bytesField("New name", key);
    async function submit() {
      if (name.read() === key) return;
      if (!(await run(["RENAMENX", key, name.read()], { store })))
        throw new Error("A key with that name exists.");
      onSeen(key, null);
    }
    const labelNote = h("small", "Any type and metadata that the REST API gave it are not kept.");
    const warning =
      entry.isWatermark > 0 &&
      h(
        "div.notice",
        "Under another name it may be an ordinary entry, and its job will not find it.",
      );
    if (
      await ask({
        title: ["Rename ", inline(key)],
        body: [name.element, warning, entry.type === "string" && labelNote],
        confirm: "Rename",
        submit,
      })
    )
      go("keys", { store, key: name.read() });
  }

  async function remove() {
    const rowName = views[entry.type]?.table?.row_name;
    const loss = `This ${entry.isWatermark ? "watermark" : entry.type}${rowName ? ` and its ${counted(entry.length, rowName)}` : ""} (${size(entry.bytes)}) will be deleted.`;
    const seen = memory.shown ?? (await lookAt({ store, key, entry }, []));
    if (
      await confirmLoss(["Delete ", inline(key), "?"], [loss], "Delete", () =>
        seen.change([["UNLINK", key]]),
      )
    ) {
      onSeen(key, null);
      toast("Deleted.");
      go("keys", { store });
    } else await reload();
  }

  tools.hidden = true;
  tools.append(
    button("Read the value again", reload, { symbol: "refresh", onlySymbol: true, shortcut: "r" }),
    button("TTL", () => setTtl(store, key).then(poll), { shortcut: "t" }),
    button("Rename", rename),
    button("Delete", remove, { kind: "danger", shortcut: "Delete" }),
  );
  pulse.addEventListener("beat", drawSummary, { signal: scope.signal });
  const back = button("Back to the keys", () => go("keys", { store }), {
    kind: "quiet.back",
    symbol: "back",
    onlySymbol: true,
  });
  return h(
    "div",
    h("header", h("div", h("div.title", back, h("h1", inline(key))), summary), tools),
    problem.element,
    stale,
    content,
  );
}

async function partsOf(view, subject) {
  const actions = (view.actions ?? []).map(([label, template]) =>
    button(label, async () => {
      await change(subject, { title: label, template, confirm: "Run" });
      await subject.reload();
    }),
  );
  for (const [label, template] of view.queries ?? [])
    actions.push(button(label, () => query(subject, label, template)));
  const parts = [];
  if (view.chart) parts.push(await chartView(view.chart, subject));
  if (view.document) parts.push(await documentView(view.document, subject, actions.splice(0)));
  if (view.table) parts.push(await tableView(view.table, subject, actions.splice(0)));
  if (actions.length) parts.push(h("div.tools", actions));
  if (view.facts) parts.push(await factsView(view.facts, subject));
  if (!view.document && !view.table && !view.facts) parts.push(await dumpView(subject));
  return parts;
}

async function factsView(template, { store, key, signal }) {
  const replies = checked(
    await pipeline(expand(template, { key }), { store, signal, stringBytes: 256 }),
  );
  const pairs = inGroups(replies.flat(), 2);
  return h("div.card.panel", facts(pairs.map((pair) => pair.map(inline))));
}

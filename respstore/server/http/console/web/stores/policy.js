// A store's policy: in a few words, and as the form that defines or alters it.

import { fromText, toLine } from "../lib/bytes.js";
import { h } from "../lib/dom.js";
import { count, size } from "../lib/format.js";
import { run, toObject } from "../lib/server.js";
import { bytesField } from "../ui/bytes-field.js";
import { ask, field } from "../ui/dialog.js";
import { badge, inline, select, toast } from "../ui/parts.js";
import { confirmLoss } from "./losses.js";

const UNITS = [
  "nanoseconds",
  "microseconds",
  "milliseconds",
  "seconds",
  "minutes",
  "hours",
  "days",
];
const CHOICES = {
  persistent: ["yes", "no"],
  mode: ["classic", "v2"],
  "entry-ttl-unit": UNITS,
  "expiration-interval-unit": UNITS,
};
const DEFAULTS = {
  persistent: "yes",
  mode: "classic",
  "entry-ttl-unit": "seconds",
  "expiration-interval-unit": "minutes",
};
const FIELDS = [
  ["persistent", "Whether entries survive a restart."],
  ["max-entries", "The oldest write goes first."],
  ["entry-ttl", "The lifetime from the last write."],
  ["rolling-window", "A read this near the end renews the TTL."],
  ["expiration-interval", "Apply max-entries only this often."],
  ["max-value-size", "In bytes, or as 512kb."],
  ["rate-limit", "Operations a second."],
  ["db", "Also reach it by this database number."],
  ["mode", "v2 follows Mule's Object Store v2."],
  ["alias", "A display name."],
];

export function policyBadges(info) {
  const time = (amount, unit) => `${count(amount)} ${amount === 1 ? unit.slice(0, -1) : unit}`;
  const ttlUnit = info["entry-ttl-unit"];
  return [
    info.durable
      ? badge("on disk", "good")
      : info.persistent === "yes"
        ? badge("persistent, no disk")
        : badge("in memory"),
    info.mode === "v2" && badge("v2"),
    info["entry-ttl"] > 0 && badge(`TTL ${time(info["entry-ttl"], ttlUnit)}`),
    info["rolling-window"] > 0 && badge(`rolling ${time(info["rolling-window"], ttlUnit)}`),
    info["max-entries"] > 0 && badge(`at most ${count(info["max-entries"])}`),
    info["expiration-interval"] !== null &&
      badge(
        info["expiration-interval"] > 0
          ? `swept every ${time(info["expiration-interval"], info["expiration-interval-unit"])}`
          : "expiry off",
      ),
    info["max-value-size"] > 0 && badge(`values to ${size(Number(info["max-value-size"]))}`),
    info["rate-limit"] > 0 && badge(`${count(info["rate-limit"])} a second`),
  ];
}

export async function defineStore() {
  const name = bytesField("Name");
  const form = policyForm(DEFAULTS);
  const submit = async () =>
    toast(`Defined ${toLine(await run(["OS.DEFINE", name.read(), ...form.changes().flat()]))}.`);
  await ask({
    title: "Define a store",
    body: [name.element, form.element],
    confirm: "Define",
    submit,
  });
}

export async function alterStore(store) {
  const read = async () => toObject(await run(["OS.INFO", store.name]));
  const before = await read();
  const form = policyForm(before);

  // Only the fields that the user changed are sent, so another's change to the rest is kept.
  async function submit() {
    const changes = form.changes();
    const now = await read();
    const [moved] = changes.find(([name]) => now[name] !== before[name]) ?? [];
    if (moved)
      throw new Error(
        `${moved} was changed meanwhile, so nothing was written. Open this form again.`,
      );
    const losses = lossesOf(Object.fromEntries(changes), now);
    const alter = () => run(["OS.ALTER", store.name, ...changes.flat()]);
    if (losses.length) {
      if (!(await confirmLoss(["Alter ", inline(store.shown), "?"], losses, "Alter", alter)))
        throw new Error("Nothing was changed.");
    } else if (changes.length) await alter();
  }

  if (
    await ask({
      title: ["Alter ", inline(store.shown)],
      body: form.element,
      confirm: "Save",
      submit,
    })
  )
    toast("Saved.");
}

function lossesOf(changes, info) {
  const bound = Number(
    changes["max-entries"] ?? ("expiration-interval" in changes && info["max-entries"]),
  );
  const retimes = ["entry-ttl", "entry-ttl-unit", "mode"].some(
    (name) => name in changes && changes[name] !== "none",
  );
  return [
    bound > 0 &&
      info.entries > bound &&
      `Up to ${count(info.entries - bound)} of its ${count(info.entries)} entries will be evicted, oldest first.`,
    changes.persistent === "no" &&
      info.entries > 0 &&
      `Its entries, now ${count(info.entries)}, will be lost at the next restart.`,
    retimes &&
      info.entries > 0 &&
      "Each entry will expire by the new TTL, counted from its next write.",
  ].filter(Boolean);
}

function policyForm(policy) {
  const controls = new Map();
  const control = (name) => {
    const value = toLine(String(policy[name] ?? ""));
    const element = CHOICES[name]
      ? select(name, CHOICES[name], value)
      : h("input", { value, placeholder: "none", "aria-label": name });
    controls.set(name, [element, value]);
    return element;
  };
  const withUnit = (name) =>
    CHOICES[`${name}-unit`]
      ? h("span.joined", control(name), control(`${name}-unit`))
      : control(name);
  return {
    element: h(
      "div.columns",
      FIELDS.map(([name, hint]) => field(name, withUnit(name), hint)),
    ),
    changes() {
      const changed = [...controls].filter(([, [element, first]]) => element.value !== first);
      return changed.map(([name, [element]]) => [name, fromText(element.value.trim()) || "none"]);
    },
  };
}

// The locks and fills that are held, with a way to break one whose holder has hung.

import { go, link } from "../lib/address.js";
import { fill, h } from "../lib/dom.js";
import { count, counted, duration } from "../lib/format.js";
import { run, toObject } from "../lib/server.js";
import { nameOf } from "../lib/stores.js";
import { confirmLoss } from "../stores/losses.js";
import { badge, empty, errorBox, heading, inline, toast } from "../ui/parts.js";
import { liveTable } from "../ui/table.js";

const MOST_LOCKS = 100;

export function locksPage({ scope }) {
  const table = liveTable({
    idOf: (lock) => JSON.stringify([lock.store, lock.key, lock.kind]),
    columns: [
      {
        name: "Kind",
        cell: (lock) =>
          badge(
            lock.kind === "fill" ? "fill" : `${lock.kind} lock`,
            lock.kind === "fill" ? "plain" : "warning",
          ),
      },
      { name: "Store", kind: "name", cell: (lock) => inline(lock.store) },
      { name: "Key", kind: "clip", cell: keyCell },
      { name: "Holder", cell: holder },
      { name: "Age", kind: "number", cell: (lock) => duration(lock["age-ms"]) },
      { name: "Lease left", kind: "number", cell: (lock) => duration(lock["lease-ms"]) },
      {
        name: "Waiters",
        kind: "number",
        cell: (lock) => (lock.waiters ? badge(count(lock.waiters), "warning") : "0"),
      },
    ],
    actions: [{ label: "Break", kind: "danger", run: (lock) => breakLock(lock).then(refresh) }],
    whenEmpty: empty(
      "Nothing is locked",
      "Locks from OS.LOCK, and fills from a miss of OS.CACHEGET, are listed here while they are held.",
    ),
  });
  const problem = errorBox();
  const rest = h("p.faint");
  const refresh = scope.poll(
    1000,
    async () => {
      const locks = await listLocks([], scope.signal);
      table.show(locks);
      fill(rest, locks.length === MOST_LOCKS && `These are the oldest ${MOST_LOCKS}.`);
    },
    problem.show,
  );
  const about = "Oldest first. A fill is one caller's turn to compute a cached answer.";
  return {
    element: h("div.page", heading("Locks and fills", about), problem.element, table.element, rest),
  };
}

async function listLocks(store, signal) {
  return (await run(["OS.LOCKS", ...store, "COUNT", MOST_LOCKS], { signal })).map(toObject);
}

function keyCell({ store, key }) {
  if (key === null) return h("span.faint", "every key");
  if (typeof key !== "string") return inline(key);
  // A private store is listed by its alias, which commands do not take.
  async function onclick(event) {
    event.preventDefault();
    go("keys", { store: await nameOf(store).catch(() => store), key });
  }
  return h("a", { href: link("keys", { store, key }), onclick }, inline(key));
}

function holder(lock) {
  const details = [`id ${lock["client-id"]}`, lock["client-addr"], lock.bound > 0 && "bound"]
    .filter(Boolean)
    .join(" · ");
  return [
    inline(lock["client-name"] ?? lock.user),
    h("div.faint", lock["client-name"] && [inline(lock.user), " · "], details),
  ];
}

async function breakLock(lock) {
  const store = await nameOf(lock.store);
  const losses = [
    [
      "Its holder, ",
      inline(lock["client-name"] ?? lock.user),
      ` (id ${lock["client-id"]}), will get OS:LOCK_LOST when it next uses its token, with its work perhaps half done.`,
    ],
    lock.waiters > 0 && `The first of ${counted(lock.waiters, "waiter")} will be served.`,
  ].filter(Boolean);

  async function submit() {
    // The lock may have passed to a healthy holder while the question was open.
    const isSame = (now) =>
      ["key", "kind", "client-id", "token"].every((name) => now[name] === lock[name]) &&
      now["age-ms"] >= lock["age-ms"];
    if (!(await listLocks([store])).some(isSame))
      throw new Error("This lock has ended meanwhile, so nothing was broken.");
    await run(["OS.BREAK", store, lock.key ?? "*"]);
    toast("Broken.");
  }
  const title = [
    `Break the ${lock.kind === "fill" ? "fill" : "lock"} on `,
    inline(lock.key ?? lock.store),
    "?",
  ];
  await confirmLoss(title, losses, "Break", submit);
}

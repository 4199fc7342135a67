// Puts the recipe of docs/other-languages.md, which the test has saved here, on one connection.
const assert = require("node:assert/strict");
const { once } = require("node:events");
const { setTimeout: sleep } = require("node:timers/promises");
const Redis = require("ioredis");
const { createClient } = require("redis");
const { ObjectStore } = require(`${process.cwd()}/object-store.js`);

const url = process.env.REDIS_URL;
const other = new Redis(url);
const many = (count, call) => Array.from({ length: count }, call);
const unexpected = () => assert.fail("it should not have run");

async function until(condition) {
  while (!(await condition())) await sleep(5);
}

async function waitsHoldUpNoRenewal(store, counts) {
  const lock = await other.call("OS.LOCK", store.name, "taken");
  const [, fill] = await other.call("OS.CACHEGET", store.name, "slow");
  const waits = [
    ...many(5, () => store.withLock("taken", () => "mine")),
    ...many(5, () => store.cached("slow", unexpected)),
  ];
  await store.withLock("held", async (held) => {
    // The fourth renewal comes after the end of the first lease.
    const renewals = counts["OS.EXTEND"] ?? 0;
    await until(() => counts["OS.EXTEND"] >= renewals + 4);
    await held.set("still held");
  }, { leaseMs: 3000 });
  assert.match(await other.info("clients"), /blocked_clients:0/);
  await assert.rejects(store.withLock("taken", unexpected, { waitMs: 0 }), /OS:LOCKED/);
  assert.equal(await store.cached("slow", () => "uncached", { waitMs: 0 }), "uncached");
  await other.call("OS.UNLOCK", lock);
  await other.call("OS.CACHEPUT", store.name, "slow", fill, '"theirs"');
  assert.deepEqual(await Promise.all(waits), [...many(5, () => "mine"), ...many(5, () => "theirs")]);
}

async function locksExclude(store) {
  const add = async (held) => held.set((await held.get()) + 1);
  await Promise.all(many(40, () => store.withLock("count", add)));
  await assert.rejects(store.withLock("count", () => Promise.reject(Error("mine"))), /mine/);
  assert.equal(await store.withLock("count", (held) => held.get(), { waitMs: 0 }), 40);
}

async function aLostLockWritesNothing(store) {
  const work = async (held) => {
    await other.call("OS.BREAK", store.name, "lost");
    if (!held.signal.aborted) await once(held.signal, "abort");
    await assert.rejects(held.set(1), /OS:LOCK_LOST/);
  };
  await assert.rejects(store.withLock("lost", work, { leaseMs: 300 }), /^\w*Error: OS:LOCK_LOST/);
  assert.ok(!(await other.call("OS.CONTAINS", store.name, "lost")));
}

async function oneCallerComputes(store) {
  let runs = 0;
  const compute = () => sleep(20, { run: ++runs });
  const answers = await Promise.all(many(100, () => store.cached("a", compute, { ttlMs: 900_000 })));
  assert.deepEqual(answers, many(100, () => ({ run: 1 })));
  assert.ok((await other.call("OS.TTL", store.name, "a")) > 0);

  assert.equal(await store.cached("b", () => store.invalidate("b").then(() => "old")), "old");
  assert.equal(await store.cached("b", () => "new"), "new");
}

async function aFailingUpstreamFormsNoQueue(store) {
  let running = 0;
  let mostAtOnce = 0;
  const fail = async () => {
    mostAtOnce = Math.max(mostAtOnce, ++running);
    await sleep(250);
    running--;
    throw Error("upstream");
  };
  await Promise.all(many(30, () => assert.rejects(store.cached("down", fail), /upstream/)));
  assert.ok(mostAtOnce > 1);
}

async function check(name, send) {
  const counts = {};
  const counted = (words) => {
    counts[words[0]] = (counts[words[0]] ?? 0) + 1;
    return send(words);
  };
  await send(["OS.DEFINE", name]);
  const store = new ObjectStore(counted, name);
  await waitsHoldUpNoRenewal(store, counts);
  await locksExclude(store);
  await aLostLockWritesNothing(store);
  await oneCallerComputes(store);
  await aFailingUpstreamFormsNoQueue(store);
}

async function main() {
  const ioredis = new Redis(url);
  const clients = await Promise.all([2, 3].map((RESP) => createClient({ url, RESP }).connect()));
  await Promise.all([
    check("ioredis", (words) => ioredis.call(...words)),
    ...clients.map((client, n) => check(`node-redis-${n}`, (words) => client.sendCommand(words))),
  ]);
  // The test has cached this answer from Python.
  const products = new ObjectStore((words) => ioredis.call(...words), "Product_Cache");
  assert.deepEqual(await products.cached("product:p2", unexpected), { id: "p2", name: "Red kettle" });
  await Promise.all([ioredis.quit(), other.quit(), ...clients.map((client) => client.close())]);
  console.log("done");
}

main();

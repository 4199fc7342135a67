// As cluster_load.py, for Node's clients. BullMQ counts by running a job on each of several queues.
const readline = require("node:readline");
const { setTimeout: sleep } = require("node:timers/promises");

const kind = process.argv[2];
const url = new URL(process.env.REDIS_URL);
const seeds = [{ host: url.hostname, port: Number(url.port) }];
const keys = Array.from({ length: kind === "bullmq" ? 4 : 12 }, (_, at) => `${kind}:${at}`);
const troubles = new Set();
const note = (error) => troubles.add(String(error));

function ioredis() {
  const { Cluster } = require("ioredis");
  return new Cluster(seeds, { slotsRefreshTimeout: 30000 }).on("error", note);
}

const clients = {
  async ioredis() {
    const client = ioredis();
    return (key) => client.incr(key);
  },
  async "node-redis"() {
    const client = require("redis").createCluster({ rootNodes: [{ url: url.href }] });
    await client.on("error", note).connect();
    return (key) => client.incr(key);
  },
  async bullmq() {
    const { Queue, Worker } = require("bullmq");
    const connection = ioredis();
    const steps = new Map();
    for (const key of keys) {
      const options = { connection, prefix: `{${key}}` };
      const queue = new Queue("jobs", options).on("error", note);
      let awaited = 0;
      let done = () => {};
      // A job that was given up on may still be run, and must not count then.
      const run = async (job) => (job.data === awaited ? connection.incr(key) : null);
      const worker = new Worker("jobs", run, options).on("error", note);
      worker.on("completed", (job, count) => job.data === awaited && done(count));
      steps.set(key, async () => {
        const completion = new Promise((resolve) => (done = resolve));
        await queue.add("count", ++awaited, { removeOnComplete: true });
        const count = await Promise.race([completion, sleep(20000, null)]);
        if (count === null) throw new Error(`a job of ${key} was not completed`);
        return count;
      });
    }
    return (key) => steps.get(key)();
  },
};

async function main() {
  const increment = await clients[kind]();
  const rounds = new Map(keys.map((key) => [key, 0]));
  keys.forEach(async (key) => {
    for (let last = 0; ; await sleep(50)) {
      try {
        const value = await increment(key);
        if (value !== last + 1) note(`${key} went from ${last} to ${value}`);
        last = value;
        rounds.set(key, rounds.get(key) + 1);
      } catch (error) {
        note(error);
      }
    }
  });
  for await (const _ of readline.createInterface(process.stdin)) {
    const before = new Map(rounds);
    while (keys.some((key) => rounds.get(key) < before.get(key) + 2)) await sleep(50);
    console.log(JSON.stringify([...troubles]));
    troubles.clear();
  }
  process.exit();
}

main();

// Adds jobs to a BullMQ queue while a worker completes them. Prints the seconds that it took.
const { Queue, Worker } = require("bullmq");

const [port, count] = process.argv.slice(2).map(Number);
const options = { connection: { host: "127.0.0.1", port } };
const AT_ONCE = 20;

async function main() {
  const queue = new Queue("mail", options);
  const handle = async (job) => ({ sent: job.data.number });
  const worker = new Worker("mail", handle, { ...options, concurrency: AT_ONCE });
  await Promise.all([queue.waitUntilReady(), worker.waitUntilReady()]);

  let added = 0;
  let completed = 0;
  const finished = new Promise((resolve, reject) => {
    worker.on("completed", () => ++completed === count && resolve());
    worker.on("failed", (_, error) => reject(error));
    worker.on("error", reject);
  });
  const produce = async () => {
    while (added < count) {
      const data = { to: `user${added}@example.com`, number: added++ };
      await queue.add("welcome", data, { attempts: 3, removeOnComplete: 1000 });
    }
  };
  const started = performance.now();
  await Promise.all([finished, ...Array.from({ length: AT_ONCE }, produce)]);
  console.log((performance.now() - started) / 1000);
  await Promise.all([worker.close(), queue.close()]);
}

main();

// A key's TTL: counting it down, and setting it.

import { duration } from "../lib/format.js";
import { pulse } from "../lib/pulse.js";
import { run } from "../lib/server.js";
import { ask, durationField } from "../ui/dialog.js";
import { inline } from "../ui/parts.js";

export function timeLeft({ deadlineMs }) {
  return deadlineMs < pulse.nowMs ? "expired" : duration(Math.max(deadlineMs - pulse.nowMs, 1000));
}

export function ttlField() {
  return durationField("Expire after", {
    hint: "Leave it empty for the store's TTL or, if the store has none, for no expiry.",
  });
}

export function setTtl(store, key) {
  const ttl = ttlField();
  async function submit() {
    if (ttl.read() === null) await run(["PERSIST", key], { store });
    else if (!(await run(["PEXPIRE", key, ttl.read()], { store })))
      throw new Error("The key is gone.");
  }
  return ask({ title: ["TTL of ", inline(key)], body: ttl.element, confirm: "Save", submit });
}

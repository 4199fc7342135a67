// Asks the server for its time and its figures each second, whichever page is open, so that the
// charts have a past and TTLs count down by the server's clock, even if a test has frozen or moved it.

import { ServerError, ownCommands, pipeline } from "./server.js";

export const SAMPLES_KEPT = 120;
// It names no sections, because as Redis 6.2 the server takes only one.
const INFO = ["INFO"];

/** Fires "beat". `info` is null, and `refusal` says why, for a user who may not send INFO. */
export const pulse = Object.assign(new EventTarget(), {
  nowMs: Date.now(),
  info: null,
  refusal: null,
  samples: [],
});

export function startPulse(scope, showError) {
  let commands = [["TIME"], INFO];
  let previous = null;
  return scope.poll(
    1000,
    async () => {
      const own = ownCommands;
      const replies = await pipeline(commands, { signal: scope.signal });
      const time = replies.find(Array.isArray);
      const text = replies.find((reply) => typeof reply === "string");
      if (commands.includes(INFO)) pulse.refusal = text ? null : replies.at(-1);
      commands = commands.filter(
        (_, at) => !(replies[at] instanceof ServerError && replies[at].code === "NOPERM"),
      );
      pulse.nowMs = time ? time[0] * 1000 + Math.floor(time[1] / 1000) : Date.now();
      pulse.info = text ? parseInfo(text) : null;
      if (pulse.info) {
        const reading = { info: pulse.info, own, seconds: performance.now() / 1000 };
        pulse.samples = [...pulse.samples, sampleOf(reading, previous)].slice(-SAMPLES_KEPT);
        previous = reading;
      }
      pulse.dispatchEvent(new Event("beat"));
    },
    showError,
  );
}

export function parseInfo(text) {
  return Object.fromEntries(
    [...text.matchAll(/^([^#:\r\n]+):(.*)/gm)].map((match) => match.slice(1)),
  );
}

/** Fields as "a=1,b=2", or with another separator. */
export function parseFields(text, separator = ",") {
  return Object.fromEntries(
    text.split(separator).map((field) => field.match(/^([^=]*)=?(.*)$/s).slice(1)),
  );
}

function sampleOf({ info, own, seconds }, previous) {
  const growth = (name) => (previous ? Math.max(info[name] - previous.info[name], 0) : 0);
  const lookups = growth("keyspace_hits") + growth("keyspace_misses");
  const requests =
    previous && Math.max(growth("total_commands_processed") - (own - previous.own), 0);
  return {
    requests: previous ? requests / (seconds - previous.seconds) : +info.instantaneous_ops_per_sec,
    hitRate: lookups ? growth("keyspace_hits") / lookups : null,
    memory: +info.used_memory,
    clients: +info.connected_clients,
    disk: +(info.aof_current_size ?? 0),
    unsaved: +info.rdb_changes_since_last_save,
  };
}

// Finding stores and their keys.

import { toLiteralPattern } from "./bytes.js";
import { parseInfo } from "./pulse.js";
import { More, ServerError, browsePage, checked, pipeline, run, toObject } from "./server.js";

const STORES_PER_REQUEST = 50;

/** Named stores, then the numbered databases that hold keys. `name` is what commands take. */
export async function listStores({ pattern = "*", most = 500, signal } = {}) {
  const [pairs] = checked(
    await pipeline([["OS.LIST", "MATCH", pattern, "COUNT", most, "WITHNAMES"]], { signal }),
  );
  const stores = pairs.map(([shown, name]) => ({
    shown,
    name,
    isPrivate: name.startsWith("private-"),
  }));
  return { stores, databases: await listDatabases(signal), isWhole: stores.length < most };
}

let mayListDatabases = true;

async function listDatabases(signal) {
  if (!mayListDatabases) return [];
  const [text] = await pipeline([["INFO", "keyspace"]], { signal });
  mayListDatabases = text.code !== "NOPERM";
  if (text instanceof ServerError) return [];
  const names = Object.keys(parseInfo(text))
    .filter((field) => field !== "db0")
    .map((field) => `db:${field.slice(2)}`);
  // A database that is bound to a store is listed under that store's name.
  const described = await describeStores(
    names.map((name) => ({ shown: name, name, isDatabase: true })),
    signal,
  );
  return described.filter((each) => each.info.db === null);
}

/** The same stores with their OS.INFO as `info`, less those that have gone. */
export async function describeStores(stores, signal) {
  const described = [];
  for (let start = 0; start < stores.length; start += STORES_PER_REQUEST) {
    const some = stores.slice(start, start + STORES_PER_REQUEST);
    const replies = await pipeline(
      some.map(({ name }) => ["OS.INFO", name]),
      { signal },
    );
    checked(replies.filter((reply) => reply.code !== "OS:STORE_NOT_AVAILABLE"));
    replies.forEach(
      (reply, at) => Array.isArray(reply) && described.push({ ...some[at], info: toObject(reply) }),
    );
  }
  return described;
}

/** The name that commands take for a store that a listing shows, which may be by its alias. */
export async function nameOf(shown) {
  const pairs = await run(["OS.LIST", "MATCH", toLiteralPattern(shown), "WITHNAMES"]);
  if (pairs.length > 1)
    throw new Error("Several stores are shown by this name. Use the command line.");
  return pairs[0]?.[1] ?? shown;
}

/** One page of keys. The cursor that comes back is null at the end. */
export async function browse(store, cursor, options, signal) {
  const [next, rows] = await browsePage(store, cursor, ["COUNT", 1000, ...options], signal);
  const entries = rows
    .filter((row) => !(row instanceof More))
    .map((row) => {
      const [key, type, length, bytes, deadlineMs, isWatermark, isLocked, preview] = row;
      return {
        key,
        type,
        length,
        bytes,
        deadlineMs: deadlineMs && Number(deadlineMs),
        isWatermark,
        isLocked,
        preview,
      };
    });
  return { cursor: next === "0" ? null : next, entries };
}

export async function describeKey(store, key, signal) {
  return (await browse(store, 0, ["KEY", key], signal)).entries[0] ?? null;
}

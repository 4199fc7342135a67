// Talks to the routes in ../../*.py. wire.py describes how replies are spelled.

import { query } from "./address.js";

// The longest value that is shown whole and edited. wire.py has it too.
export const VALUE_BYTES = 512 * 1024;
const TOKEN = "respstore-token";

/** Fires "login-needed". */
export const events = new EventTarget();
/** How many commands this page has had run, so that the chart of requests can leave them out. */
export let ownCommands = 0;

export class ServerError extends Error {
  constructor(code, message) {
    super(code === "ERR" || !/^[A-Z:]+$/.test(code) ? message : `${code} ${message}`);
    this.code = code;
    this.text = `${code} ${message}`.trim();
  }
}

/** A string that the server cut short. */
export class Clipped {
  constructor(start, size) {
    Object.assign(this, { start, size });
  }
}

/** Stands for the items that the server left off the end of a list. */
export class More {
  constructor(count) {
    this.count = count;
  }
}

export async function request(path, options = {}) {
  const token = sessionStorage.getItem(TOKEN);
  let response;
  try {
    response = await fetch(path, {
      ...options,
      headers: token ? { Authorization: `Bearer ${token}` } : {},
    });
  } catch (error) {
    throw error.name === "AbortError"
      ? error
      : new ServerError("offline", "The server does not answer.");
  }
  if (response.ok) return response;
  const failure = await response
    .json()
    .catch(() => ({ code: "", message: `HTTP status ${response.status}` }));
  if (response.status === 401) {
    if (sessionStorage.getItem(TOKEN) === token) sessionStorage.removeItem(TOKEN);
    // Nothing was run, and the server may have no password any more.
    if (token) return request(path, options);
    events.dispatchEvent(new Event("login-needed"));
  }
  throw new ServerError(failure.code, failure.message);
}

export async function get(route, values = {}, signal) {
  return (await request(`console/api/${route}${query(values)}`, { signal })).json();
}

export async function post(route, body, values = {}, signal) {
  return (
    await request(`console/api/${route}${query(values)}`, { method: "POST", body, signal })
  ).json();
}

export async function logIn(username, password) {
  const body = JSON.stringify({ username, password });
  const grant = await (await request("accounts/login", { method: "POST", body })).json();
  sessionStorage.setItem(TOKEN, grant.access_token);
}

export async function logOut() {
  await request("accounts/api/logout", { method: "POST" }).catch(() => {});
  sessionStorage.removeItem(TOKEN);
}

export const isLoggedIn = () => sessionStorage.getItem(TOKEN) !== null;

/** The replies to several commands. An error is among them as a ServerError. */
export async function pipeline(commands, options) {
  return (await exchange(commands, options)).map(readReply);
}

/** One command's reply. An error is thrown. */
export async function run(command, options) {
  return checked(await pipeline([command], options))[0];
}

export function checked(replies) {
  const error = replies.find((reply) => reply instanceof ServerError);
  if (error) throw error;
  return replies;
}

/** Read parts of a key. The result's `change` then runs commands only if those parts are the same. */
export async function look(store, key, reads, signal) {
  const seen = await exchange(reads, { store, signal });
  return {
    replies: checked(seen.map(readReply)),
    async change(commands) {
      const fields = {
        store: btoa(store),
        key: btoa(key),
        reads: spell(reads),
        commands: spell(commands),
        seen,
      };
      const { replies } = await post("change", JSON.stringify(fields));
      ownCommands += reads.length + commands.length + 3;
      return checked(replies.map(readReply));
    },
  };
}

/** The reply of OS.BROWSE, past any pages that have no match. */
export async function browsePage(store, cursor, options, signal) {
  const fields = { store: btoa(store), cursor: btoa(cursor), options: spell([options])[0] };
  const { reply, steps } = await post("browse", JSON.stringify(fields), {}, signal);
  ownCommands += steps;
  return readReply(reply);
}

export function readReply(reply) {
  if (typeof reply === "string") return atob(reply);
  if (Array.isArray(reply)) return reply.map(readReply);
  if (reply === null || typeof reply === "number") return reply;
  if ("error" in reply) {
    // The errors of modules often begin with no code.
    const [, code = "", message] = reply.error.match(/^(?:([A-Z][A-Z:_]+)(?: |$))?(.*)$/s);
    return new ServerError(code, message);
  }
  if ("start" in reply) return new Clipped(atob(reply.start), reply.size);
  return "more" in reply ? new More(reply.more) : BigInt(reply.integer);
}

/** A map, which arrives as names and values in turn. */
export function toObject(flat) {
  return Object.fromEntries(inGroups(flat, 2));
}

export function inGroups(flat, size) {
  const length = Math.floor(flat.length / size);
  return Array.from({ length }, (_, at) => flat.slice(at * size, (at + 1) * size));
}

async function exchange(commands, { store = "default", stringBytes, signal } = {}) {
  const fields = { store: btoa(store), commands: spell(commands), string_bytes: stringBytes };
  const { replies } = await post("run", JSON.stringify(fields), {}, signal);
  ownCommands += commands.length + (store === "default" ? 0 : 1);
  return replies;
}

function spell(commands) {
  return commands.map((words) => words.map((word) => btoa(word)));
}

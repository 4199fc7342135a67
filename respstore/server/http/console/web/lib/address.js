// The place in the console is in the URL's fragment, as `#keys?store=Tokens&key=crm`, so that it can
// be bookmarked and is never sent to a server. The values are bytes.

import { fromText, hexOfByte } from "./bytes.js";

export function query(values) {
  const encode = (bytes) => String(bytes).replace(/[^\w.~:/-]/g, (byte) => `%${hexOfByte(byte)}`);
  const given = Object.entries(values).filter(([, value]) => value != null);
  return given.length
    ? "?" + given.map(([name, value]) => `${name}=${encode(value)}`).join("&")
    : "";
}

export function link(page, values = {}) {
  return `#${page}${query(values)}`;
}

export function go(page, values) {
  location.hash = link(page, values);
}

export function parse(hash) {
  const [, page, rest] = hash.match(/^#?([^?]*)\??(.*)$/s);
  const decode = (text) =>
    fromText(text).replace(/%([0-9a-f]{2})/gi, (_, pair) =>
      String.fromCharCode(parseInt(pair, 16)),
    );
  const pairs = [...rest.matchAll(/([^&=]+)=([^&]*)/g)];
  return {
    page,
    values: Object.fromEntries(pairs.map(([, name, value]) => [name, decode(value)])),
  };
}

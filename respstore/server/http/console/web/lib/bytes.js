// Keys and values are bytes. The console holds them as strings with one character for each byte,
// which compare with === and serve as keys of a Map. "Text" is an ordinary JavaScript string.

const DECODER = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });
// Characters that cannot be seen, that reorder their neighbours, or that a text box would change.
// Tab and line feed are left to the caller, and the joiners are part of ordinary writing.
const UNSEEN = /(?![\t\n\u200c\u200d])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;
const ONE_HIGH_CHARACTER =
  /[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3}|[\x80-\xff]/g;
const NAMED = { n: "\n", r: "\r", t: "\t", "\\": "\\", '"': '"' };

export function toArray(bytes) {
  const array = new Uint8Array(bytes.length);
  for (let at = 0; at < bytes.length; at++) array[at] = bytes.charCodeAt(at);
  return array;
}

export function fromText(text) {
  const array = new TextEncoder().encode(text);
  let bytes = "";
  for (let at = 0; at < array.length; at += 8192) {
    bytes += String.fromCharCode.apply(null, array.subarray(at, at + 8192));
  }
  return bytes;
}

/** Null if the bytes are not UTF-8. */
export function toText(bytes) {
  try {
    return DECODER.decode(toArray(bytes));
  } catch {
    return null;
  }
}

/** The text, but only if it can be shown and edited as it is. */
export function toPlainText(bytes) {
  const text = toText(bytes);
  return text !== null && text.search(UNSEEN) < 0 ? text : null;
}

/** Text for any bytes, which `fromEscaped` reads back. Lines and tabs are kept. */
export function toEscaped(bytes) {
  const doubled = bytes.replaceAll("\\", "\\\\");
  const decodeOne = (one) => (one.length > 1 && toText(one)) || escapeAll(one);
  const text = toText(doubled) ?? doubled.replace(ONE_HIGH_CHARACTER, decodeOne);
  return text.replace(UNSEEN, (character) => {
    if (character === "\r") return "\\r";
    return escapeAll(character < "\x80" ? character : fromText(character));
  });
}

export function fromEscaped(text) {
  return fromText(text).replace(/\\(x[0-9a-fA-F]{2}|[^]?)/g, (_, code) => {
    if (code.length === 3) return String.fromCharCode(parseInt(code.slice(1), 16));
    if (Object.hasOwn(NAMED, code)) return NAMED[code];
    throw new Error("A backslash must begin \\xNN, \\n, \\r, \\t or \\\\.");
  });
}

/** Any bytes as one line of text. */
export function toLine(bytes) {
  const plain = toPlainText(bytes);
  if (plain !== null && !/[\t\n]/.test(plain)) return plain;
  return toEscaped(bytes).replaceAll("\n", "\\n").replaceAll("\t", "\\t");
}

export function toHex(bytes) {
  return Array.from(bytes, hexOfByte).join(" ");
}

export function fromHex(text) {
  const digits = text.replace(/\s/g, "");
  if (digits.length % 2 || /[^0-9a-f]/i.test(digits))
    throw new Error("Hex needs pairs of 0-9 and a-f.");
  return digits.replace(/../g, (pair) => String.fromCharCode(parseInt(pair, 16)));
}

/** A slice of a longer value, less any character that was cut in two at either end. */
export function wholeCharacters(bytes) {
  const cut =
    /^[\x80-\xbf]{1,3}|(?:[\xc2-\xf4]|[\xe0-\xf4][\x80-\xbf]|[\xf0-\xf4][\x80-\xbf]{2})$/g;
  return bytes.replace(cut, "");
}

/** As a word of a command: in quotes unless it needs none. */
export function toWord(bytes) {
  if (/^[!#-&(-[\]-~]+$/.test(bytes)) return bytes;
  return `"${toEscaped(bytes).replace(/["\n\t]/g, (each) => JSON.stringify(each).slice(1, -1))}"`;
}

/** The pattern for what was typed in a search box. Without * or ?, it finds keys that contain it. */
export function toPattern(text) {
  if (!text) return "*";
  const unescaped = fromText(text).replace(/\\x([0-9a-f]{2})/gi, (_, pair) => fromHex(pair));
  return /[*?]/.test(text) ? unescaped : `*${toLiteralPattern(unescaped)}*`;
}

export function toLiteralPattern(bytes) {
  return bytes.replace(/[*?[\]\\]/g, "\\$&");
}

export function hexOfByte(byte) {
  return byte.charCodeAt(0).toString(16).padStart(2, "0");
}

function escapeAll(bytes) {
  return bytes.replace(/[^]/g, (byte) => `\\x${hexOfByte(byte)}`);
}

// A form's field for any bytes. It opens in a notation that gives the very same bytes back.

import {
  fromEscaped,
  fromHex,
  fromText,
  toEscaped,
  toHex,
  toPlainText,
  toText,
} from "../lib/bytes.js";
import { fill, h } from "../lib/dom.js";
import { size } from "../lib/format.js";
import { compact, indented, isJson } from "../lib/json.js";
import { VALUE_BYTES } from "../lib/server.js";
import { select } from "./parts.js";

// A text box with tens of thousands of lines takes seconds to lay out.
const INDENTED_BYTES = 64 * 1024;

// `write` gives null for bytes that the notation cannot spell.
const NOTATIONS = {
  Text: { write: toPlainText, read: fromText, hint: "" },
  JSON: {
    write: writeJson,
    read: readJson,
    hint: "It is checked, and saved without the spaces between its tokens.",
  },
  Escaped: {
    write: toEscaped,
    read: fromEscaped,
    hint: "\\xNN is a byte, \\r a carriage return, and \\\\ a backslash.",
  },
  Hex: { write: toHex, read: fromHex, hint: "Two digits for each byte." },
};

/** In a roomy field Enter begins a new line. In any other it submits the form. */
export function bytesField(name, initial = "", isRoomy = false) {
  let notation = firstNotation(initial);
  const box = h("textarea", {
    "aria-label": name,
    spellcheck: "false",
    autocapitalize: "off",
    rows: 1,
    onkeydown,
  });
  const hint = h("small", NOTATIONS[notation].hint);
  const choice = select(
    `Notation of ${name.toLowerCase()}`,
    Object.keys(NOTATIONS),
    notation,
    convert,
  );
  box.value = NOTATIONS[notation].write(initial);
  isRoomy ||= box.value.length > 80 || box.value.includes("\n");
  box.classList.toggle("roomy", isRoomy);
  if (isRoomy) box.setSelectionRange(0, 0);

  function onkeydown(event) {
    if (event.key === "Enter" && !isRoomy && !event.shiftKey && !event.isComposing) {
      event.preventDefault();
      box.form.requestSubmit();
    }
  }

  function read() {
    const bytes = NOTATIONS[notation].read(box.value);
    if (bytes.length > VALUE_BYTES)
      throw new Error(`The console writes values of up to ${size(VALUE_BYTES)}.`);
    return bytes;
  }

  function convert(wanted) {
    try {
      const text = box.value && NOTATIONS[wanted].write(read());
      if (text === null)
        throw new Error(`These bytes are not ${wanted === "Text" ? "plain text" : wanted}.`);
      [box.value, notation] = [text, wanted];
      fill(hint, NOTATIONS[notation].hint);
    } catch (error) {
      choice.value = notation;
      fill(hint, h("span.bad", { role: "alert" }, error.message));
    }
  }

  return { element: h("div.field", h("div.caption", h("span", name), choice), box, hint), read };
}

/** A field for any number of words, with quotes round those that hold spaces. */
export function wordsField(name) {
  const box = h("textarea", { "aria-label": name, spellcheck: "false", required: true });
  const hint = h("small", 'Separate them with spaces, and put "quotes" round any that holds one.');
  const toWord = ([bare, quoted]) => (quoted === undefined ? fromText(bare) : fromEscaped(quoted));
  return {
    element: h("div.field", h("div.caption", h("span", name)), box, hint),
    read: () => [...box.value.matchAll(/"((?:[^"\\]|\\.)*)"|\S+/g)].map(toWord),
  };
}

function firstNotation(bytes) {
  const text = toPlainText(bytes);
  if (text === null) return toText(bytes) === null && bytes.length > 64 ? "Hex" : "Escaped";
  // JSON with spaces of its own is edited as text, so that they are kept.
  return text.length <= INDENTED_BYTES && isJson(text) && compact(text) === text ? "JSON" : "Text";
}

function writeJson(bytes) {
  const text = toPlainText(bytes);
  return isJson(text) ? indented(text) : null;
}

function readJson(text) {
  try {
    JSON.parse(text);
  } catch (error) {
    throw new Error(`This is not JSON: ${error.message}`);
  }
  return fromText(compact(text));
}

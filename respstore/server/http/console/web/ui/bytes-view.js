// Shows bytes as what they are: formatted JSON, text or hex. The user can choose another form.

import { toEscaped, toHex, toPlainText, toText, wholeCharacters } from "../lib/bytes.js";
import { fill, h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { indented, isJson, layOut } from "../lib/json.js";
import { button } from "./parts.js";

// Colours take an element for each token, and hex takes four characters for each byte.
const COLOURED_BYTES = 64 * 1024;
const HEX_STEP_BYTES = 16 * 1024;

/** `offset` is where the bytes lie in a longer value, and `tools` go beside the choice of form. */
export function bytesView(bytes, { offset, tools } = {}) {
  const whole = offset === undefined ? bytes : wholeCharacters(bytes);
  const text = toText(whole);
  const forms = {
    ...(offset === undefined && isJson(text) && { JSON: () => asJson(text) }),
    Text: () => inBlocks(toPlainText(whole) ?? toEscaped(bytes)),
    Hex: () => asHex(bytes, offset ?? 0),
  };
  const content = h("div.content", { tabindex: 0 });
  const tabs = Object.keys(forms).map((name) => button(name, () => choose(name)));

  function choose(name) {
    for (const tab of tabs) tab.ariaPressed = tab.textContent === name;
    content.replaceChildren(bytes ? forms[name]() : h("pre.faint", "(empty)"));
  }

  choose(text === null || /[\0-\x08\x0e-\x1a]/.test(text) ? "Hex" : Object.keys(forms)[0]);
  return h(
    "div.bytes",
    h(
      "div.bar",
      h("div.tabs", { role: "group", "aria-label": "Show as" }, tabs),
      h("div.tools", tools),
    ),
    content,
  );
}

function asJson(text) {
  if (text.length > COLOURED_BYTES) return inBlocks(indented(text));
  return h(
    "pre",
    layOut(text).map(([kind, piece]) => (kind ? h(`span.json-${kind}`, piece) : piece)),
  );
}

/** The browser lays out only the blocks that are in view. */
function inBlocks(text) {
  const [first, ...rest] = text.match(/(?=[^])(?:[^\n]*(?:\n|$)){1,500}/g) ?? [];
  return h(
    "div",
    h("pre", first),
    rest.map((block) => h("pre.later", block)),
  );
}

function asHex(bytes, offset) {
  const columns = [h("pre.faint"), h("pre"), h("pre.json-string")];
  const footer = h("div.more");
  const width = matchMedia("(max-width: 1100px)").matches ? 8 : 16;
  let shown = 0;

  function extend() {
    const lines = bytes
      .slice(shown, shown + HEX_STEP_BYTES)
      .match(new RegExp(`[^]{1,${width}}`, "g"));
    const digits = Math.max((offset + bytes.length).toString(16).length, 4);
    const place = (_, at) => (offset + shown + at * width).toString(16).padStart(digits, "0");
    const spellings = [place, toHex, (line) => line.replace(/[^ -~]/g, "·")];
    columns.forEach((column, at) => column.append(lines.map(spellings[at]).join("\n") + "\n"));
    shown += HEX_STEP_BYTES;
    footer.replaceChildren();
    if (shown < bytes.length)
      fill(footer, button(`Show more of ${count(bytes.length)} bytes`, extend));
  }

  extend();
  return h("div", h("div.hex", columns), footer);
}

// The small parts that every page is made of.

import { fromText, toLine, toWord, wholeCharacters } from "../lib/bytes.js";
import { fill, h } from "../lib/dom.js";
import { size } from "../lib/format.js";
import { Clipped, More } from "../lib/server.js";
import { icon } from "./icons.js";

const LINE_BYTES = 300;

/** `kind` is "primary", "danger" or "quiet". A failure of `action` is shown to the user. */
export function button(label, action, { kind, shortcut, symbol, onlySymbol } = {}) {
  const attributes = {
    type: "button",
    "aria-keyshortcuts": shortcut,
    "aria-label": onlySymbol && label,
    title: shortcut ? `${label} (${shortcut})` : onlySymbol && label,
    onclick: () => attempt(action),
  };
  return h(
    kind ? `button.${kind}` : "button",
    attributes,
    symbol && icon(symbol),
    !onlySymbol && label,
  );
}

export async function attempt(action) {
  try {
    await action();
  } catch (error) {
    if (error.name !== "AbortError") toast(error.message, "bad");
  }
}

/** `kind` is "good", "bad" or "busy". A busy one stays until the caller removes it. */
export function toast(message, kind = "good") {
  const note = h(`div.toast.${kind}`, { onclick: () => note.remove() }, message);
  document.querySelector(".toasts").replaceChildren(note);
  if (kind !== "busy") setTimeout(() => note.remove(), kind === "bad" ? 10_000 : 3000);
  return note;
}

/** A place for an error. `show(null)` hides it. */
export function errorBox() {
  const element = h("div.notice.bad", { role: "alert", hidden: true });
  const show = (error) => {
    element.hidden = !error;
    fill(element, error?.message);
  };
  return { element, show };
}

export function heading(title, about, ...tools) {
  return h(
    "header.heading",
    h("div", h("h1", title), about && h("p", about)),
    h("div.tools", tools),
  );
}

export function empty(title, ...advice) {
  return h("div.empty", h("strong", title), h("p", advice));
}

export function badge(text, kind = "plain") {
  return h(`span.badge.${kind}`, text);
}

export function typeTitle(type, views) {
  return views[type]?.title || type;
}

export function typeBadge(type, views) {
  return h("span.badge.type", { "data-type": type, title: type }, typeTitle(type, views));
}

export function select(name, choices, chosen, onchange) {
  const options = choices.map((choice) => {
    const [value, text] = Array.isArray(choice) ? choice : [choice, choice];
    return h("option", { value, selected: value === chosen }, text);
  });
  return h(
    "select",
    { "aria-label": name, onchange: (event) => onchange?.(event.target.value) },
    options,
  );
}

export function searchBox(name, onSearch, shortcut = "/") {
  let timer;
  const oninput = (event) => {
    clearTimeout(timer);
    timer = setTimeout(() => onSearch(event.target.value), 150);
  };
  return h("input", {
    type: "search",
    placeholder: name,
    "aria-label": name,
    "aria-keyshortcuts": shortcut,
    spellcheck: "false",
    oninput,
  });
}

export function facts(pairs) {
  return h(
    "dl.facts",
    pairs.filter(Boolean).map(([name, value]) => h("div", h("dt", name), h("dd", value))),
  );
}

/** Any reply on one line. Bytes that had to be escaped are coloured, to tell them from backslashes. */
export function inline(reply) {
  if (reply === null) return h("span.faint", "(nil)");
  if (reply === "") return h("span.faint", "(empty)");
  if (reply instanceof More) return h("span.faint", `… ${reply.count} more`);
  if (Array.isArray(reply))
    return h("span.items", reply.slice(0, 40).map(inline), reply.length > 40 && "…");
  if (reply instanceof Clipped)
    return h(
      "span",
      inline(wholeCharacters(reply.start.slice(0, LINE_BYTES))),
      h("span.faint", `… ${size(reply.size)}`),
    );
  if (typeof reply !== "string") return h("span.data", String(reply));
  if (reply.length > LINE_BYTES) return inline(new Clipped(reply, reply.length));
  const line = toLine(reply);
  return h(fromText(line) === reply ? "bdi.data" : "bdi.data.escaped", line);
}

export function saveAs(blob, fileName) {
  const href = URL.createObjectURL(blob);
  h("a", { href, download: fileName.slice(-100) }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export function commandLine([name, ...args]) {
  return h(
    "span.data",
    h("strong", toWord(name).toUpperCase()),
    " ",
    args.map((word) => toWord(word.start ?? word)).join(" "),
  );
}

/**
 * A box for a number above 0. The browser's own `type="number"` drops the letters and commas that
 * are typed into it, which would make "2h" two seconds and "1,5" fifteen.
 */
export function numberInput(attributes, { isWhole = true } = {}) {
  return h("input", {
    inputmode: isWhole ? "numeric" : "decimal",
    pattern: isWhole ? "0*[1-9][0-9]*" : "(?=.*[1-9])[0-9]*[.]?[0-9]+",
    title: isWhole ? "A whole number above 0" : "A number above 0, such as 90 or 1.5",
    ...attributes,
  });
}

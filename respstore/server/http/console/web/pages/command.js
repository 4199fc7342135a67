// A command line, as redis-cli has, with the usage of the command that is being typed.

import { fromText, toLine, toText } from "../lib/bytes.js";
import { fill, h } from "../lib/dom.js";
import { count, size } from "../lib/format.js";
import { isJson } from "../lib/json.js";
import { Clipped, More, ServerError, get, post, readReply } from "../lib/server.js";
import { bytesView } from "../ui/bytes-view.js";
import { button, empty, heading, inline } from "../ui/parts.js";
import { chosenStore, storePicker } from "../ui/store-picker.js";

const MOST_KEPT = 200;
// They last until the tab is reloaded and are stored nowhere, because a command may hold a password.
const history = [];
const transcript = h("div.transcript", { role: "log", tabindex: 0, "aria-label": "Replies" });

export function commandPage({ scope, values }) {
  const attributes = {
    "aria-label": "Command",
    "aria-keyshortcuts": "/",
    placeholder: "Type a command",
    spellcheck: "false",
    autocapitalize: "off",
  };
  const box = h("textarea", {
    ...attributes,
    rows: 1,
    autofocus: true,
    onkeydown,
    oninput: showUsage,
  });
  const picker = h("div");
  const usage = h("div.usage");
  const stop = button("Stop", () => running.abort(), { kind: "danger" });
  const go = button("Run", send, { kind: "primary" });
  let store, running;
  let recalled = history.length;
  let suggestions = [];

  function use(name) {
    store = chosenStore({ store: name });
    picker.replaceChildren(
      storePicker(scope, store, (chosen) => (store = chosenStore({ store: chosen }))),
    );
  }

  function onkeydown(event) {
    const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    const linesBeyond =
      step < 0 ? box.value.slice(0, box.selectionStart) : box.value.slice(box.selectionEnd);
    if (event.key === "Enter" && !event.shiftKey && !event.isComposing) send();
    else if (step && !linesBeyond.includes("\n")) {
      recalled = Math.min(Math.max(recalled + step, 0), history.length);
      box.value = history[recalled] ?? "";
    } else if (
      event.key === "Tab" &&
      !event.shiftKey &&
      suggestions[0]?.name.length >= currentLine().length
    ) {
      box.value = box.value.replace(/.*$/, `${suggestions[0].name} `);
    } else return;
    event.preventDefault();
    showUsage();
  }

  const currentLine = () => box.value.match(/.*$/)[0].trimStart();

  async function showUsage() {
    const line = currentLine();
    const words = line.match(/^\S+( +\S*)?/)?.[0].slice(0, 100);
    const found = words
      ? await get("usage", { typed: fromText(words) }, scope.signal).catch(() => [])
      : [];
    if (line !== currentLine()) return;
    suggestions = found;
    const [best, ...others] = found;
    fill(
      usage,
      best
        ? [
            h("code", best.usage),
            h("span", best.summary),
            others.length > 0 && h("span.others", others.map(({ name }) => name).join("   ")),
          ]
        : h(
            "span",
            "Enter runs it. Shift+Enter adds a line, as for MULTI … EXEC. Tab completes a name.",
          ),
    );
  }

  async function send() {
    const typed = box.value;
    if (running || !typed.trim()) return;
    if (history.at(-1) !== typed) history.push(typed);
    recalled = history.length;
    box.value = "";
    const outcome = h("div", h("span.faint", "Waiting…"));
    transcript.querySelector(".empty")?.remove();
    transcript.append(
      h("article", h("div.typed", h("span.faint", `${toLine(store)}> `), typed), outcome),
    );
    if (transcript.children.length > MOST_KEPT) transcript.firstChild.remove();
    setRunning(new AbortController());
    try {
      const answer = await post(
        "typed",
        typed,
        { store },
        AbortSignal.any([running.signal, scope.signal]),
      );
      outcome.replaceChildren(
        ...answer.replies.map((reply) => h("div", replyView(readReply(reply), true))),
      );
      if (atob(answer.store) !== store) use(atob(answer.store));
    } catch (error) {
      outcome.replaceChildren(
        h(
          "span.bad",
          error.name === "AbortError"
            ? "Stopped waiting. The command may have run."
            : error.message,
        ),
      );
    }
    setRunning(null);
    box.focus();
  }

  function setRunning(controller) {
    running = controller;
    [stop.hidden, go.hidden] = [!running, Boolean(running)];
    transcript.scrollTop = transcript.scrollHeight;
  }

  if (!transcript.children.length)
    transcript.append(
      empty("Any command works here", "Try INFO stores, OS.LIST, or SET greeting hello."),
    );
  use(chosenStore(values));
  setRunning(null);
  showUsage();
  requestAnimationFrame(() => (transcript.scrollTop = transcript.scrollHeight));
  const terminal = h("div.card.terminal", transcript, h("div.prompt", box, go, stop), usage);
  return { element: h("div.page.full", heading("Command line", null, picker), terminal) };
}

function replyView(reply, isWhole = false) {
  if (reply instanceof ServerError) return h("span.bad", `(error) ${reply.text}`);
  if (typeof reply === "number" || typeof reply === "bigint")
    return [h("span.faint", "(integer) "), h("span.json-literal", String(reply))];
  if (reply instanceof More) return h("span.faint", `… and ${count(reply.count)} more`);
  if (Array.isArray(reply))
    return reply.length
      ? h(
          "ol",
          reply.map((item) => h("li", replyView(item))),
        )
      : h("span.faint", "(empty list)");
  if (reply instanceof Clipped)
    return bytesView(reply.start, {
      offset: 0,
      tools: h("span.faint", `The start of ${size(reply.size)}`),
    });
  if (reply === null || reply === "") return inline(reply);
  if (isWhole && isJson(toText(reply))) return bytesView(reply);
  // INFO and its like are lines of text.
  return h("span.text", isWhole ? reply.split(/\r?\n/).map(toLine).join("\n") : toLine(reply));
}

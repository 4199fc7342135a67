// The commands that a test server has received, newest first.

import { toLine } from "../lib/bytes.js";
import { fill, h } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { run } from "../lib/server.js";
import { commandLine, empty, errorBox, searchBox } from "../ui/parts.js";
import { virtualList } from "../ui/virtual-list.js";

// As TEST.COMMANDS gives them.
const COMMANDS_PER_PAGE = 100;

export function receivedPanel(scope) {
  const list = virtualList({
    rowHeight: 28,
    attributes: { role: "list", "aria-label": "Commands received" },
    render: ({ number, client, words }) =>
      h(
        "div.received",
        { role: "listitem", "data-index": number },
        h("span.faint", number),
        h("span.name", commandLine(words)),
        h("span.faint", `client ${client}`),
      ),
  });
  const nothing = h("div");
  const amount = h("span.faint");
  const problem = errorBox();
  let commands = [];
  let wanted = "";

  function draw(all) {
    const found = all.filter(({ line }) => line.includes(wanted));
    fill(
      nothing,
      !found.length && empty(wanted ? "No command matches" : "No commands have been received"),
    );
    fill(amount, counted(found.length, "command"));
    list.element.hidden = !found.length;
    list.show(found);
  }

  async function pageAfter(number) {
    const [oldest, newest, page] = await run(["TEST.COMMANDS", number], { signal: scope.signal });
    const found = page.map(([number, client, words]) => {
      return { number, client, words, line: words.map(toLine).join(" ").toLowerCase() };
    });
    return { oldest, newest, found };
  }

  // It reads back from the newest to those that it has, so the top of the list is shown at once.
  async function catchUp() {
    const { oldest, newest } = await pageAfter(Number.MAX_SAFE_INTEGER);
    // A server that has been replaced numbers its commands from 1 again.
    const known =
      commands[0]?.number > newest ? [] : commands.filter(({ number }) => number >= oldest);
    const lowest = known[0]?.number ?? oldest - 1;
    const fresh = [];
    for (let end = newest; end > lowest; end -= COMMANDS_PER_PAGE) {
      const { found } = await pageAfter(Math.max(end - COMMANDS_PER_PAGE, lowest));
      fresh.push(...found.filter(({ number }) => number <= end).reverse());
      if (!commands.length && end === newest) draw(fresh);
    }
    commands = [...fresh, ...known];
    draw(commands);
  }

  scope.poll(1000, catchUp, problem.show);

  const search = searchBox("Search commands", (text) => {
    wanted = text.toLowerCase();
    draw(commands);
  });
  const bar = h("div.bar", h("h2", "Commands received"), h("div.tools", amount, search));
  return h(
    "section.stack",
    { "aria-label": "Commands received" },
    bar,
    problem.element,
    h("div.card", nothing, list.element),
  );
}

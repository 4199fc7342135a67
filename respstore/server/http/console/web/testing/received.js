// The commands that a test server has received, newest first.

import { toLine } from "../lib/bytes.js";
import { fill, h } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { run } from "../lib/server.js";
import { commandLine, empty, errorBox, searchBox } from "../ui/parts.js";
import { virtualList } from "../ui/virtual-list.js";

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
  let after = 0;
  let wanted = "";

  function draw() {
    const found = commands.filter(({ line }) => line.includes(wanted)).reverse();
    fill(
      nothing,
      !found.length && empty(wanted ? "No command matches" : "No commands have been received"),
    );
    fill(amount, counted(found.length, "command"));
    list.element.hidden = !found.length;
    list.show(found);
  }

  scope.poll(
    1000,
    async () => {
      for (let goal = Infinity; after < goal;) {
        const [oldest, newest, page] = await run(["TEST.COMMANDS", after], {
          signal: scope.signal,
        });
        // A server that has been replaced numbers its commands from 1 again.
        if (newest < after) [commands, after] = [[], 0];
        else after = page.at(-1)?.[0] ?? newest;
        goal = Math.min(goal, newest);
        commands = commands.filter(({ number }) => number >= oldest);
        for (const [number, client, words] of page)
          commands.push({ number, client, words, line: words.map(toLine).join(" ").toLowerCase() });
      }
      draw();
    },
    problem.show,
  );

  const search = searchBox("Search commands", (text) => {
    wanted = text.toLowerCase();
    draw();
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

// The commands that took longest to run.

import { fill, h } from "../lib/dom.js";
import { counted, duration, moment } from "../lib/format.js";
import { checked, pipeline, run } from "../lib/server.js";
import { confirmLoss } from "../stores/losses.js";
import { button, commandLine, empty, errorBox, heading, inline } from "../ui/parts.js";
import { liveTable } from "../ui/table.js";

const MOST_ENTRIES = 100;

export function slowLogPage({ scope }) {
  const table = liveTable({
    idOf: ([id]) => id,
    columns: [
      {
        name: "Took",
        kind: "number",
        cell: ([, , microseconds]) => h("strong", duration(microseconds / 1000)),
      },
      { name: "Command", kind: "clip wide", cell: ([, , , words]) => commandLine(words) },
      { name: "Client", cell: ([, , , , address, name]) => inline(name || address) },
      { name: "When", kind: "number", cell: ([, seconds]) => moment(seconds * 1000) },
    ],
    whenEmpty: empty(
      "No slow commands",
      "A command that runs for longer than slowlog-log-slower-than is listed here.",
    ),
  });
  const problem = errorBox();
  const about = h("span", "Newest first.");
  const rest = h("p.faint");
  let total = 0;
  const refresh = scope.poll(
    2000,
    async () => {
      const [entries, length] = checked(
        await pipeline(
          [
            ["SLOWLOG", "GET", MOST_ENTRIES],
            ["SLOWLOG", "LEN"],
          ],
          { signal: scope.signal },
        ),
      );
      total = length;
      table.show(entries);
      fill(rest, total > entries.length && `These are the newest ${entries.length} of ${total}.`);
    },
    problem.show,
  );
  // A user who may not read the configuration goes without the threshold.
  run(["CONFIG", "GET", "slowlog-log-slower-than"], { signal: scope.signal }).then(
    ([, microseconds]) => {
      fill(
        about,
        microseconds < 0
          ? "The slow log is turned off."
          : `Commands that ran for ${duration(microseconds / 1000)} or more, newest first.`,
      );
    },
    () => {},
  );

  async function clear() {
    await confirmLoss(
      "Clear the slow log?",
      [`${counted(total, "entry")} will be deleted.`],
      "Clear",
      () => run(["SLOWLOG", "RESET"]),
    );
    await refresh();
  }
  return {
    element: h(
      "div.page",
      heading("Slow log", about, button("Clear", clear, { kind: "danger" })),
      problem.element,
      table.element,
      rest,
    ),
  };
}

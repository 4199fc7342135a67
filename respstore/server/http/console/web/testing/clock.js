// Shows and moves a test server's clock.

import { fill, h } from "../lib/dom.js";
import { moment } from "../lib/format.js";
import { run, toObject } from "../lib/server.js";
import { ask, durationField, field } from "../ui/dialog.js";
import { badge, button, errorBox } from "../ui/parts.js";

const STEPS = [
  ["+1 s", 1000],
  ["+1 min", 60_000],
  ["+1 hour", 3_600_000],
  ["+1 day", 86_400_000],
];

export function clockPanel(scope) {
  const time = h("div.time");
  const problem = errorBox();
  const tell = (...words) => run(["TEST.CLOCK", ...words]).then(refresh);
  const toggle = button("Freeze", () => tell(clock.frozen ? "RESUME" : "FREEZE"));
  let clock = {};
  const refresh = scope.poll(
    500,
    async () => {
      clock = toObject(await run(["TEST.CLOCK", "GET"], { signal: scope.signal }));
      fill(
        time,
        h("strong", moment(clock["unix-time-ms"])),
        clock.frozen ? badge("frozen", "warning") : badge("running", "good"),
      );
      fill(toggle, clock.frozen ? "Resume" : "Freeze");
    },
    problem.show,
  );

  function advance() {
    const amount = durationField("By", {
      required: true,
      hint: "Keys expire and leases end on the way.",
    });
    return ask({
      title: "Advance the clock",
      body: amount.element,
      confirm: "Advance",
      submit: () => tell("ADVANCE", amount.read()),
    });
  }

  function set() {
    const value = new Date(clock["unix-time-ms"]).toISOString().slice(0, 19);
    const when = h("input", { type: "datetime-local", step: 1, required: true, value });
    return ask({
      title: "Set the clock",
      body: field("Time in UTC", when),
      confirm: "Set",
      submit: () => tell("SET", when.valueAsNumber),
    });
  }

  const steps = STEPS.map(([label, ms]) => button(label, () => tell("ADVANCE", ms)));
  const tools = h("div.tools", toggle, steps, button("Advance…", advance), button("Set…", set));
  return h(
    "section.stack",
    { "aria-label": "Clock" },
    h("h2", "Clock"),
    problem.element,
    h("div.card.panel.bar", time, tools),
  );
}

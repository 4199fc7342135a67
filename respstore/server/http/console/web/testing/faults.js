// Lists, adds and removes a test server's faults.

import { fromText } from "../lib/bytes.js";
import { h } from "../lib/dom.js";
import { count, duration } from "../lib/format.js";
import { run, toObject } from "../lib/server.js";
import { ask, field } from "../ui/dialog.js";
import { badge, button, empty, errorBox, inline, numberInput, select } from "../ui/parts.js";
import { liveTable } from "../ui/table.js";

const EFFECTS = [
  ["FAIL", "Fail with an error"],
  ["DELAY", "Answer late"],
  ["DISCONNECT BEFORE", "Disconnect before it runs"],
  ["DISCONNECT AFTER", "Disconnect after it has run"],
];

export function faultsPanel(scope) {
  const tell = (...words) => run(["TEST.FAULT", ...words]).then(refresh);
  const orAny = (name) => (name === null ? h("span.faint", "any") : inline(name));
  const table = liveTable({
    idOf: (fault) => fault.id,
    columns: [
      { name: "Effect", kind: "clip", cell: effect },
      {
        name: "Command",
        cell: (fault) => orAny(fault.command?.toUpperCase().replace("|", " ") ?? null),
      },
      { name: "Key", cell: (fault) => orAny(fault.key) },
      {
        name: "Struck",
        kind: "number",
        cell: ({ hits, times }) => count(hits) + (times ? ` of ${count(times)}` : ""),
      },
    ],
    actions: [{ label: "Remove", kind: "danger", run: (fault) => tell("REMOVE", fault.id) }],
    whenEmpty: empty("No faults are in force"),
  });
  const problem = errorBox();
  const refresh = scope.poll(
    1000,
    async () => {
      table.show(
        (await run(["TEST.FAULT", "LIST"], { signal: scope.signal }))
          .filter(Array.isArray)
          .map(toObject),
      );
    },
    problem.show,
  );
  const tools = h(
    "div.tools",
    button("Remove all", () => tell("CLEAR")),
    button("Add a fault", () => addFault(tell), { kind: "primary", symbol: "add", shortcut: "n" }),
  );
  return h(
    "section.stack",
    { "aria-label": "Faults" },
    h("div.bar", h("h2", "Faults"), tools),
    problem.element,
    table.element,
  );
}

function effect(fault) {
  if (fault.effect === "fail") return [badge("fail", "bad"), " ", inline(fault.error)];
  if (fault.effect === "delay")
    return [badge("delay", "warning"), " ", duration(fault["delay-ms"])];
  return [
    badge("disconnect", "bad"),
    fault.effect === "drop-before" ? " before it runs" : " after it has run",
  ];
}

function addFault(tell) {
  const error = h("input", { value: "ERR injected fault" });
  const delay = numberInput({ value: 1000 });
  const details = {
    FAIL: [error, field("Error", error, "Its first word is its code.")],
    DELAY: [delay, field("Milliseconds", delay)],
  };
  const filters = {
    COMMAND: h("input", { placeholder: "any" }),
    KEY: h("input", { placeholder: "any" }),
    TIMES: numberInput({ placeholder: "no end" }),
  };
  const detail = h("div", details.FAIL[1]);
  const kind = select("Effect", EFFECTS, "FAIL", (chosen) =>
    detail.replaceChildren(details[chosen]?.[1] ?? ""),
  );

  function submit() {
    const argument = details[kind.value] ? [fromText(details[kind.value][0].value)] : [];
    const given = Object.entries(filters).filter(([, input]) => input.value);
    return tell(
      ...kind.value.split(" "),
      ...argument,
      ...given.flatMap(([name, input]) => [name, fromText(input.value)]),
    );
  }
  const scopeOfFault = h(
    "div.columns",
    field("Command", filters.COMMAND),
    field("Key pattern", filters.KEY),
    field("Times", filters.TIMES),
  );
  return ask({
    title: "Add a fault",
    body: [field("Effect", kind), detail, scopeOfFault],
    confirm: "Add",
    submit,
  });
}

// The connected clients.

import { h } from "../lib/dom.js";
import { count, duration, size } from "../lib/format.js";
import { parseFields } from "../lib/pulse.js";
import { get, run } from "../lib/server.js";
import { confirmLoss } from "../stores/losses.js";
import { badge, empty, errorBox, heading, inline } from "../ui/parts.js";
import { liveTable } from "../ui/table.js";
import { pager } from "../ui/pager.js";

// As in listings.py.
const CLIENTS_PER_PAGE = 100;
const STATES = {
  b: "waiting",
  x: "in MULTI",
  P: "subscribed",
  S: "replica",
  M: "primary",
  O: "monitor",
  t: "tracking",
};

export function clientsPage({ scope }) {
  const seconds = (number) => (+number ? duration(number * 1000) : "0s");
  const table = liveTable({
    idOf: (client) => client.id,
    columns: [
      { name: "Id", kind: "index", cell: (client) => client.id },
      { name: "Client", cell: identity },
      { name: "User", cell: (client) => inline(client.user) },
      { name: "Db", kind: "number", cell: (client) => client.db },
      {
        name: "Last command",
        cell: (client) =>
          h(
            "span.badges",
            client.cmd !== "NULL" && inline(client.cmd.toUpperCase().replace("|", " ")),
            [...client.flags].map(
              (flag) => STATES[flag] && badge(STATES[flag], flag === "b" ? "warning" : "plain"),
            ),
          ),
      },
      { name: "Age", kind: "number", cell: (client) => seconds(client.age) },
      { name: "Idle", kind: "number", cell: (client) => seconds(client.idle) },
      { name: "Buffers", kind: "number", cell: (client) => size(+client["tot-mem"]) },
    ],
    actions: [
      {
        label: "Disconnect",
        kind: "danger",
        run: (client) => disconnect(client).then(refresh),
        offered: (client) => !isHttp(client),
      },
    ],
    whenEmpty: empty("No clients"),
  });
  const problem = errorBox();
  let start = 0;
  const steps = pager({
    onStep(step) {
      start = Math.max(start + step * CLIENTS_PER_PAGE, 0);
      return refresh();
    },
  });
  const refresh = scope.poll(
    2000,
    async () => {
      const { total, listing } = await get("clients", { start }, scope.signal);
      const clients = atob(listing)
        .split("\n")
        .filter(Boolean)
        .map((line) => parseFields(line, " "));
      table.show([...clients.filter((client) => !isHttp(client)), ...clients.filter(isHttp)]);
      steps.show(
        `${count(clients.length)} of ${count(total)}`,
        start > 0,
        start + CLIENTS_PER_PAGE < total,
      );
    },
    problem.show,
  );
  return {
    element: h(
      "div.page",
      heading("Clients", "Those marked HTTP are this console and users of the REST API."),
      problem.element,
      steps.element,
      table.element,
    ),
  };
}

function isHttp(client) {
  return client.addr.startsWith("http:");
}

function identity(client) {
  const address = client.addr.replace(/^http:/, "") || "in process";
  const details = [
    client.name && address,
    client["lib-name"] && `${client["lib-name"]} ${client["lib-ver"]}`,
  ].filter(Boolean);
  return [
    inline(client.name || address),
    isHttp(client) && badge("HTTP"),
    h("div.faint", details.join(" · ")),
  ];
}

function disconnect(client) {
  const losses = [
    "Its open transaction, subscriptions and bound locks will end. It may connect again.",
  ];
  return confirmLoss(
    ["Disconnect ", inline(client.name || client.addr), "?"],
    losses,
    "Disconnect",
    () => run(["CLIENT", "KILL", "ID", client.id]),
  );
}

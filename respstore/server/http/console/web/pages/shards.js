// The shards of the cluster, as this node knows them.

import { fill, h } from "../lib/dom.js";
import { count, counted, percent } from "../lib/format.js";
import { get } from "../lib/server.js";
import { badge, empty, errorBox, heading, inline } from "../ui/parts.js";
import { liveTable } from "../ui/table.js";

const SLOTS = 16384;
const RANGES_SHOWN = 4;
const TINTS = ["accent", "blue", "violet", "pink", "warning", "good"];

export function shardsPage({ scope, about }) {
  const table = liveTable({
    idOf: (shard) => shard.name,
    columns: [
      { name: "Shard", cell: (shard) => [tinted(h("span.swatch"), shard), inline(shard.name)] },
      { name: "Slots", cell: slots },
      { name: "Primary", cell: (shard) => servers(shard, true) },
      { name: "Replicas", cell: (shard) => servers(shard, false) },
      {
        name: "State",
        cell: (shard) => (shard.is_served ? badge("serving", "good") : badge("not serving", "bad")),
      },
    ],
    whenEmpty: empty("No shards"),
  });
  const bar = h("div.slot-bar", { role: "img", "aria-label": "The owner of each slot" });
  const moving = h("p.notice", { hidden: true });
  const problem = errorBox();
  scope.poll(
    1000,
    async () => {
      const { shards, move } = await get("shards", {}, scope.signal);
      shards.forEach((shard, at) => (shard.tint = TINTS[at % TINTS.length]));
      table.show(shards);
      bar.replaceChildren(...pieces(shards));
      moving.hidden = !move;
      fill(moving, move && `Moving ${counted(move.slots, "slot")} from ${move.from} to ${move.to}.`);
    },
    problem.show,
  );
  return {
    element: h(
      "div.page",
      heading("Shards", `This node is in ${about.shard}. The other pages show only its data.`),
      problem.element,
      moving,
      bar,
      table.element,
    ),
  };
}

function tinted(element, shard) {
  element.style.background = `var(--${shard.tint})`;
  return element;
}

function pieces(shards) {
  return shards
    .flatMap((shard) => shard.ranges.map(([first, last]) => ({ shard, first, last })))
    .sort((one, other) => one.first - other.first)
    .map(({ shard, first, last }) => {
      const piece = tinted(h("span", { title: `${first}–${last}: ${shard.name}` }), shard);
      piece.style.flexGrow = last + 1 - first;
      return piece;
    });
}

function slots({ ranges }) {
  const total = ranges.reduce((sum, [first, last]) => sum + last + 1 - first, 0);
  const shown = ranges
    .slice(0, RANGES_SHOWN)
    .map(([first, last]) => (first === last ? first : `${first}–${last}`));
  if (ranges.length > RANGES_SHOWN) shown.push(`${count(ranges.length - RANGES_SHOWN)} more`);
  return [`${count(total)} (${percent(total / SLOTS)})`, h("div.faint", shown.join(", "))];
}

function servers(shard, isPrimary) {
  const lines = shard.servers
    .filter((server) => server.is_primary === isPrimary)
    .map((server) =>
      h(
        "div",
        h(
          "span.badges",
          inline(server.address),
          server.is_this && badge("this node"),
          !server.is_up && badge("down", "bad"),
        ),
      ),
    );
  return lines.length ? lines : h("span.faint", isPrimary ? "unknown" : "none");
}

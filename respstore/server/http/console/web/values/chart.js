// A value that is numbers over time, as a line. A long one is drawn from averages, so that the
// reply stays small.

import { fill, h, svg } from "../lib/dom.js";
import { counted, moment } from "../lib/format.js";
import { checked, pipeline } from "../lib/server.js";
import { expand } from "../lib/templates.js";

const MOST_POINTS = 400;
// Averaging reads every sample, so a longer series is shown only by its newest ones.
const MOST_AVERAGED = 500_000;
const [WIDTH, HEIGHT] = [1000, 100];

export async function chartView(declared, subject) {
  const { pairs, caption } = await read(declared, subject);
  const points = pairs
    .map((pair) => pair.map(Number))
    .filter(([, number]) => Number.isFinite(number));
  return points.length ? draw(points, caption) : "";
}

async function read(declared, { store, key, entry, signal }) {
  const ask = async (template, values) =>
    checked(await pipeline(expand(template, { key, ...values }), { store, signal }));
  if (entry.length <= MOST_POINTS || entry.length > MOST_AVERAGED) {
    const [pairs] = await ask(declared.newest, { count: MOST_POINTS });
    const which = entry.length > MOST_POINTS ? "The newest " : "";
    return { pairs: pairs.reverse(), caption: which + counted(pairs.length, "sample") };
  }
  const [[first], last] = await ask(declared.ends);
  if (!first) return { pairs: [] };
  const [start, stop] = [first[0], last[0]];
  const step = (BigInt(stop) - BigInt(start)) / BigInt(MOST_POINTS) + 1n;
  const [pairs] = await ask(declared.points, { start, stop, step: String(step) });
  return { pairs, caption: `Averages over ${counted(Number(step), "millisecond")}` };
}

function draw(points, caption) {
  const [start, stop] = [points[0][0], points.at(-1)[0]];
  const numbers = points.map(([, number]) => number);
  const [low, high] = [Math.min(...numbers), Math.max(...numbers)];
  const share = (at, from, to) => (to > from ? (at / 2 - from / 2) / (to / 2 - from / 2) : 0.5);
  const places = points.map(([time, number]) => [
    WIDTH * share(time, start, stop),
    HEIGHT * (1 - share(number, low, high)),
  ]);
  const [figure, note, cursor] = [h("strong"), h("p"), svg("path", { class: "cursor" })];
  const plot = svg(
    "svg",
    {
      viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
      preserveAspectRatio: "none",
      "aria-hidden": "true",
      onpointermove: point,
      onpointerleave: () => show(null),
    },
    svg("path", {
      class: "area",
      d: `M${places[0][0]},${HEIGHT}L${places.join(" ")}V${HEIGHT}z`,
    }),
    svg("path", { class: "line", d: `M${places[0]}L${places.join(" ")}` }),
    cursor,
  );

  function point(event) {
    const { left, width } = plot.getBoundingClientRect();
    const distances = places.map(([x]) => Math.abs(x - (WIDTH * (event.clientX - left)) / width));
    show(distances.indexOf(Math.min(...distances)));
  }

  function show(at) {
    const [time, number] = points.at(at ?? -1);
    cursor.setAttribute("d", at === null ? "" : `M${places[at][0]},0V${HEIGHT}`);
    fill(figure, spell(number));
    fill(note, at === null ? caption : `${moment(time)} (${time})`);
  }

  show(null);
  return h(
    "section.card.chart.series",
    { "aria-label": "Chart" },
    figure,
    note,
    h(
      "div.plot",
      h("span.top", spell(high)),
      plot,
      h("span.top", spell(low)),
      h("div.ends", h("span", moment(start)), h("span", moment(stop))),
    ),
  );
}

function spell(number) {
  return String(Number(number.toPrecision(7)));
}

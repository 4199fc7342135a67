// One figure over the last two minutes.

import { fill, h, svg } from "../lib/dom.js";
import { SAMPLES_KEPT } from "../lib/pulse.js";

const HEIGHT = 100;
// A short history is stretched to this many samples, so that a new chart is not a sliver.
const LEAST_SAMPLES = 20;

/** `show` takes the values, oldest first and null where there is none, and a line to put beneath. */
export function chart(title, spell, ceiling) {
  const [figure, note, top, span] = [h("strong"), h("p"), h("span.top"), h("span.span")];
  const area = svg("path", { class: "area" });
  const line = svg("path", { class: "line" });
  const cursor = svg("path", { class: "cursor" });
  const plot = svg(
    "svg",
    {
      preserveAspectRatio: "none",
      "aria-hidden": "true",
      onpointermove: point,
      onpointerleave: point,
    },
    area,
    line,
    cursor,
  );
  let values = [];
  let caption = "";
  // How far across the plot the pointer is, from 0 to 1.
  let pointed = null;

  function point(event) {
    const { left, width } = plot.getBoundingClientRect();
    pointed = event.type === "pointerleave" ? null : (event.clientX - left) / width;
    draw();
  }

  function draw() {
    const width = Math.min(Math.max(values.length, LEAST_SAMPLES), SAMPLES_KEPT) - 1;
    const offset = width - (values.length - 1);
    const highest = ceiling ?? roundedUp(Math.max(1, ...values));
    const runs = [[]];
    values.forEach((value, at) => {
      if (value === null) runs.push([]);
      else runs.at(-1).push([offset + at, HEIGHT * (1 - value / highest)]);
    });
    const drawn = runs.filter((run) => run.length);
    plot.setAttribute("viewBox", `0 0 ${width} ${HEIGHT}`);
    line.setAttribute("d", drawn.map((run) => `M${run[0]}L${run.join(" ")}`).join(""));
    area.setAttribute(
      "d",
      drawn.map((run) => `M${run[0][0]},${HEIGHT}L${run.join(" ")}V${HEIGHT}z`).join(""),
    );
    const at =
      pointed === null ? values.length - 1 : Math.max(Math.round(pointed * width) - offset, 0);
    cursor.setAttribute("d", pointed === null ? "" : `M${offset + at},0V${HEIGHT}`);
    fill(figure, values[at] == null ? "–" : spell(values[at]));
    fill(note, pointed === null ? caption : `${values.length - 1 - at} s ago`);
    fill(top, ceiling || values.some(Boolean) ? spell(highest) : "\u00a0");
    fill(span, `${width + 1} s ago`);
  }

  return {
    element: h(
      "section.card.chart",
      { "aria-label": title },
      h("h2", title),
      figure,
      note,
      h("div.plot", top, plot, span),
    ),
    show(newValues, newCaption) {
      [values, caption] = [newValues, newCaption];
      draw();
    },
  };
}

function roundedUp(number) {
  const step = 10 ** Math.floor(Math.log10(number));
  return Math.ceil((1.1 * number) / step) * step;
}

// A list of any length, of which only the rows in view exist as elements.

import { fill, h } from "../lib/dom.js";

const SPARE_ROWS = 8;

/** `render(item, index)` gives a row's element. `onNearEnd` is called while the end is in view. */
export function virtualList({ rowHeight, render, onNearEnd, attributes }) {
  const rows = h("div.rows");
  const spacer = h("div", rows);
  const element = h("div.virtual", { tabindex: 0, onscroll: draw, ...attributes }, spacer);
  let items = [];

  function draw() {
    spacer.style.height = `${items.length * rowHeight}px`;
    const first = Math.max(Math.floor(element.scrollTop / rowHeight) - SPARE_ROWS, 0);
    const end = first + Math.ceil(element.clientHeight / rowHeight) + 2 * SPARE_ROWS;
    rows.style.transform = `translateY(${first * rowHeight}px)`;
    const wanted = items.slice(first, end).map((item, at) => render(item, first + at));
    // Each row that is unchanged stays, so that a click which spans a redraw is not lost.
    wanted.forEach((row, at) => {
      row.style.height = `${rowHeight}px`;
      const old = rows.children[at];
      if (!old) rows.append(row);
      else if (old.dataset.index !== row.dataset.index || old.ariaSelected !== row.ariaSelected)
        old.replaceWith(row);
      else fill(old, [...row.childNodes]);
    });
    while (rows.children.length > wanted.length) rows.lastChild.remove();
    if (end + 4 * SPARE_ROWS >= items.length) onNearEnd?.();
  }

  new ResizeObserver(draw).observe(element);
  return {
    element,
    draw,
    show(newItems) {
      items = newItems;
      draw();
    },
    reveal(index) {
      const lowest = (index + 1) * rowHeight - element.clientHeight;
      element.scrollTop = Math.min(Math.max(element.scrollTop, lowest), index * rowHeight);
      draw();
    },
  };
}

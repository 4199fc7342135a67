// Steps through the pages of a long value or listing.

import { fill, h } from "../lib/dom.js";
import { attempt, button, numberInput } from "./parts.js";

/** With `onJump` there is also a box in which to type the number of a `unit`, counting from 1. */
export function pager({ unit, onStep, onJump }) {
  const place = h("span.faint");
  const [previous, next] = [button("Previous", () => onStep(-1)), button("Next", () => onStep(1))];
  const onchange = ({ target }) =>
    target.value && target.reportValidity() && attempt(() => onJump(Number(target.value)));
  const jump =
    onJump &&
    numberInput({ placeholder: `Go to ${unit}`, "aria-label": `Go to ${unit}`, onchange });
  const element = h("div.pager", { hidden: true }, place, h("div.tools", jump, previous, next));
  return {
    element,
    show(text, hasPrevious, hasNext) {
      fill(place, text);
      previous.disabled = !hasPrevious;
      next.disabled = !hasNext;
      element.hidden = !hasPrevious && !hasNext;
    },
  };
}

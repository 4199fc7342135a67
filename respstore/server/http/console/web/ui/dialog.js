// Forms and confirmations, in the browser's own modal dialog, which traps and restores the focus.

import { h, present } from "../lib/dom.js";
import { button, numberInput, select } from "./parts.js";

const UNIT_MS = {
  milliseconds: 1,
  seconds: 1000,
  minutes: 60_000,
  hours: 3_600_000,
  days: 86_400_000,
};

/**
 * Resolves when the dialog closes: to true if `submit` succeeded. If that throws, the dialog stays
 * open with what was typed, and shows the error's message and its `detail`.
 */
export function ask({ title, body, confirm, isDangerous, submit }) {
  const problem = h("div.notice.bad", { role: "alert", hidden: true });
  const accept = submit && h(isDangerous ? "button.danger.solid" : "button.primary", confirm);
  const cancel = button(submit ? "Cancel" : "Close", () => dialog.close());
  const form = h(
    "form",
    { onsubmit, onkeydown },
    h("h2", title),
    h("div.body", body, problem),
    h("footer", cancel, accept),
  );
  const dialog = h("dialog", { "aria-label": form.firstChild.textContent }, form);
  let isBusy = false;
  let isDone = false;

  async function onsubmit(event) {
    event.preventDefault();
    if (isBusy || !submit) return;
    accept.ariaBusy = isBusy = true;
    try {
      await submit();
      isDone = true;
      dialog.close();
    } catch (error) {
      problem.replaceChildren(...present([error.message, error.detail]));
      problem.hidden = false;
      problem.scrollIntoView({ block: "nearest" });
    }
    accept.ariaBusy = isBusy = false;
  }

  function onkeydown(event) {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  }

  // Closing it could not take back what has been sent, and would hide the outcome.
  dialog.addEventListener("cancel", (event) => isBusy && event.preventDefault());
  document.body.append(dialog);
  dialog.showModal();
  (form.querySelector("input:not([disabled]), textarea") ?? cancel).focus();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(isDone);
    });
  });
}

export function field(name, control, hint) {
  return h("div.field", h("label", h("span", name), control), hint && h("small", hint));
}

/** A length of time. `read` gives milliseconds, or null if it was left empty. */
export function durationField(name, { hint, required } = {}) {
  const amount = numberInput({ required, "aria-label": name }, { isWhole: false });
  const unit = select("Unit", Object.keys(UNIT_MS), "seconds");
  return {
    element: field(name, h("span.joined", amount, unit), hint),
    read: () => (amount.value ? Math.ceil(amount.value * UNIT_MS[unit.value]) : null),
  };
}

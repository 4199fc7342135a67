// Asks for an ACL user and its password. It lies over the page and cannot be dismissed.

import { h } from "../lib/dom.js";
import { logIn } from "../lib/server.js";
import { field } from "../ui/dialog.js";
import { errorBox } from "../ui/parts.js";

export function askForLogin(afterwards) {
  if (document.querySelector("dialog.login")) return;
  const user = h("input", {
    placeholder: "default",
    autocomplete: "username",
    autocapitalize: "off",
  });
  const password = h("input", {
    type: "password",
    autocomplete: "current-password",
    autofocus: true,
  });
  const problem = errorBox();

  async function onsubmit(event) {
    event.preventDefault();
    try {
      await logIn(user.value, password.value);
      dialog.remove();
      await afterwards();
    } catch (error) {
      problem.show(
        error.code === "WRONGPASS" ? { message: "The user or the password is wrong." } : error,
      );
      password.select();
    }
  }

  const title = h(
    "h2.brand",
    h("img", { src: "console/icon.svg", alt: "" }),
    "Log in to respstore",
  );
  const body = h("div.body", field("User", user), field("Password", password), problem.element);
  const form = h("form", { onsubmit }, title, body, h("footer", h("button.primary", "Log in")));
  const dialog = h(
    "dialog.login",
    { "aria-label": "Log in", onclose: () => dialog.isConnected && dialog.showModal() },
    form,
  );
  document.body.append(dialog);
  dialog.showModal();
}

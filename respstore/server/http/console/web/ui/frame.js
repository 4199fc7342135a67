// What surrounds every page: the menu, the state of the connection, and the theme.

import { link } from "../lib/address.js";
import { toLine } from "../lib/bytes.js";
import { fill, h } from "../lib/dom.js";
import { isLoggedIn, logOut } from "../lib/server.js";
import { icon } from "./icons.js";
import { button, errorBox } from "./parts.js";
import { showShortcuts } from "./shortcuts.js";

const THEME = "respstore-theme";
const root = document.documentElement;

root.style.colorScheme = localStorage.getItem(THEME) ?? "";

export function frame(pages, about) {
  const links = pages.map((page, at) => {
    const digit = at < 10 && String((at + 1) % 10);
    return h(
      "a",
      { href: link(page.id), "aria-keyshortcuts": digit },
      icon(page.id),
      page.title,
      digit && h("kbd", { "aria-hidden": "true" }, digit),
    );
  });
  const state = h("span.state");
  const outage = errorBox();
  const main = h("main", { tabindex: -1 });
  const quiet = { kind: "quiet", onlySymbol: true };
  const tools = [
    button("Switch between light and dark", switchTheme, { ...quiet, symbol: "theme" }),
    button("Keyboard shortcuts", showShortcuts, { ...quiet, symbol: "help", shortcut: "?" }),
    isLoggedIn() &&
      button(`Log out ${toLine(atob(about.user))}`, leave, { ...quiet, symbol: "leave" }),
  ];
  const brand = h(
    "div.brand",
    h("img", { src: "console/icon.svg", alt: "" }),
    h("strong", "respstore"),
    h("small", about.shard || about.version),
  );
  const side = h(
    "aside",
    brand,
    h("nav", { "aria-label": "Pages" }, links),
    h("footer", state, tools),
  );
  return {
    element: h("div.frame", side, h("div.stage", outage.element, main)),
    show(page, content) {
      links.forEach((each, at) => (each.ariaCurrent = pages[at] === page ? "page" : null));
      links[pages.indexOf(page)].scrollIntoView({ block: "nearest", inline: "center" });
      main.dataset.page = page.id;
      main.replaceChildren(content);
      main.scrollTop = 0;
      (main.querySelector("[autofocus]") ?? main).focus();
    },
    showConnection(error) {
      state.classList.toggle("bad", Boolean(error));
      fill(state, error ? "Not connected" : location.host);
      outage.show(error && { message: `${error.message} What you see may be out of date.` });
    },
  };
}

function switchTheme() {
  const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (root.style.colorScheme || preferred) === "dark" ? "light" : "dark";
  // Going back to the system's choice means following the system again.
  root.style.colorScheme = next === preferred ? "" : next;
  localStorage.setItem(THEME, root.style.colorScheme);
}

async function leave() {
  await logOut();
  sessionStorage.clear();
  location.reload();
}

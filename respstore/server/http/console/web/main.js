// Starts the console: logs in if need be, and shows the page that the address names.

import { parse } from "./lib/address.js";
import { h } from "./lib/dom.js";
import { startPulse } from "./lib/pulse.js";
import { Scope } from "./lib/scope.js";
import { events, get } from "./lib/server.js";
import { clientsPage } from "./pages/clients.js";
import { commandPage } from "./pages/command.js";
import { keysPage } from "./pages/keys.js";
import { locksPage } from "./pages/locks.js";
import { askForLogin } from "./pages/login.js";
import { overviewPage } from "./pages/overview.js";
import { searchPage } from "./pages/search.js";
import { shardsPage } from "./pages/shards.js";
import { slowLogPage } from "./pages/slow-log.js";
import { storesPage } from "./pages/stores.js";
import { testServerPage } from "./pages/test-server.js";
import { watermarksPage } from "./pages/watermarks.js";
import { frame } from "./ui/frame.js";
import { listenForShortcuts } from "./ui/shortcuts.js";
import { findFirstStore } from "./ui/store-picker.js";

// `open({ scope, values, about })` gives the page's `element`, and may give `update(values)`, which
// returns true if the page has followed a change of address by itself.
const PAGES = [
  { id: "overview", title: "Overview", open: overviewPage },
  { id: "stores", title: "Stores", open: storesPage },
  { id: "keys", title: "Keys", open: keysPage },
  { id: "locks", title: "Locks", open: locksPage },
  { id: "watermarks", title: "Watermarks", open: watermarksPage },
  { id: "clients", title: "Clients", open: clientsPage },
  { id: "slowlog", title: "Slow log", open: slowLogPage },
  { id: "command", title: "Command line", open: commandPage },
  { id: "search", title: "Search", open: searchPage },
  { id: "shards", title: "Shards", open: shardsPage, isForClusters: true },
  { id: "test", title: "Test server", open: testServerPage, isForTests: true },
];

let about = null;
let shell = null;
let shown = null;
let session = null;

async function start() {
  about = await get("about");
  session?.end();
  session = new Scope();
  shell?.element.remove();
  shell = frame(offeredPages(), about);
  document.body.prepend(shell.element);
  shown = null;
  // Countdowns need the server's time.
  await Promise.all([startPulse(session, shell.showConnection)(), findFirstStore()]);
  showPage();
}

function offeredPages() {
  return PAGES.filter(
    (page) => (about.is_test_server || !page.isForTests) && (about.shard || !page.isForClusters),
  );
}

function showPage() {
  if (!shell) return;
  const { page: id, values } = parse(location.hash);
  const page = offeredPages().find((each) => each.id === id) ?? PAGES[0];
  for (const dialog of document.querySelectorAll("dialog:not(.login)")) dialog.close();
  if (shown?.page === page && shown.update?.(values)) return;
  shown?.scope.end();
  const scope = new Scope(session);
  shown = { page, scope, ...page.open({ scope, values, about }) };
  document.title = `${page.title} · respstore`;
  shell.show(page, shown.element);
}

function startOrExplain() {
  start().catch((error) => {
    if (!document.querySelector("dialog.login"))
      document.body.replaceChildren(h("p.notice.bad", error.message));
  });
}

// A login that has only expired leaves the page, and any edit under way, as they are.
events.addEventListener("login-needed", () =>
  askForLogin(async () => {
    if (about?.user !== (await get("about")).user) startOrExplain();
  }),
);
addEventListener("hashchange", showPage);
document.body.append(h("div.toasts", { role: "status" }));
listenForShortcuts();
startOrExplain();

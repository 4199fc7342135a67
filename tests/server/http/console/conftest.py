import os
import shutil

import pytest

from tests.server.http.console.tab import Tab

# They keep Chromium from calling its maker's services.
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


# Playwright runs an event loop in this thread while it is open, which other modules' asynchronous
# tests could not bear. So it lasts for a module, and not for the session.
@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        required = os.environ.get("REQUIRE_APPLICATIONS")
        (pytest.fail if required else pytest.skip)("the console's tests need chromium on PATH")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        yield browser
        browser.close()


@pytest.fixture
def open_console(browser, serve):
    """Starts a server with these directives, and gives a tab for its console."""
    tabs = []

    def start(**directives):
        server, _ = serve(**directives)
        tabs.append(Tab(browser.new_page(), server))
        return tabs[-1]

    yield start
    for tab in tabs:
        tab.page.close()
        assert tab.complaints == []


@pytest.fixture
def tab(open_console):
    return open_console(store=["Tokens"])

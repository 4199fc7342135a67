"""A browser tab that shows a server's console, driven as a user would."""

from urllib.parse import quote, urlencode


class Tab:
    def __init__(self, page, server):
        self.page = page
        self.server = server
        self.redis = server.client()
        self.run = self.redis.execute_command
        self.dialog = page.locator("dialog").last
        self.pane = page.get_by_role("region", name="Value")
        self.keys = page.get_by_role("listbox", name="Keys").get_by_role("option")
        # Script errors, breaches of the content security policy, and requests to other places.
        self.complaints = []
        page.on("pageerror", lambda error: self.complaints.append(error.stack))
        page.on("dialog", lambda dialog: self.complaints.append(dialog.message))
        page.on("console", self._check_message)
        own = (server.console_url.rstrip("/"), "blob:")
        page.on("request", lambda r: r.url.startswith(own) or self.complaints.append(r.url))

    def _check_message(self, message):
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            self.complaints.append(message.text)

    def visit(self, page, **values):
        query = "?" + urlencode(values, quote_via=quote) if values else ""
        self.page.goto(f"{self.server.console_url}#{page}{query}")

    def open_key(self, key, store="default"):
        self.visit("keys", store=store, key=key)

    def row(self, text):
        return self.page.get_by_role("row").filter(has_text=text)

    def click(self, name, within=None):
        (within or self.page).get_by_role("button", name=name, exact=True).click()

    def field(self, label):
        return self.dialog.get_by_label(label, exact=True)

    def submit(self, button, fields=None):
        """Fill in the open form and send it, whatever comes of that."""
        for label, text in (fields or {}).items():
            self.field(label).fill(text)
        self.click(button, self.dialog)

    def confirm(self, button, fields=None):
        self.submit(button, fields)
        self.dialog.wait_for(state="detached")

    def download(self, button, within=None):
        with self.page.expect_download() as started:
            self.click(button, within)
        return started.value.path()

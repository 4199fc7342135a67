"""Finds the code blocks in a page of the manual."""

import re

from tests.support.paths import ROOT

DOCS = ROOT / "docs"


def blocks(page, *languages):
    found = re.findall(r"^```(\w+)\n(.*?)^```", (DOCS / page).read_text(), re.DOTALL | re.MULTILINE)
    chosen = [(language, text) for language, text in found if language in languages]
    assert chosen
    return chosen

import re
import subprocess
import sys

from respstore.config.settings import DIRECTIVES
from tests.support.paths import ROOT
from tests.support.processes import CHILD_ENVIRONMENT


def test_the_command_reference_is_current():
    command = [sys.executable, ROOT / "tools/command-reference"]
    generated = subprocess.check_output(command, env=CHILD_ENVIRONMENT, text=True)
    is_current = generated == (ROOT / "docs/commands.md").read_text()
    assert is_current, "regenerate it, as the head of tools/command-reference shows"


def test_the_docs_list_exactly_the_directives_without_effect():
    page = (ROOT / "docs/configuration.md").read_text()
    listed = re.findall(r"`([a-z-]+)`", page.partition("## Accepted without effect")[2])
    assert listed == sorted(directive.name for directive in DIRECTIVES if directive.inert)


def anchors_of(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)
    titles = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_every_link_resolves():
    broken = []
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for name, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{page.name}: {name}#{anchor}")
    assert not broken


def test_the_table_of_contents_names_every_page():
    linked = set(re.findall(r"\]\(([\w-]+\.md)", (ROOT / "docs/README.md").read_text()))
    assert linked == {page.name for page in ROOT.glob("docs/*.md")} - {"README.md"}

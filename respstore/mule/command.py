"""`respstore import-mule`."""

import argparse
import re
import sys
from typing import Final

from respstore.base.errors import to_bytes
from respstore.base.words import quote
from respstore.mule.project import read_project
from respstore.mule.stores import find_stores

_BARE_NAME: Final = re.compile(r"[\w.:/@+-]+", re.ASCII)


def main(argv: list[str]) -> int:
    """Print a `store` line for each store. Returns 1 if any could not be read whole."""
    options = _parser().parse_intermixed_args(argv)
    project = read_project(options.files, options.properties)
    findings = find_stores(project.elements, project.resolver)
    problems = project.problems + findings.problems
    for name, store in findings.stores.items():
        word = name if _BARE_NAME.fullmatch(name) else quote(to_bytes(name)).decode()
        print("store", word, *store.fields)
    messages = [*problems, *project.notes, *findings.notes]
    if messages:
        print(*messages, sep="\n", file=sys.stderr)
    elif not findings.stores:
        print("no object stores found", file=sys.stderr)
    return 1 if problems else 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="respstore import-mule",
        description="Print a config line for each object store in Mule XML files.",
    )
    parser.add_argument("files", nargs="+", metavar="FILE", help="a Mule configuration file")
    parser.add_argument(
        "--properties",
        action="append",
        default=[],
        metavar="FILE",
        help="a .properties or YAML file for ${...} placeholders; of several, the last wins",
    )
    return parser

"""`respstore export` and `respstore import`."""

import argparse
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from contextlib import closing
from typing import Final

from respstore.keyspace.named import shown
from respstore.transfer.connection import ServerConnection, connect_to_store
from respstore.transfer.conversation import TransferError, converse
from respstore.transfer.exporting import export_store
from respstore.transfer.importing import import_store
from respstore.transfer.progress import ProgressLine
from respstore.transfer.reader import reading

_URL_HELP: Final = (
    "redis://[user:password@]host[:port], unix:///path, or rediss://... for TLS, which takes "
    "?ssl_ca_certs=FILE&ssl_certfile=FILE&ssl_keyfile=FILE. The password may be in REDISCLI_AUTH"
)
_INTERRUPTED: Final = 130


def export_main(argv: list[str]) -> int:
    parser = _parser("export", "Write a store and its policy to standard output, as JSON Lines.")
    parser.add_argument(
        "store", metavar="STORE", type=os.fsencode, help="its name, or a private store's alias"
    )
    return _run(parser.prog, _export, parser.parse_args(argv))


def import_main(argv: list[str]) -> int:
    parser = _parser(
        "import",
        "Read an export from standard input, check all of it, and write it to a server. "
        "Entries that are not in the file are left as they are.",
    )
    parser.add_argument(
        "--store", metavar="NAME", type=os.fsencode, help="in place of the name in the file"
    )
    parser.add_argument(
        "--on-conflict",
        choices=["raise", "keep", "alter"],
        default="raise",
        help="if the store exists with another policy: stop (the default), keep that policy, "
        "or alter it to the file's",
    )
    arguments = parser.parse_args(argv)
    if sys.stdin.isatty():
        parser.error("give the file on standard input, as in: respstore import URL < store.jsonl")
    return _run(parser.prog, _import, arguments)


def _parser(verb: str, description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=f"respstore {verb}", description=description)
    parser.add_argument("url", metavar="URL", help=_URL_HELP)
    return parser


def _run(
    program: str,
    transfer: Callable[[argparse.Namespace, ProgressLine], str],
    arguments: argparse.Namespace,
) -> int:
    progress = ProgressLine()
    try:
        progress.say(transfer(arguments, progress))
    except (TransferError, OSError) as error:
        progress.say(f"{program}: {error}")
        return 1
    except KeyboardInterrupt:
        progress.say(f"{program}: interrupted. It is safe to run it again.")
        return _INTERRUPTED
    return 0


def _export(arguments: argparse.Namespace, progress: ProgressLine) -> str:
    with (
        closing(connect_to_store(arguments.url, arguments.store)) as connection,
        # With a buffer of its own, a closed pipe or a full disk is met here and not at exit.
        open(sys.stdout.fileno(), "wb", closefd=False) as output,
    ):
        name = _in_database(arguments.store, connection)
        count = converse(export_store(name, output.write, progress), connection.exchange)
    return f"Exported {_entries(count)} from '{shown(name)}'."


def _import(arguments: argparse.Namespace, progress: ProgressLine) -> str:
    # A wrong URL or password is better met before a long input than after it.
    ServerConnection(arguments.url).close()
    # The input is read twice, so it must be a file, and one that nobody changes in between.
    with tempfile.TemporaryFile() as file:
        shutil.copyfileobj(sys.stdin.buffer, file)
        with reading(file) as reader:
            name = reader.header.name if arguments.store is None else arguments.store
        with closing(connect_to_store(arguments.url, name)) as connection:
            name = _in_database(name, connection)
            conversation = import_store(file, progress, name, arguments.on_conflict)
            result = converse(conversation, connection.exchange)
    skipped = f", and left out {result.expired:,} that had expired" if result.expired else ""
    return f"Imported {_entries(result.written)} into '{shown(result.store)}'{skipped}."


def _in_database(name: bytes, connection: ServerConnection) -> bytes:
    """As in the Python client, `default` is the database that the URL selects."""
    return b"db:%d" % connection.database if name == b"default" and connection.database else name


def _entries(count: int) -> str:
    return "1 entry" if count == 1 else f"{count:,} entries"

"""Transfers on an engine with no socket."""

import io

from respstore.base.errors import ReplyError
from respstore.transfer.conversation import converse
from respstore.transfer.exporting import export_store
from respstore.transfer.importing import import_store
from tests.support.wire import Error

HEADER = b'{"respstore_export":1,"store":"s","policy":{}}\n'
END = b'{"end":true}\n'


def no_progress(stage, count, fraction):
    assert 0 <= fraction <= 1


def exchange_with(client, after_each=lambda: None):
    def exchange(requests):
        replies = [client(*request) for request in requests]
        after_each()
        return [ReplyError(each) if isinstance(each, Error) else each for each in replies]

    return exchange


def export(client, name=b"s", after_each=lambda: None):
    output = io.BytesIO()
    converse(export_store(name, output.write, no_progress), exchange_with(client, after_each))
    return output.getvalue()


def import_(client, data, **options):
    return converse(import_store(io.BytesIO(data), no_progress, **options), exchange_with(client))

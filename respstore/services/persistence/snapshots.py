"""Snapshots of a whole instance: its keyspace, its stores, functions and modules' records.

Both directions work in slices, between which the caller may serve clients. Files, replicas and
tests all use these.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from respstore.base.errors import ReplyError
from respstore.core.instance import Instance
from respstore.core.store_definitions import drop_store, unbind_store
from respstore.formats.rdb.snapshot_reader import SnapshotReader
from respstore.formats.rdb.snapshot_writer import SnapshotWriter
from respstore.keyspace.partition import Partition
from respstore.services.persistence.saving import Loading, Saving
from respstore.services.replication.state import Replication
from respstore.services.scripting.scripts import Scripting
from respstore.values.codecs.encoding import Reader, UnsupportedError


def start_snapshot(
    instance: Instance,
    with_transient: bool,
    fields: dict[bytes, bytes] | None = None,
    for_valkey: bool | None = None,
) -> SnapshotWriter:
    """The data as it is now, as an RDB file with these further AUX fields.

    Where Redis and Valkey have different forms, `answer-as` chooses unless `for_valkey` is given.
    """
    if for_valkey is None:
        for_valkey = instance.release.is_valkey
    functions = instance.service(Scripting).libraries.sources()
    compress = instance.config.rdbcompression
    writer = SnapshotWriter(
        instance.keyspace, functions, fields or {}, with_transient, compress, for_valkey
    )
    for service in instance.services_with("module_records"):
        writer.module_records += service.module_records()
    return writer


def load_snapshot(
    instance: Instance, reader: Reader, fields: dict[bytes, bytes] | None = None
) -> Iterator[None]:
    """Load into an empty instance, a slice for each step. Raises DamagedError.

    AUX fields that are not about the data are added to `fields`.
    """
    keyspace = instance.keyspace
    owners = {name: each for each in instance.table.modules for name in each.record_names}
    snapshot = SnapshotReader(keyspace, reader, list(owners))
    while not snapshot.finished:
        keyspace.set_replaying(True)
        try:
            snapshot.load_slice()
        finally:
            keyspace.set_replaying(False)
            keyspace.execution.end()
        instance.service(Loading).keys_loaded = snapshot.keys_loaded
        yield
    instance.stores_changed()
    if fields is not None:
        fields.update(snapshot.fields)
    for record in snapshot.module_records:
        owners[record.name].load_record(instance, record)
    for source in snapshot.functions:
        try:
            instance.service(Scripting).libraries.load(source, replace=True)
        except ReplyError as error:
            raise UnsupportedError(f"a function library that fails: {error.message}") from None


def forget_everything(instance: Instance, kept: Collection[Partition] = ()) -> None:
    """Make room for a snapshot. Once that is loaded, call `Saving.data_replaced`.

    The `kept` stores stay, and give up their database numbers, which the snapshot may use.
    """
    instance.service(Replication).will_replace_data()
    instance.service(Saving).will_replace_data()
    keyspace = instance.keyspace
    keyspace.locks.release_all()
    keyspace.ledger.forget()
    for db in keyspace.partitions():
        if db.store is None:
            db.clear(True)
        elif db in kept:
            unbind_store(instance, db)
        else:
            drop_store(instance, db)
    instance.service(Scripting).libraries.flush()


@contextmanager
def keeping_slots(instance: Instance) -> Iterator[None]:
    """For a test that replaces a node's data. The other shards still count on it for its slots."""
    ledger = instance.keyspace.ledger
    kept = ledger.encode()
    try:
        yield
    finally:
        ledger.forget()
        ledger.load(kept)
        instance.keyspace.journal.end_unit()


def take_snapshot(instance: Instance) -> bytes:
    """All at once, transient stores included."""
    writer = start_snapshot(instance, True)
    slices = []
    while not writer.finished:
        slices.append(writer.next_slice())
    return b"".join(slices)


def restore_snapshot(instance: Instance, data: bytes) -> None:
    """Replace everything with what `take_snapshot` returned, all at once."""
    forget_everything(instance)
    for _ in load_snapshot(instance, Reader(data)):
        pass
    instance.service(Saving).data_replaced()

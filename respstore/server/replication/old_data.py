"""What a replica does before a full sync, so that the sync does not cost it data for nothing."""

from asyncio.tasks import sleep  # An embedded server must not meet a mock of `asyncio.sleep`.
from contextlib import closing

from respstore.base.limits import SHARE_SECONDS
from respstore.base.sharded_dict import ShardedDict
from respstore.core.host import Host
from respstore.core.instance import Instance
from respstore.core.store_definitions import is_declared
from respstore.engine import Engine
from respstore.keyspace.named import shown
from respstore.keyspace.partition import Partition
from respstore.server.disk.disk import Disk
from respstore.server.disk.sources import dump_path
from respstore.services.persistence.saving import Saving
from respstore.services.persistence.snapshots import load_snapshot, start_snapshot
from respstore.services.scripting.scripts import Scripting
from respstore.values.codecs.encoding import DamagedError, Reader

_SYNCED_AT_ONCE_BYTES = 1 << 20


def has_data(instance: Instance) -> bool:
    libraries = instance.service(Scripting).libraries
    return bool(instance.keyspace.key_count() or own_stores(instance) or libraries.by_name)


def own_stores(instance: Instance) -> list[Partition]:
    """The named stores, but for empty ones that the config file would bring back."""
    stores = instance.keyspace.named.values()
    return [db for db in stores if db.data or not is_declared(instance, db)]


async def rehearse(instance: Instance, reader: Reader) -> dict[bytes, int]:
    """Load a snapshot aside, to learn whether it can be loaded. Raises DamagedError.

    Returns how many entries it has in each store, by name. Values are dropped as they come, so
    that the old data and the new are never both in memory.
    """
    stage = Instance(instance.config, instance.clock, Host(), instance.table)
    # The stage has no ticks of its own in which to free a large value.
    stage.keyspace.garbage = instance.keyspace.garbage
    seen: dict[Partition, ShardedDict[bytes, bool]] = {}
    turn_ends = instance.clock.stopwatch() + SHARE_SECONDS
    for _ in load_snapshot(stage, reader):
        for db in stage.keyspace.partitions():
            if db.data:
                keys = seen.setdefault(db, ShardedDict({}))
                for key in db.data:
                    if keys.put(key, True):
                        raise DamagedError(f"the key '{shown(key)}' appears twice")
                db.clear(True)
        if instance.clock.stopwatch() > turn_ends:
            await sleep(0)
            turn_ends = instance.clock.stopwatch() + SHARE_SECONDS
    sizes = {db.name: len(keys) for db, keys in seen.items()}
    for keys in seen.values():
        for shard in keys.dicts():
            shard.clear()  # Freeing millions of keys in one step would hold up clients.
            await sleep(0)
    return sizes


async def save_if_only_copy(engine: Engine, new_sizes: dict[bytes, int]) -> None:
    """Save the old data beside `dump.rdb` if the primary lacks much of a store. Raises OSError.

    The store may have been emptied or dropped on purpose while the link was down, or the primary
    may have lost it. Nothing tells which. A primary that lost it need not have it empty, because
    its clients may come back sooner than its replicas.
    """
    instance = engine.instance
    config = instance.config
    stores = instance.keyspace.named.values()
    filled = [db for db in stores if db.persistent and db.data]
    lacking = [db for db in filled if 2 * new_sizes.get(db.name, 0) <= len(db.data)]
    has_files = instance.keyspace.journal.disk is not None or bool(config.save)
    disk = instance.service(Saving)
    if not (lacking and has_files and isinstance(disk, Disk)):
        return
    folder = disk.folder
    path = folder.unused_path(dump_path(folder, config), "before-sync")
    draft = folder.draft(path)
    engine.begin()
    writer = start_snapshot(instance, False)
    engine.finish()
    unwritten = bytearray()
    try:
        with closing(writer):
            while not writer.finished:
                unwritten += writer.next_slice()
                if writer.finished or len(unwritten) >= _SYNCED_AT_ONCE_BYTES:
                    draft.append(bytes(unwritten))
                    unwritten.clear()
                await sleep(0)
        draft.publish()
    except BaseException:
        draft.discard()
        raise
    names = ", ".join(repr(shown(db.label)) for db in lacking[:10])
    message = f"The primary lacks half or more of the stores {names}. The old data is in {path}"
    instance.host.log("warning", message)

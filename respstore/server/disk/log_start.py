"""Starts the log of a server that holds much data, without stopping it for the first snapshot.

The snapshot is written in the background. The effects that follow its instant collect in memory,
because a log file means nothing until its snapshot is there. No batch is confirmed meanwhile, so a
reply that depends on the log waits as it would for a slow disk.
"""

from respstore.core.instance import Instance
from respstore.keyspace.journal import Feed
from respstore.services.memory.memory_limit import MemoryLimit

# Saving this much takes about 10 ms.
MOST_BYTES_SAVED_AT_ONCE = 8 << 20


def data_bytes(instance: Instance) -> int:
    return instance.service(MemoryLimit).dataset_bytes() + instance.keyspace.definition_bytes


def collect_effects(instance: Instance, had_log: bool) -> Feed:
    """Call it at the snapshot's instant. The running command's reply will wait for the log.

    Other writers wait only if they have been promised the disk already.
    """
    keyspace = instance.keyspace
    feed = Feed(False)
    keyspace.journal.connect_disk(feed)
    keyspace.log_databases(instance.config.appendonly)
    keyspace.durability.strict |= had_log
    keyspace.execution.needed_batch = keyspace.durability.open_batch()
    return feed

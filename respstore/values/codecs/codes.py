"""The byte that opens each record of an RDB file: a value's type, or an instruction."""

from typing import Final

STRING: Final = 0
LIST: Final = 1
SET: Final = 2
SORTED_SET_TEXT_SCORES: Final = 3
HASH: Final = 4
SORTED_SET: Final = 5
MODULE_PREVIEW: Final = 6
MODULE: Final = 7
HASH_ZIPMAP: Final = 9
LIST_ZIPLIST: Final = 10
SET_INTSET: Final = 11
SORTED_SET_ZIPLIST: Final = 12
HASH_ZIPLIST: Final = 13
LIST_OF_ZIPLISTS: Final = 14
STREAM_1: Final = 15
HASH_LISTPACK: Final = 16
SORTED_SET_LISTPACK: Final = 17
LIST_OF_LISTPACKS: Final = 18
STREAM_2: Final = 19
SET_LISTPACK: Final = 20
STREAM_3: Final = 21
HASH_WITH_TTLS_PREVIEW: Final = 22
HASH_LISTPACK_WITH_TTLS_PREVIEW: Final = 23
HASH_WITH_TTLS: Final = 24
HASH_LISTPACK_WITH_TTLS: Final = 25
STREAM_4: Final = 26
STREAM_5: Final = 27
ARRAY: Final = 28
# Hashes that share a template, which is a list of field names. A payload holds its own template,
# and a file refers to one by its id.
HASH_LISTPACK_WITH_TEMPLATE: Final = 29
HASH_LISTPACK_BY_TEMPLATE_ID: Final = 30
HASH_WITH_TEMPLATE: Final = 31
HASH_BY_TEMPLATE_ID: Final = 32
# Valkey and Redis each gave their own meanings to the codes that were free when they parted.
VALKEY_HASH_WITH_TTLS: Final = 22

HASH_TEMPLATE: Final = 242
# A module's note on the next key in Redis, and an unfinished import of slots in Valkey.
KEY_METADATA: Final = 243
SLOT_SIZES: Final = 244
FUNCTION: Final = 245
FUNCTION_PREVIEW: Final = 246
MODULE_DATA: Final = 247
IDLE_TIME: Final = 248
FREQUENCY: Final = 249
AUX: Final = 250
DATABASE_SIZES: Final = 251
DEADLINE_MS: Final = 252
DEADLINE_SECONDS: Final = 253
SELECT: Final = 254
END: Final = 255

MAGIC: Final = b"REDIS"
VALKEY_MAGIC: Final = b"VALKEY"

# Versions of the format. Nothing older than Redis 6's is written.
OLDEST_WRITTEN_VERSION: Final = 9
VERSION_WITH_FUNCTIONS: Final = 10
LAST_SHARED_VERSION: Final = 11
NEWEST_REDIS_VERSION: Final = 15
# Valkey 9's. Valkey leaves the numbers between the last shared one and this to Redis.
VALKEY_VERSION: Final = 80
_FIRST_VERSIONS: Final = {
    STREAM_2: 10,
    STREAM_3: 11,
    VALKEY_HASH_WITH_TTLS: VALKEY_VERSION,
    HASH_WITH_TTLS: 12,
    STREAM_4: 13,
    STREAM_5: 14,
    ARRAY: 14,
}

# Our AUX fields. Redis skips those it does not know.
# A store's name, `public` or `private`, and its policy's words, each as a string.
STORE_DEFINITION: Final = b"respstore-store"
# The name of the store that the records after it belong to, in the manner of SELECT.
STORE_SELECTION: Final = b"respstore-select"
# Whole records, which this field hides from Redis.
HIDDEN_RECORDS: Final = b"respstore-records"
# `store` or `key`: whose TTL the deadlines after it come from. A selection sets it to `key`.
DEADLINE_ORIGIN: Final = b"respstore-ttl"
# The note of the entry that follows, as `keyspace.notes` spells it.
ENTRY_NOTE: Final = b"respstore-note"
# No lock token above this has been given out.
TOKEN_CEILING: Final = b"respstore-fence"
# Which shard of a cluster owns each slot.
SLOT_LEDGER: Final = b"respstore-slots"
# Where the data stands in its replication history. Under Redis's own names for this, a Redis would
# take itself for a whole copy, named stores and all.
POSITION: Final = b"respstore-position"
# The version of respstore that wrote the file.
WRITER: Final = b"respstore-ver"


def first_version(code: int) -> int:
    """The oldest version that can hold a value which is written under this code."""
    return OLDEST_WRITTEN_VERSION if code < STREAM_2 else _FIRST_VERSIONS[code]


def is_readable(version: int) -> bool:
    return version <= NEWEST_REDIS_VERSION or version == VALKEY_VERSION

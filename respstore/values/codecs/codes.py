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
# Where the data stands in its replication history. Under Redis's own names for this, a Redis would
# take itself for a whole copy, named stores and all.
POSITION: Final = b"respstore-position"
# The version of respstore that wrote the file.
WRITER: Final = b"respstore-ver"

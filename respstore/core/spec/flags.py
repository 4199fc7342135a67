"""What a command's declaration can say about it."""

from typing import Final

WRITE: Final = 1 << 0
READ: Final = 1 << 1
GROWS: Final = 1 << 2
ADMIN: Final = 1 << 3
PUBSUB: Final = 1 << 4
NO_SCRIPT: Final = 1 << 5
BLOCKS: Final = 1 << 6
WHILE_LOADING: Final = 1 << 7
WHILE_STALE: Final = 1 << 8
SKIP_MONITOR: Final = 1 << 9
SKIP_SLOWLOG: Final = 1 << 10
ASKING: Final = 1 << 11
FAST: Final = 1 << 12
NO_AUTH: Final = 1 << 13
KEYS_OPTIONAL: Final = 1 << 14
NO_ASYNC_LOADING: Final = 1 << 15
NO_MULTI: Final = 1 << 16
WHILE_BUSY: Final = 1 << 17

# COMMAND INFO does not show these.
# Not a write itself, but may reach replicas: PUBLISH, EVAL.
MAY_REPLICATE: Final = 1 << 18
# Runs at once inside MULTI.
NOT_QUEUED: Final = 1 << 19
# Allowed on a RESP2 connection that has subscriptions.
WHILE_SUBSCRIBED: Final = 1 << 20
# Shows, locks or drops a whole store, so needs access to all keys.
WHOLE_STORE: Final = 1 << 21
# Takes `TOKEN n` among its options.
FENCED: Final = 1 << 22
# Takes or breaks locks in its own handler, so the lock gate lets it through.
TAKES_LOCKS: Final = 1 << 23
# With TAKES_LOCKS: takes none if its key exists.
LOCKS_ON_MISS: Final = 1 << 24
# Its first argument is the token of a lock, and it fails unless that lock is held.
NAMES_LOCK: Final = 1 << 25
# With NAMES_LOCK: ends that lock.
RELEASES_LOCK: Final = 1 << 26
# Runs the commands that MULTI queued.
RUNS_QUEUE: Final = 1 << 27
# Shows or replaces the contents of every store, so needs the ACL rule `store:*`.
ALL_STORES: Final = 1 << 28
# Administers a store, and so does not count toward the store's rate limit.
MANAGES_STORE: Final = 1 << 29
# Changes which stores exist or their policy, which is logged even for a transient store.
DEFINES_STORE: Final = 1 << 30
# Pages through a store by a cursor that follows the store's name. A whole scan is one operation.
SCANS_STORE: Final = 1 << 31
# Gets the error that a write would, as in Redis, so that monitoring notices a failing server.
HEALTH_CHECK: Final = 1 << 33
# Client libraries send it while connecting, so an injected fault strikes it only by name.
HANDSHAKE: Final = 1 << 34
# A part of the handshake that varies with the library's version. The test kit does not record it.
GREETING: Final = 1 << 35
# Does not use up a CLIENT CACHING that came before it.
KEEPS_CACHING: Final = 1 << 36
# Makes the server connect to a primary and take its data.
FOLLOWS_PRIMARY: Final = 1 << 37
# Changes who the connection is or what it is sent, so the console cannot lend it one.
OWNS_CONNECTION: Final = 1 << 38
# Works on keys that it does not name, wherever they are in the database. One shard of a cluster
# would give a part of the answer for the whole, so it refuses, unless it works on a selected store.
NEEDS_ALL_KEYS: Final = 1 << 39
# Scripts may call it only in Redis 7.2 and later.
ONCE_NO_SCRIPT: Final = 1 << 40

ANY_TIME: Final = WHILE_LOADING | WHILE_STALE
# Servers and their tools send it at moments that a test does not choose, so it must neither use up
# the test's faults nor appear in its record.
BETWEEN_SERVERS: Final = HANDSHAKE | GREETING

# Redis's names, in the order in which it lists them.
FLAG_NAMES: Final = {
    WRITE: "write",
    READ: "readonly",
    GROWS: "denyoom",
    ADMIN: "admin",
    PUBSUB: "pubsub",
    NO_SCRIPT: "noscript",
    BLOCKS: "blocking",
    WHILE_LOADING: "loading",
    WHILE_STALE: "stale",
    SKIP_MONITOR: "skip_monitor",
    SKIP_SLOWLOG: "skip_slowlog",
    ASKING: "asking",
    FAST: "fast",
    NO_AUTH: "no_auth",
    KEYS_OPTIONAL: "no_mandatory_keys",
    NO_ASYNC_LOADING: "no_async_loading",
    NO_MULTI: "no_multi",
    WHILE_BUSY: "allow_busy",
}

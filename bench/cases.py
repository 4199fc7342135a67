"""What `compare.py` measures. In a command, # is a random number below the case's `keys`."""

import shlex
from dataclasses import dataclass

VALUE = "x" * 32
# What Redis needs for a store with a TTL and a bound, oldest write out first.
BOUNDED_STORE_SCRIPT = """
redis.call('SET', KEYS[1], ARGV[1], 'PX', 600000)
redis.call('ZADD', 'order', redis.call('INCR', 'writes'), KEYS[1])
if redis.call('ZCARD', 'order') > 10000 then
  redis.call('DEL', redis.call('ZPOPMIN', 'order')[1])
end
return redis.status_reply('OK')
"""
SCRIPTS = {
    "BOUNDED": BOUNDED_STORE_SCRIPT,
    "READ": "return redis.call('GET', KEYS[1])",
    "LIMITER": """
        local count = redis.call('INCR', KEYS[1])
        if count == 1 then redis.call('PEXPIRE', KEYS[1], ARGV[1]) end
        return count
    """,
    "BUCKET": """
        local capacity, per_ms, now = tonumber(ARGV[1]), ARGV[2] / 1000, tonumber(ARGV[3])
        local bucket = redis.call('HMGET', KEYS[1], 'tokens', 'at')
        local tokens, at = tonumber(bucket[1]) or capacity, tonumber(bucket[2]) or now
        tokens = math.min(capacity, tokens + math.max(0, now - at) * per_ms)
        local allowed = tokens >= 1
        if allowed then tokens = tokens - 1 end
        redis.call('HSET', KEYS[1], 'tokens', tokens, 'at', now)
        redis.call('PEXPIRE', KEYS[1], 60000)
        return {allowed and 1 or 0, math.floor(tokens)}
    """,
    "WINDOW": """
        local now = redis.call('TIME')
        local ms = now[1] * 1000 + math.floor(now[2] / 1000)
        redis.call('ZREMRANGEBYSCORE', KEYS[1], 0, ms - ARGV[1])
        local used = redis.call('ZCARD', KEYS[1])
        if used >= tonumber(ARGV[2]) then return {0, used} end
        redis.call('ZADD', KEYS[1], ms, ARGV[3])
        redis.call('PEXPIRE', KEYS[1], ARGV[1])
        return {1, used + 1}
    """,
    "DOCUMENT": """
        local user = cjson.decode(redis.call('GET', KEYS[1]))
        user.visits = user.visits + 1
        redis.call('SET', KEYS[1], cjson.encode(user))
        return user.visits
    """,
    "LOOP": "for n = 1, 100 do redis.call('HSET', KEYS[1], 'field' .. n, n) end",
}


@dataclass
class Case:
    name: str
    command: str
    # Run once for each number below `keys` before measuring.
    fill: str = ""
    keys: int = 100_000
    clients: int = 50
    pipeline: int = 16
    log: bool = False
    directives: str = ""
    # For the peers, where they lack the command.
    peer_command: str = ""
    # A second load that runs beside the measured one.
    beside: str = ""
    # Also measured on the pure build and on fakeredis.
    headline: bool = False
    only_in_full_run: bool = False

    def words(self, kind):
        is_peer = kind not in ("respstore", "pure")
        return shlex.split(self.peer_command if is_peer and self.peer_command else self.command)


SET = f"SET key:# {VALUE}"
GET = "GET key:#"
HSET = "HSET hash field:# value"
SADD = "SADD set member:#"
ZADD = "ZADD zset # member:#"
XADD = "XADD stream * field value"


def get_and_set(condition, **settings):
    return [
        Case(f"GET, {condition}", GET, SET, **settings),
        Case(f"SET, {condition}", SET, SET, **settings),
    ]


def sized(label, size, **settings):
    # Left to itself, redis-benchmark makes the value, which no command line could carry.
    return [
        Case(f"GET, {label} values", GET, f"SET key:# {'x' * 4096}", **settings)
        if size <= 4096
        else Case(f"GET, {label} values", GET, f"SETRANGE key:# {size - 1} x", **settings),
        Case(f"SET, {label} values", f"-t set -d {size}", **settings),
    ]


CASES = [
    *get_and_set("no pipeline", pipeline=1, headline=True),
    *get_and_set("pipeline 16", headline=True),
    *get_and_set("pipeline 128", pipeline=128),
    *get_and_set("1 client", clients=1, pipeline=1),
    *get_and_set("1,000 clients", clients=1000, pipeline=1),
    *get_and_set("1M keys", keys=1_000_000, only_in_full_run=True),
    *get_and_set("10M keys", keys=10_000_000, only_in_full_run=True),
    *sized("4 KB", 4096, keys=10_000),
    *sized("1 MB", 1 << 20, keys=100, pipeline=1),
    Case("SET with a TTL", f"{SET} EX 600", f"{SET} EX 600"),
    Case("GET with a TTL", GET, f"{SET} EX 600"),
    Case(
        "SET that evicts",
        SET,
        SET,
        keys=300_000,
        directives="--maxmemory 12mb --maxmemory-policy allkeys-lru",
    ),
    Case("SET, synced log", SET, log=True),
    Case("GET beside synced writers", GET, SET, log=True, beside=f"SET other:# {VALUE}"),
    Case(
        "OS.STORE, bounded with a TTL",
        f"OS.STORE bounded key:# {VALUE}",
        peer_command=f"EVALSHA BOUNDED 1 key:# {VALUE}",
    ),
    Case("OS.RETRIEVE", "OS.RETRIEVE default key:#", SET, peer_command=GET),
    Case("INCR", "INCR counter:#"),
    Case("MGET of 10", "MGET" + " key:#" * 10, SET),
    Case("EXPIRE", "EXPIRE key:# 600", SET),
    Case("LPUSH", "LPUSH list value"),
    Case("LMOVE", "LMOVE list list LEFT RIGHT", "LPUSH list #"),
    Case("LRANGE of 100", "LRANGE list 0 99", "LPUSH list #"),
    Case("HSET", HSET, HSET),
    Case("HGET", "HGET hash field:#", HSET),
    Case("HGETALL of 10", "HGETALL h:#", "HSET h:#" + "".join(f" f{n} v" for n in range(10))),
    Case("SADD", SADD, SADD),
    Case("SRANDMEMBER", "SRANDMEMBER set", SADD),
    Case("ZADD", ZADD, ZADD),
    Case("ZRANK", "ZRANK zset member:#", ZADD),
    Case("ZRANGE of 10", "ZRANGE zset # +inf BYSCORE LIMIT 0 10 WITHSCORES", ZADD),
    Case("XADD", XADD.replace("*", "MAXLEN ~ 10000 *")),
    Case("XRANGE of 10", "XRANGE stream - + COUNT 10", XADD),
    Case("SETBIT", "SETBIT bits:# 1000 1"),
    Case("PFADD", "PFADD counter member:#"),
    Case("GEOADD", "GEOADD places 13.# 52.# place:#"),
    Case("PUBLISH", "PUBLISH channel message"),
    Case("EVALSHA, one call", "EVALSHA READ 1 key:#", SET),
    Case("EVALSHA, rate limiter", "EVALSHA LIMITER 1 counter:# 60000"),
    Case("EVALSHA, token bucket", "EVALSHA BUCKET 1 bucket:# 100 7 #", keys=10_000),
    Case("EVALSHA, sliding window", "EVALSHA WINDOW 1 window:# 60000 100 request:#", keys=10_000),
    Case(
        "EVALSHA, JSON update",
        "EVALSHA DOCUMENT 1 user:#",
        'SET user:# {"name":"Ada","email":"ada@example.com","tags":["a","b"],"visits":1}',
    ),
    Case("EVALSHA, 100 calls", "EVALSHA LOOP 1 hash:#", keys=100),
]

# For the memory that a key of each type takes.
SHAPES = {
    "string of 32 bytes": SET,
    "string with a TTL": f"{SET} EX 600",
    "hash of 5": "HSET key:#" + "".join(f" field{n} value{n}" for n in range(5)),
    "list of 5": "RPUSH key:#" + " value" * 5,
    "set of 5": "SADD key:#" + "".join(f" member{n}" for n in range(5)),
    "sorted set of 5": "ZADD key:#" + "".join(f" {n} member{n}" for n in range(5)),
    "stream of 1": "XADD key:# * field value",
}

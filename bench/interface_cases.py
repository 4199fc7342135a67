"""What `interfaces.py` measures. In a command, # is the number of the unit of work."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from random import Random

STORE = "bench"
ITEM = "/api/v1/stores/default/partitions/{}/keys/item"


@dataclass
class Work:
    """Commands are parted by semicolons."""

    setup: str
    unit: str
    # For the peers, where they lack the commands: the quickest that they have for the same job.
    peer_setup: str | None = None
    peer_unit: str = ""
    # One unit through an ObjectStore, and the same job through redis-py.
    client: Callable | None = None
    peer_client: Callable | None = None
    # The path that HTTP writes and reads, and the text that it stores there.
    item: tuple[str, str] | None = None
    # On respstore, a command that ends the unit and is given the reply of the one before.
    ending: str = ""


def each(count, template):
    return ";".join(template.replace("@", str(number)) for number in range(count))


def document(size):
    rows = [{"id": number, "name": f"item-{number}", "sold": False} for number in range(size)]
    return {"name": "Ada", "rows": rows}


def text_of(size):
    return json.dumps(document(size), separators=(",", ":"))


def strings(size):
    text = text_of(size)
    return Work("", f"SET key:# {text}; GET key:#", item=(ITEM.format("default"), text))


def hashes(size):
    return Work(each(max(size, 5), "HSET hash field@ value"), "HSET hash field1 #; HGETALL hash")


def streams(size):
    add = f"XADD stream MAXLEN {10 * size} * field value"
    return Work(each(size, add), f"{add}; XREVRANGE stream + - COUNT {size}")


def object_stores(size):
    value, text = document(size), text_of(size)
    return Work(
        "",
        f"OS.STORE {STORE} key:# {text} PX 600000; OS.RETRIEVE {STORE} key:#",
        peer_unit=f"SET key:# {text} PX 600000; GET key:#",
        client=lambda store: (store.store("key", value, ttl=600), store.retrieve("key")),
        peer_client=lambda r: (r.set("key", json.dumps(value), ex=600), json.loads(r.get("key"))),
        item=(ITEM.format(STORE), text),
    )


def locks(size):
    def hold(lock):
        with lock:
            pass

    return Work(
        each(size, f"OS.LOCK {STORE} other:@ LEASE 600000"),
        f"OS.LOCK {STORE} key:# LEASE 30000",
        each(size, "SET other:@ token PX 600000"),
        "SET lock:# token NX PX 30000; DEL lock:#",
        lambda store: hold(store.lock("key")),
        lambda r: hold(r.lock("lock", timeout=30)),
        ending="OS.UNLOCK",
    )


def watermarks(size):
    def run(store):
        with store.watermark("job", 0) as mark:
            mark.advance(mark.value + 1)

    def run_on_peer(r):
        with r.lock("job:turn", timeout=30):
            r.set("job", int(r.get("job") or 0) + 1)

    return Work(
        each(size, f"OS.ADVANCE {STORE} other:@ 1"),
        f"OS.ADVANCE {STORE} mark 0 RESET; OS.ADVANCE {STORE} mark 1# NUMBER",
        each(size, "ZADD marks 1 other:@"),
        "ZADD marks 0 mark; ZADD marks GT 1# mark",
        run,
        run_on_peer,
    )


def cache_hits(size):
    cached = cache(lambda store: store.cached(document))
    return Work(
        f"OS.STORE {STORE} key {text_of(size)}",
        f"OS.CACHEGET {STORE} key",
        f"SET key {text_of(size)}",
        "GET key",
        lambda store: cached(store)(size),
        lambda r: json.loads(r.get("key")),
    )


def json_documents(size):
    write = f"JSON.SET doc $ {text_of(size)}"
    return Work(write, f"{write}; JSON.GET doc")


def bloom_filters(size):
    items = each(size, "#-@").replace(";", " ")
    return Work("BF.RESERVE seen 0.01 100000", f"BF.MADD seen {items}; BF.MEXISTS seen {items}")


def time_series(size):
    return Work(
        "TS.CREATE load DUPLICATE_POLICY last;" + each(size, "TS.ADD heat 1@ @.5"),
        "TS.ADD load * #.5; TS.RANGE heat - +",
    )


def vector_sets(size):
    random = Random(1)

    def vector():
        return f"VALUES 32 {' '.join(f'{random.random():.3f}' for _ in range(32))}"

    return Work(
        ";".join(f"VADD vectors {vector()} item{number}" for number in range(10 + size)),
        f"VADD vectors {vector()} new; VSIM vectors {vector()} COUNT 10; VREM vectors new",
    )


def search(size):
    index = "FT.CREATE ix PREFIX 1 doc: SCHEMA title TEXT year NUMERIC"
    return Work(
        f"{index};" + each(size, "HSET doc:@ title kettle year @"),
        "HSET doc:0 title kettle year #; FT.SEARCH ix kettle",
    )


FEATURES = {
    "strings": strings,
    "hashes": hashes,
    "streams": streams,
    "object-stores": object_stores,
    "locks": locks,
    "watermarks": watermarks,
    "cache": cache_hits,
    "json": json_documents,
    "bloom": bloom_filters,
    "time-series": time_series,
    "vector-sets": vector_sets,
    "search": search,
}
# A size counts a value's rows, a collection's elements, or the other keys that are in use.
SIZES = {"small": 1, "large": 500}

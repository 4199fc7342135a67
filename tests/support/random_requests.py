"""Seeded requests on sorted sets, streams, places and counters: mostly valid, on a few keys.

A template is a request in which `{name}` stands for a random choice from WORDS[name].
"""

import random
import re

WORDS = {
    "z": ["z1", "z1", "z1", "z2", "z2", "z3", "names", "plain", "none"],
    "member": ["a", "b", "c", "d", "e", "aa", '""', "m{n}", "m{n}{n}"],
    "n": list("0123456789"),
    "score": ["{n}", "{n}", "-{n}", "{n}.{n}", "0", "-0", "inf", "-inf", "1e308"],
    "rank": ["{n}", "-{n}", "0", "-1", "{n}{n}", "9223372036854775807"],
    "low": ["{score}", "({score}", "-inf"],
    "high": ["{score}", "({score}", "+inf"],
    "name": ["-", "+", "[{letter}", "({letter}", "[", "({letter}a"],
    "letter": list("abcdefgh"),
    "add": ["", "", "", "NX", "xx", "GT", "LT", "CH", "INCR"],
    "scores": ["", "WITHSCORES"],
    "limit": ["", "LIMIT {n} {rank}", "LIMIT 1 2"],
    "rev": ["", "REV"],
    "end": ["MIN", "MAX"],
    "count": ["", "COUNT {n}", "COUNT 2"],
    "scoring": ["", "WEIGHTS {score} {score}", "AGGREGATE {end}", "aggregate sum"],
    "s": ["s1", "s1", "s1", "s1", "s2"],
    "id": ["{near}", "{near}-0", "{near}-0", "{near}-1"],
    "from": ["-", "-", "{id}", "({id}"],
    "to": ["+", "+", "{id}", "({id}"],
    "exact": ["", "=", "~", "~"],
    "trim": ["MAXLEN {exact} 1{n}", "MINID {exact} {id}", "MAXLEN ~ {n} LIMIT {n}"],
    "field": ["f", "f", "g", "{n}{n}{n}{n}", "x" * 70],
    "group": ["g1", "g1", "g1", "g2"],
    "consumer": ["c1", "c2", "c3"],
    # A larger count may be above the stream's own, which only Redis 8.0 lets stand.
    "read": ["", "", "ENTRIESREAD 0"],
    "claim": ["", "", "FORCE", "JUSTID", "RETRYCOUNT {n}", "LASTID {id}", "TIME 5", "IDLE 9"],
    "idle": ["0", "0", "3600000"],
    "policy": ["", "KEEPREF", "DELREF", "delref", "ACKED", "ACKED"],
    "ids": ["IDS 1 {id}", "IDS 2 {id} {id}", "ids 3 {near} {near} {near}"],
    "message": ["IDMP p{bit} m{n}", "IDMPAUTO p{bit}"],
    "bit": ["0", "1"],
    "mode": ["SILENT", "fail", "FATAL"],
    "release": ["", "", "FORCE", "RETRYCOUNT {n}"],
    "noack": ["", "", "", "NOACK"],
    "g": ["g1", "g1", "g1", "g2", "none"],
    "place": ["{n}.{f} 4{n}.{f}", "-{n}{n}.{f} {n}.{f}", "17{n}.{f} 8.{f}", "-179.{f} 84.{f}"],
    "f": ["{n}{n}{n}"],
    "unit": ["km", "km", "MI", "m", "ft"],
    "reach": ["1{n}", "{n}50", "{n}500", "{n}5000"],
    "centre": ["FROMMEMBER {member}", "FROMLONLAT {place}"],
    "area": ["BYRADIUS {reach} {unit}", "BYBOX {reach} {reach} {unit}"],
    "detail": ["", "WITHDIST", "WITHHASH", "WITHCOORD", "ASC", "DESC", "COUNT {n}", "COUNT 2 ANY"],
    "h": ["h1", "h2", "h3", "h{n}"],
    "element": ["{n}{n}{n}{n}", "element:{n}{n}{n}{n}{n}"],
}

SORTED_SETS = """
ZADD {z} {add} {add} {score} {member}
ZADD {z} {add} {score} {member} {score} {member} {score} {member}
ZADD {z} {n} {member} {n} {member} {n} {member}
ZADD names 0 {letter} 0 {letter}a
SADD plain {member}
ZINCRBY {z} {score} {member}
ZREM {z} {member} {member}
ZCARD {z}
ZSCORE {z} {member}
ZMSCORE {z} {member} {member}
ZRANK {z} {member}
ZREVRANK {z} {member} WITHSCORE
ZCOUNT {z} {low} {high}
ZLEXCOUNT {z} {name} {name}
ZRANGE {z} {rank} {rank} {rev} {scores}
ZRANGE {z} {low} {high} BYSCORE {rev} {limit} {scores}
ZRANGE {z} {name} {name} BYLEX {rev}
ZRANGESTORE z3 {z} {rank} {rank} {rev}
ZRANGESTORE z3 {z} {low} {high} BYSCORE {limit}
ZREVRANGE {z} {rank} {rank} {scores}
ZRANGEBYSCORE {z} {low} {high} {scores} {limit}
ZREVRANGEBYSCORE {z} {high} {low} {limit} {scores}
ZRANGEBYLEX {z} {name} {name} {limit}
ZREVRANGEBYLEX {z} {name} {name} {limit}
ZREMRANGEBYRANK {z} {rank} {n}
ZREMRANGEBYSCORE {z} {score} {score}
ZREMRANGEBYLEX {z} {name} {name}
ZPOPMIN {z}
ZPOPMAX {z} {n}
ZMPOP 2 {z} {z} {end} {count}
ZUNION 2 {z} {z} {scoring} {scoring} {scores}
ZINTER 2 {z} {z} {scoring} {scoring} {scores}
ZDIFF 3 {z} {z} {z} {scores}
ZINTERCARD 2 {z} {z} LIMIT {n}
ZUNIONSTORE z3 2 {z} {z} {scoring}
ZINTERSTORE z3 2 {z} {z} {scoring}
ZDIFFSTORE z3 2 {z} {z}
ZSCAN {z} 0 MATCH m* {count}
ZRANDMEMBER {z} 1000 {scores}
"""

STREAMS = """
XADD {s} {step} f {n}
XADD {s} {step}-* {field} {field}
XADD {s} {step}-0 f {field} g {field}
XADD {s} NOMKSTREAM {id} f 1
XADD {s} {trim} {step} f {field}
XTRIM {s} {trim}
XDEL {s} {id} {id}
XLEN {s}
XRANGE {s} {from} {to} {count}
XREVRANGE {s} {to} {from} {count}
XREAD {count} STREAMS {s} {s} {id} +
XSETID {s} {id} ENTRIESADDED {step} MAXDELETEDID {id}
XGROUP CREATE {s} {group} {id} MKSTREAM {read}
XGROUP CREATE {s} {group} $
XGROUP SETID {s} {group} {id} {read}
XGROUP DESTROY {s} g2
XGROUP CREATECONSUMER {s} {group} {consumer}
XGROUP DELCONSUMER {s} {group} {consumer}
XREADGROUP GROUP {group} {consumer} {count} {noack} STREAMS {s} >
XREADGROUP GROUP {group} {consumer} COUNT 1 STREAMS {s} {s} > >
XREADGROUP GROUP {group} {consumer} {count} STREAMS {s} {id}
XACK {s} {group} {id} {id}
XPENDING {s} {group}
XPENDING {s} {group} IDLE {idle} {from} {to} {n} {consumer}
XPENDING {s} {group} {from} {to} {n}
XCLAIM {s} {group} {consumer} {idle} {id} {id} {claim} {claim}
XAUTOCLAIM {s} {group} {consumer} {idle} {from} {count}
XAUTOCLAIM {s} {group} {consumer} 0 {from} COUNT 1 JUSTID
XINFO GROUPS {s}
XINFO GROUPS {s}
XINFO STREAM {s}
XINFO STREAM {s} FULL {count}
XINFO CONSUMERS {s} {group}
"""

# What Redis 8.6 added to those. Ids that it makes from the clock go to a stream of their own.
STREAMS_8_6 = f"""{STREAMS}\
XADD {{s}} {{policy}} {{trim}} {{step}} f {{field}}
XTRIM {{s}} {{trim}} {{policy}}
XDELEX {{s}} {{policy}} {{ids}}
XACKDEL {{s}} {{group}} {{policy}} {{ids}}
XACKDEL {{s}} {{group}} {{ids}} {{policy}}
XREADGROUP GROUP {{group}} {{consumer}} {{count}} {{noack}} CLAIM {{idle}} STREAMS {{s}} >
XREADGROUP GROUP {{group}} {{consumer}} CLAIM 0 COUNT 2 STREAMS {{s}} {{s}} {{id}} >
XADD once {{message}} * f {{n}} g {{bit}}
XADD once {{message}} MAXLEN {{n}} * g {{bit}} f {{n}}
XCFGSET once IDMP-MAXSIZE {{n}} IDMP-DURATION 50{{bit}}0
XINFO STREAM once
"""
STREAMS_8_8 = f"""{STREAMS_8_6}\
XNACK {{s}} {{group}} {{mode}} {{ids}} {{release}}
XNACK {{s}} {{group}} {{mode}} {{release}} {{ids}}
"""

PLACES = """
GEOADD {g} {place} {member} {place} {member}
GEOADD {g} {add} {place} {member}
GEOPOS {g} {member} {member}
GEOHASH {g} {member} {member}
GEODIST {g} {member} {member} {unit}
GEOSEARCH {g} {centre} {area} {detail} {detail}
GEOSEARCHSTORE g2 {g} {centre} {area} {count}
GEORADIUS {g} {place} {reach} {unit} {detail} {detail}
GEORADIUS {g} {place} {reach} {unit} {detail} STORE g2
GEORADIUS_RO {g} {place} {reach} {unit} {detail}
GEORADIUSBYMEMBER {g} {member} {reach} {unit} {detail}
GEORADIUSBYMEMBER_RO {g} {member} {reach} {unit} {detail}
"""

COUNTERS = f"""
PFADD {{h}} {{element}}
PFADD {{h}} {"{element} " * 30}
PFCOUNT {{h}}
PFCOUNT {{h}} {{h}}
PFMERGE {{h}} {{h}} {{h}}
GET {{h}}
DEL h{{n}}
"""

_ODD_WORDS = ["nonsense", '""', "-1", "0", "1.5", "(", "+", "-", "none", "text", "nan", "COUNT"]


def requests(templates, seed, count):
    """One request in seven has a word dropped, repeated, moved or replaced."""
    rng = random.Random(seed)
    choices = templates.strip().splitlines()
    yield "SET text value"
    for number in range(count):
        step = number // 6 + 1
        words = _fill(rng.choice(choices), rng, step).split()
        first = 2 if words[0] in ("XGROUP", "XINFO") else 1
        if rng.random() < 1 / 7:
            word = words.pop(rng.randrange(first, len(words)))
            for added in rng.choice([[], [word], [word, word], [rng.choice(_ODD_WORDS)]]):
                words.insert(rng.randint(first, len(words)), added)
        yield " ".join(words)


def _fill(template, rng, step):
    def choose(match):
        if match[1] in ("step", "near"):
            return str(step if match[1] == "step" else max(step - rng.randrange(12), 0))
        return _fill(rng.choice(WORDS[match[1]]), rng, step)

    return re.sub(r"\{(\w+)\}", choose, template)

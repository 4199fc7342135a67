"""The words that stand for the values of a usage line.

The pools are small, so that requests often meet what earlier ones wrote. Each has usual words, and
odd ones: limits, near misses and junk.
"""

from typing import NamedTuple

from respstore.formats.rdb.dump import dump_functions, dump_value
from tests.support.wire import words_of


class Pool(NamedTuple):
    usual: list[bytes]
    odd: list[bytes]


def pool(usual, odd=""):
    return Pool(words_of(usual), words_of(odd))


# The stem of the keys that suit each of Redis's command groups.
KEY_STEMS = {
    "string": "text",
    "bitmap": "text",
    "objectstore": "text",
    "list": "list",
    "set": "set",
    "hash": "hash",
    "sorted-set": "zset",
    "stream": "stream",
    "geo": "geo",
    "hyperloglog": "hll",
    "array": "array",
    "vector-set": "vectors",
}
KEYS = {stem: [f"{stem}{n}".encode() for n in range(3)] for stem in KEY_STEMS.values()}
ALL_KEYS = [key for keys in KEYS.values() for key in keys]

# Keys that end in 2 start absent.
STARTING_DATA = [
    words_of(line)
    for line in """
    MSET text0 10 text1 "hello world"
    RPUSH list0 a b c a 1 b
    RPUSH list1 3 1 2 10 -1
    SADD set0 a b c 1
    SADD set1 1 2 10
    HSET hash0 a 1 b 2.5 c text
    HSET hash1 a 10 1 b
    HEXPIREAT hash1 4102444800 FIELDS 1 a
    ZADD zset0 1 a 2 b 2 c 3.5 1
    ZADD zset1 0 a 0 b 0 c 0 d
    XADD stream0 1-1 a 1
    XADD stream0 2-0 b 2
    XADD stream0 3-0 c 3
    XGROUP CREATE stream0 g 0
    XREADGROUP GROUP g ann COUNT 2 STREAMS stream0 >
    XGROUP CREATE stream1 g $ MKSTREAM
    GEOADD geo0 2.35 48.85 a 4.9 52.37 b 2.29 48.86 c
    GEOADD geo1 -0.12 51.5 a 179.9 -16.5 d
    PFADD hll0 a b c
    PFADD hll1 c 1 2
    ARINSERT array0 a 1 2.5 b
    ARMSET array1 1 10 2 a 5 -3 100000 c
    HIMPORT PREPARE pair b a
    VADD vectors0 VALUES 1 2 a SETATTR {}
    VADD vectors0 VALUES 1 -1 b
    VADD vectors1 VALUES 1 3 a NOQUANT
    EXPIREAT list1 4102444800
    EXPIREAT text1 4102444800
    """.strip().splitlines()
]

# The Redis that we compare with has no JSON, so only tests of respstore alone use these.
KEY_STEMS["json"] = "json"
KEYS["json"] = [b"json0", b"json1", b"json2"]
JSON_DATA = [
    [b"JSON.SET", b"json0", b"$", b'{"n":1,"s":"a","b":true,"l":[1,"a",[2]],"o":{"n":2.5,"l":[]}}'],
    [b"JSON.SET", b"json1", b"$", b'[1,{"n":3,"s":""},false]'],
]
# Nor has it the probabilistic types. The filters are full, so that one more item grows them.
SKETCHES = ("bf", "cf", "cms", "topk", "tdigest")
KEY_STEMS |= {group: group for group in SKETCHES}
KEYS |= {group: [f"{group}{n}".encode() for n in (0, 2)] for group in SKETCHES}
SKETCH_DATA = [
    words_of("BF.INSERT bf0 CAPACITY 2 ITEMS a b"),
    words_of("CF.INSERT cf0 CAPACITY 4 ITEMS a b c d e f g h"),
    words_of("CF.DEL cf0 h"),
    words_of("CMS.INITBYDIM cms0 4 2"),
    words_of("CMS.INCRBY cms0 a 2"),
    words_of("TOPK.RESERVE topk0 2 2 2 0.9"),
    words_of("TOPK.ADD topk0 a b c"),
    words_of("TDIGEST.CREATE tdigest0 COMPRESSION 2"),
    words_of("TDIGEST.ADD tdigest0 1 2 3"),
]
# Nor time series. DUMP and COPY leave rules behind, so the first series has none.
KEY_STEMS["timeseries"] = "series"
KEYS["series"] = [b"series%d" % number for number in range(5)]
SERIES_DATA = [
    words_of("TS.ADD series0 10 1.5 DUPLICATE_POLICY last LABELS room hall"),
    words_of("TS.CREATE series1 RETENTION 100 ENCODING UNCOMPRESSED"),
    words_of("TS.CREATE series2 LABELS room hall"),
    words_of("TS.CREATE series3"),
    words_of("TS.CREATERULE series1 series2 AGGREGATION avg 10"),
    words_of("TS.MADD series1 5 1 series1 12 2 series1 14 4"),
]
# Nor suggestions.
KEY_STEMS["suggestion"] = "suggestion"
KEYS["suggestion"] = [b"suggestion0", b"suggestion2"]
SUGGESTION_DATA = [
    words_of("FT.SUGADD suggestion0 a 1.5 PAYLOAD b"),
    words_of("FT.SUGADD suggestion0 b 2"),
]
EVERY_TYPE_DATA = STARTING_DATA + JSON_DATA + SKETCH_DATA + SERIES_DATA + SUGGESTION_DATA

# Large enough for Redis to change its encodings, and for a stream to have several nodes.
_MANY = [b"%d" % number for number in range(-20, 580)]
LARGE_DATA = [
    [b"RPUSH", b"list1", *_MANY],
    [b"SADD", b"set1", *_MANY],
    [b"HSET", b"hash1", *_MANY * 2],
    [b"ZADD", b"zset1", *_MANY],
    [b"PFADD", b"hll1", *[number + bytes([tail]) for number in _MANY for tail in b"abcd"]],
    [b"SETRANGE", b"text1", b"300", b"end"],
    *[[b"XADD", b"stream1", b"%d-*" % (number // 50), b"n", b"1"] for number in range(250)],
]

LIBRARY = b"#!lua name=fuzz\nredis.register_function('run', function(_, args) \
return redis.call(unpack(args)) end)"
_LIBRARY_DUMP = dump_functions([LIBRARY.replace(b"fuzz", b"other").replace(b"run", b"hop")])

_NO_NUMBERS = '"" x 1.5 " 1" "1 " +1 01 -0 0x10 1e2 9223372036854775808 -9223372036854775809'
_LIMITS = "2147483647 2147483648 -2147483649 4294967296 9223372036854775807 -9223372036854775808"
_ODD_FLOATS = 'inf -inf +inf nan -0 1e308 -1e308 1e400 1e-320 1e-400 0x1p2 .5 5. "" " 1" x 1e17'
_MOST = "18446744073709551615"

INTEGER = pool("0 1 1 2 2 3 5 10 -1 -1 -2 -10", f"{_NO_NUMBERS} {_LIMITS} 100")
# For a number that says how much to allocate or to send.
SMALL_INTEGER = pool("0 1 1 2 3 7 8 20 100 -1 -3", f"{_NO_NUMBERS} -9223372036854775808")
FLOAT = pool("0 1 2 3 -1 0.1 2.5 -3.75 1e3", _ODD_FLOATS)
_BINARY_FRACTION = pool("0 1 2 -1 0.5 2.5 -3.75 1e3", 'inf -inf nan -0 0x1p2 .5 5. "" " 1" x 1e17')
TEXT = pool(
    "a a b b c d 1 2 10",
    rf'"" -1 2.5 007 1e2 "a b" "\x00" "\xff\r\n" 9223372036854775807 {"long" * 20}',
)
SCORE_RANGE = pool("-inf +inf 0 1 2 3 (0 (1 (2 (3.5", f"( (inf ((1 [1 {_ODD_FLOATS}")
LEX_RANGE = pool("- + - + [a [b [c (a (b (d", '[ ( "" a +a -a "[\\xff"')
STREAM_ID = pool(
    "0 1-1 1-1 2 2-0 3-0 3-1 4 5-5 7 9-1",
    f'0-0 0-1 - + $ > 1- -1 1-x "" (1 1-1-1 {_MOST} {_MOST}-{_MOST} 5-{_MOST} {_MOST}0 +1 " 1"',
)
NEW_STREAM_ID = Pool(words_of("3-* 4 5-5 5-* 7-* 9-1 9-* 12-* 0-*"), STREAM_ID.odd)
STREAM_RANGE = pool("- - + + 0 2 3-0 9 (1-1 (3 (2-0", f"(- (+ (0-0 ({_MOST}-{_MOST} x 1-* $")
BIT_OFFSET = pool("0 1 7 8 13 100 #0 #1 #3", f"{_NO_NUMBERS} -1 #-1 # 4294967296")
# What never depends on how fast the requests are played.
IDLE_TIME = pool("0 0 0 1000000000", f"{_NO_NUMBERS} -1")
ODD_TIMES = words_of(f"0 -1 -100 {_NO_NUMBERS} 9223372036854775807 -9223372036854775808")

BY_KIND = {
    "int": INTEGER,
    "float": FLOAT,
    "pattern": pool("* * a* ?  *1 [a-c] [^a]* *[01]", r'"" [ [] [a- "\\" "\\a" [c-a] ** *?*'),
    "store": pool("kept kept default", "unknown"),
}

# A name may be qualified by a command, or by a group and perhaps a kind, which then wins.
BY_NAME = {
    "bit": pool("0 1", "2 -1 x"),
    "setbit value": pool("0 1", "2 -1 x"),
    "bitmap offset": BIT_OFFSET,
    "setrange offset": Pool(SMALL_INTEGER.usual, [*SMALL_INTEGER.odd, b"536870912"]),
    "encoding": pool("u1 u4 u8 i5 i8 i16 u63 i64", "u64 i65 i0 u x8 I8 U8"),
    "srandmember count": SMALL_INTEGER,
    "hrandfield count": SMALL_INTEGER,
    "zrandmember count": SMALL_INTEGER,
    "cursor": pool("0", 'x "" 1.5'),
    "type": pool("string list set hash zset stream", "STRING none"),
    "db": pool("0 1 2", "-1 16 x 4294967296"),
    "by-pattern": pool("nosort text* hash*->a", "hash*-> *"),
    "get-pattern": pool("# text* hash*->a", "text0 hash*-> *"),
    "timeout": pool("0.001", '-1 x "" nan inf 1e100'),
    "stream milliseconds": pool("1", "-1 x 0.5"),
    "longitude": pool("2.3 2.36 4 -0.1 -179.9", "180 -180 180.1 x nan"),
    "latitude": pool("48.8 48.87 52 51.4 -16.4", "85.05112878 -85.05112878 86 x"),
    # Radius 0 is left out: where Redis fuses multiply and add, a point is not at 0 from itself.
    "radius": pool("1 10 500 6000 500000", "-1 x 1e9"),
    "sorted-set min": SCORE_RANGE,
    "sorted-set max": SCORE_RANGE,
    "group": pool("g g g g h"),
    "consumer": pool("ann ann bob", '""'),
    "id": STREAM_ID,
    "xadd id": NEW_STREAM_ID,
    "xread id": Pool([*STREAM_ID.usual, b"$", b"+"], STREAM_ID.odd),
    "xreadgroup id": pool("> > > > 0 1-1", "$ + x"),
    "threshold": pool("0 1 2 3 5 120", '2-1 -1 x "" 9223372036854775807'),
    "stream duration": pool("50000 86400", "0 86401 x"),
    "stream maxsize": pool("1 60 500", "0 x"),
    "maxcount": pool("1 3 50", "0 x"),
    "stream start": STREAM_RANGE,
    "stream end": STREAM_RANGE,
    "min-idle-time": IDLE_TIME,
    "xclaim ms": pool("0 5000 2000000000", "-1 x"),
    "serialized-value": Pool([dump_value(b"restored"), dump_value(b"12")], [b"", b"junk" * 4]),
    "restore seconds": INTEGER,
    "restore-asking seconds": INTEGER,
    "function-code": Pool([LIBRARY, LIBRARY.replace(b"run", b"walk")], [b"return 1"]),
    "function|restore serialized-value": Pool([_LIBRARY_DUMP], [b"junk" * 4]),
    "library-name": pool("fuzz", "unknown"),
    "subcommand": pool("TODENSE ENCODING", "x"),
    "prefix": pool("text t x"),
    "os.advance value": pool("5 20 300", "x 2030-01-01"),
    "os.define name": pool("kept extra"),
    "objectstore field": pool("max-entries entry-ttl", "x"),
    "os.alter value": pool("2 500", "-1 x"),
    "port": pool("1"),
    "fieldset": pool("pair", "unknown"),
    "expected": pool('10 10 "hello world" a'),
    "digest": pool("d0698444ed39c832 0123456789abcdef", "short"),
    "bound": pool("-5 0 11 20", f"{_NO_NUMBERS} 9223372036854775807"),
    "num-vertices": pool("3", "2 x"),
    "regex": pool("a ^[0-9]+$ a|c ^.$", '( "" [a'),
    **dict.fromkeys(
        ["array index", "array start", "array end"], pool("0 1 2 3 5 7 20", "-1 x +1 100000")
    ),
    "vadd count": pool("1 1 2", "0 x"),
    "blob": pool(r'"\x00\x00\x80?" "\x00\x00\x00\xc0"', '"" abc'),
    "vadd dimensions": pool("1 2", "0 x"),
    "path": pool(
        "$ . $.n .s $.b $.l .l $..l $..n $..s $.o $.new $[0] $[2] $.* $[?(@.n>1)]", "$[ $.x.y"
    ),
    "json": pool(r"""1 2.5 null '"a"' [] '{"n":null,"k":[7]}'""", "{ x"),
    "json-string": pool(r"""'"a"' '"bcd"'""", "1 x"),
    "json number": pool("1 2 0.5", "x null"),
    **dict.fromkeys(["error_rate", "cms error", "probability", "decay"], pool("0.1 0.5", "0 2 x")),
    **dict.fromkeys(
        ["capacity", "cms width", "topk width", "depth", "topk", "compression"],
        pool("4 8", "0 -1 x"),
    ),
    "iterator": pool("2 3", "0 1 -1 x"),
    "bf data": pool("z", '""'),
    "cf data": pool("z", '""'),
    "timeseries timestamp": pool("10 12 25 40 *", "-1 x"),
    "timeseries policy": pool("last sum block", "x"),
    "timeseries encoding": pool("COMPRESSED UNCOMPRESSED", "x"),
    "timeseries alignment": pool("0 3", "x"),
    **dict.fromkeys(["retention", "time-diff", "timeseries duration"], pool("10 50", "-1 x")),
    **dict.fromkeys(["sample", "addend", "subtrahend", "value-diff"], pool("1 2.5", "x nan")),
    "from-time": pool("- 0 12", "x"),
    "to-time": pool("+ 12 30", "x"),
    "chunk-size": pool("128 4096", "7"),
    "aggregator": pool("avg twa max count", "x"),
    "reducer": pool("sum max", "twa"),
    "label": pool("room floor", '""'),
    "label-value": pool("hall 2", "a,b"),
    "label-filter": pool("room=hall room=(hall,2)", "room= x"),
    "effort": pool("10", "0 x"),
    "links": pool("16 16 4", "3 x"),
}
BY_NAME |= {
    # Left out: indexes of 2^31 and more, which Redis truncates to one that may exist.
    "lset index": Pool(INTEGER.usual, words_of(_NO_NUMBERS)),
    # Left out: counts that put a group ahead of its stream, which only Redis 8.0 lets stand.
    "entries-added": pool("-1", _NO_NUMBERS),
    "entries-read": pool("0 0 -1", f"{_NO_NUMBERS} -2"),
    # Left out: a TTL that overflows when Redis adds the time to it.
    "ttl": pool("0 0 600000000", "-1 x"),
    # Left out: negative offsets, which Redis treats differently in each encoding of a sorted set.
    "sorted-set offset": pool("0 0 1 2 5", f"{_NO_NUMBERS} 9223372036854775807"),
    # Left out: inexact sums, whose digits past the 17th depend on the CPU's long double.
    "string increment:float": _BINARY_FRACTION,
    "hash increment:float": _BINARY_FRACTION,
}
for _names, _model in {
    "index1,index2,destination-db,select index": "db",
    "width,height": "radius",
    "lastid,last-id,max-deleted-id": "id",
}.items():
    BY_NAME |= dict.fromkeys(_names.split(","), BY_NAME[_model])

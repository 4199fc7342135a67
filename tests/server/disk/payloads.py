"""DUMP payloads without their version and checksum."""

import struct

from respstore.values.codecs.encoding import crc64
from respstore.values.codecs.packed import ListpackWriter


def seal(body, version=12):
    body += version.to_bytes(2, "little")
    return body + crc64(body).to_bytes(8, "little")


def string(data):
    return (0x4000 | len(data)).to_bytes(2, "big") + data


def listpack(*elements):
    pack = ListpackWriter()
    for element in elements:
        pack.add(str(element).encode())
    return string(pack.finish())


def ziplist(*entries):
    """Each entry is its encoding byte and what follows it."""
    body = b""
    previous = last = 0
    for entry in entries:
        last = len(body)
        body += (bytes([previous]) if previous < 254 else struct.pack("<BI", 254, previous)) + entry
        previous = len(body) - last
    return string(struct.pack("<IIH", len(body) + 11, last + 10, len(entries)) + body + b"\xff")


def stream_id(milliseconds, sequence):
    return struct.pack(">QQ", milliseconds, sequence)


_INTEGERS = [b"\xf1", b"\xfd", b"\xfe\x80", b"\xc0\x00\x80", b"\xf0\x00\x00\x80"]
_INTEGERS += [b"\xd0\x00\x00\x00\x80", b"\xe0" + bytes(7) + b"\x80"]
_TIME = struct.pack("<q", 1_600_000_000_000)

# Built to the layouts of Redis 6 and before. The tests have the reference read them too.
FROM_OLD_REDIS = {
    "ziplist": b"\x0a" + ziplist(b"\x01a", b"\x41\x2c" + b"x" * 300, *_INTEGERS),
    "list of ziplists": b"\x0e\x02" + ziplist(b"\x01a", b"\xf3") + ziplist(b"\x00"),
    "hash ziplist": b"\x0d" + ziplist(b"\x01a", b"\xf2", b"\x01b", b"\x02hi"),
    "hash zipmap": b"\x09" + string(b"\x02\x01a\x02\x01hi?\x01b\x01\x00c\xff"),
    "zset ziplist": b"\x0c" + ziplist(b"\x01a", b"\x031.5", b"\x01b", b"\xf4"),
    "zset text": b"\x03\x03\x01a\x032.5\x01b\xfe\x01c\xff",
    "old stream": b"\x0f\x01"
    + string(stream_id(1, 1))
    + listpack(2, 0, 1, "f", 0, 2, 0, 0, "v", 4, 0, 1, -1, 1, "g", "w", 6)
    + b"\x02\x02\x00"
    + (b"\x01\x01g\x01\x01\x01" + stream_id(1, 1) + _TIME + b"\x03")
    + (b"\x01\x01c" + _TIME + b"\x01" + stream_id(1, 1)),
}

# As Redis 8.0.2 dumped them.
FROM_REDIS_8 = {
    "string": bytes.fromhex("00c30b3c0361626361e02d02016263"),
    "list": bytes.fromhex("1201021f1f00000005008161020101f178ec03f270110104f4000000000001000009ff"),
    "intset": bytes.fromhex("0b140400000003000000feffffff0100000070110100"),
    "set": bytes.fromhex("140f0f00000003008161028162020301ff"),
    "hash": bytes.fromhex("10121200000004008161020101816202817802ff"),
    "zset": bytes.fromhex("111c1c000000060081610283312e3504816202020181630283696e6604ff"),
    "ttls": bytes.fromhex(
        "1900a891e9990600001d1d00000006008161020101f400a891e9990600000981620202010001ff"
    ),
    "ttls in a table": bytes.fromhex(
        "1800a891e99906000002000162c002010161c3094041017878e03400017878"
    ),
    "stream": bytes.fromhex(
        "1501100000000000000001000000000000000139390000001600020101010101816602000102010001000181"
        "7602040103010101dfff02817602040100010201040101018167028176020601ff0203050101020003010167"
        "010181ffffffffffffffff0100000000000000010000000000000001ec0333d5a201000001010163ec0333d5"
        "a2010000ec0333d5a20100000100000000000000010000000000000001"
    ),
}

"""cjson, cmsgpack, struct, bit and math.random on sound and damaged input, against Redis."""

import json
import random

import msgpack
import pytest

from tests.support.processes import needs_reference
from tests.support.random_values import random_value
from tests.support.wire import Connection, Error

ROUNDS = 300
SHOW = """
    local function show(value)
      if type(value) == 'number' then return value == value and ('%.17g'):format(value) or 'nan' end
      if type(value) ~= 'table' then return type(value) .. ' ' .. tostring(value) end
      local items = {}
      for key, item in pairs(value) do items[#items + 1] = show(key) .. '=' .. show(item) end
      table.sort(items)
      return '{' .. table.concat(items, ',') .. '}'
    end
"""
# C leaves it to the processor what an integer makes of a number beyond its range, so none is.
NUMBERS = "0 1 -1 2 7 31 32 -33 127 128 -128 -129 255 256 65535 2^16 -2^15-1 2^31-1 0.5 -1.5 '12'"
WIDE_NUMBERS = f"{NUMBERS} 2^31 -2^31 -2^31-1 2^32 2^32-1 1234567891 1e14 2^53+2 -2^62 1/3 1e-7"
JSON_PIECES = [
    *'{}[]",:\\ \n\0-+.0159exuEaé',
    "true",
    "null",
    "inf",
    "nan",
    "0x",
    "\\ud83d",
    "\\u00e9",
]


def literal(data):
    return "'" + "".join(f"\\{byte:03}" for byte in data) + "'"


def damaged(chance, data, pieces):
    for _ in range(chance.randrange(3)):
        start = chance.randint(0, len(data))
        data = data[:start] + chance.choice(pieces) + data[start + chance.randrange(3) :]
    return data


def lua_value(chance, depth=0):
    if depth == 3 or chance.random() < 0.25 * (depth + 1):
        odd = (
            "true false nil cjson.null -1/(1/0) 1/0 1e300 2.5e-300 'a/\\0\\127\\200' ('x'):rep(300)"
        )
        return chance.choice(f"{WIDE_NUMBERS} {odd}".split())
    items = [lua_value(chance, depth + 1) for _ in range(chance.choice([0, 1, 2, 3, 17]))]
    key = chance.choice(["", "", "", "a", "[1]", "[4]", "[30]", "[0.5]", "[true]", "[false]"])
    return "{" + ",".join(items[: 3 if key else 17] + [f"{key}=1"] * bool(key)) + "}"


def json_decoding(chance):
    sound = json.dumps(random_value(chance, chance.randint(2, 3))).encode()[:500]
    text = damaged(chance, chance.choice([sound, b"[0]", b"-1"]), [p.encode() for p in JSON_PIECES])
    strictness = f"c.decode_invalid_numbers({chance.choice(['true', 'false'])})"
    return f"(function() local c = cjson.new() {strictness} return c.decode({literal(text)}) end)()"


def unpacking(chance):
    sound = msgpack.packb(random_value(chance, chance.randint(2, 3)))
    markers = [bytes([byte]) for byte in [0, 1, 0x81, 0x90, 0x92, 0xA1, *range(0xC0, 0xDB), 0xFF]]
    text = literal(damaged(chance, sound, markers))
    return chance.choice([f"cmsgpack.unpack({text})", f"cmsgpack.unpack_limit({text}, 2, 1)"])


def packing(chance):
    return f"{chance.choice(['cjson.encode', 'cmsgpack.pack'])}({lua_value(chance)})"


def structs(chance):
    options = "b B h H l L T i I i3 I5 i7 i8 f d x < > ! !2 !4 c2 s".split()
    letters = chance.choices(options, k=chance.randint(0, 5))
    layout = "'" + "".join(letters) + "'"
    values = "".join(f", {chance.choice(WIDE_NUMBERS.split())}" for _ in letters)
    data = literal(chance.choices([0, 0, 1, 127, 128, 200, 255], k=chance.choice([3, 40, 40])))
    calls = [f"pack({layout}{values})", f"unpack({layout}, {data})", f"size({layout})"]
    return f"struct.{chance.choice(calls)}"


def bits(chance):
    names = "band bor bxor lshift rshift arshift rol ror bnot bswap tobit".split()
    operands = [*WIDE_NUMBERS.split(), *[str(chance.getrandbits(32)) for _ in range(30)], "{}"]
    arguments = chance.choices(operands, k=chance.choice([1, 2, 2, 2, 3]))
    return f"bit.{chance.choice(names)}({','.join(arguments)})"


def random_numbers(chance):
    bounds = ",".join(
        chance.choices([n for n in NUMBERS.split() if "31" not in n], k=chance.randrange(3))
    )
    return f"math.randomseed({chance.getrandbits(31)}), math.random({bounds}), math.random()"


@needs_reference
@pytest.mark.parametrize("make", [json_decoding, unpacking, packing, structs, bits, random_numbers])
def test_random_calls(rig, reference_port, make):
    chance = random.Random(1)
    ours = rig.connect()
    with Connection(reference_port) as redis:
        for _ in range(ROUNDS):
            call = make(chance)
            script = f"{SHOW} return show({{{call}}})"
            ours_said, redis_said = ours("EVAL", script, 0), redis("EVAL", script, 0)
            # Of two faults in one value, another may be the first found.
            if make in (packing, unpacking) and isinstance(redis_said, Error):
                assert isinstance(ours_said, Error), call
            else:
                assert ours_said == redis_said, call


@pytest.mark.parametrize("size", [3996, 3997, 3998, 4000, 4001, 8000, 20_000])
def test_values_of_several_chunks_pass_both_ways_in_a_coroutine(rig, size):
    script = """
        return coroutine.wrap(function()
          local unpacked = cmsgpack.unpack(cmsgpack.pack(cjson.decode(ARGV[1])))
          collectgarbage()
          return cjson.encode(unpacked)
        end)()
    """
    for value in ([*range(size)], [[*range(size)], {"a": [True, [1]]}]):
        assert json.loads(rig.connect()("EVAL", script, 0, json.dumps(value))) == value


@needs_reference
@pytest.mark.parametrize("size", [1, 3995, 3997, 4000, 7990])
def test_nils_keep_their_places_in_what_is_unpacked(rig, reference_port, size):
    script = """
        local function summary(list, count)
          local sum = 0
          for index = 1, count do sum = sum + index * (list[index] or -1) end
          return sum
        end
        local list, count = cmsgpack.unpack(ARGV[1]), tonumber(ARGV[3])
        local values = {cmsgpack.unpack(ARGV[2])}
        return {#list, summary(list, count), summary(values, count)}
    """
    ours = rig.connect()
    with Connection(reference_port) as redis:
        for nils in (range(size // 2, size), range(1, size, 3), range(size - 1)):
            items = [None if index in nils else index for index in range(size)]
            packed = (msgpack.packb(items), b"".join(map(msgpack.packb, items)))
            words = ("EVAL", script, 0, *packed, size)
            assert ours(*words) == redis(*words)


def test_cjson_follows_a_change_of_release(rig):
    client = rig.connect()
    script = "return type(cjson.decode_array_with_array_mt)"
    for release, expected in [("8.0", b"nil"), ("8.6", b"function"), ("valkey-9.0", b"nil")]:
        client("CONFIG", "SET", "answer-as", release)
        assert client("EVAL", script, 0) == expected

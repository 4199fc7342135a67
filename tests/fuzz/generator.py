"""Makes requests by walking usage lines, so a new command is covered once it is declared."""

from itertools import pairwise
from random import Random

from respstore.base.releases import Release
from respstore.core.spec.flags import WRITE
from respstore.core.spec.keys import KEY_KINDS
from respstore.core.spec.usage import CHOICE, TOKEN
from respstore.engine import TABLE
from tests.fuzz import vocabulary as words

COMMANDS = {
    command.name: command
    for parent in TABLE.commands()
    for command in parent.subcommands.values() or [parent]
}
# The commands that need a search index, or change no key, are tried in tests/modules/search.
# Search's definitions and the steps of a slot move change no key, and have tests of their own.
WRITES = [
    command
    for command in COMMANDS.values()
    if command.flags & WRITE
    and (command.group != "search" or command.name.startswith("ft.sug"))
    and not command.name.startswith("os.move|")
]

# Scores differ in their last digits, so vector sets have comparisons of their own. The Redis that
# we compare with has no JSON.
_DATA_GROUPS = {*words.KEY_STEMS, "generic"} - {
    "objectstore",
    "vector-set",
    "json",
    "timeseries",
    *words.SKETCHES,
}
_LEFT_OUT = {
    "migrate": "it connects to another server",
    "clusterscan": "it needs cluster mode",
    "pfdebug": "it shows internals",
    "pfselftest": "it is slow and takes no input",
    "object": "it shows internals",
    "wait": "it is about replicas",
    "waitaof": "it is about the disk",
}
# What works on data, and means the same to Redis.
DATA_COMMANDS = [
    command
    for name, command in COMMANDS.items()
    if (command.group in _DATA_GROUPS or name == "echo")
    and name.partition("|")[0] not in _LEFT_OUT
    and not name.endswith("|help")
]
_RARE_COMMANDS = [
    COMMANDS[name]
    for name in "select select select swapdb flushdb watch watch unwatch exec discard".split()
]
# In Redis a VADD breaks a WATCH even when it fails.
_REPEATED_DATA = [request for request in words.STARTING_DATA if request[0] != b"VADD"]
RUN_ARGUMENTS = b"return redis.call(unpack(ARGV))"

_YEAR_2100 = 4_102_444_800
_COUNTERS = ("numkeys", "numfields", "numids")


def commands_of(release):
    """The data commands of a release such as "8.6", so that no request is spent on unknown ones."""
    return [command for command in DATA_COMMANDS if Release(release).has(command.since)]


class Generator:
    """`oddness` is the share of words that are odd, and of requests that are then garbled.

    While `repeatable`, two servers must agree however fast they are: deadlines are past or far off,
    and no data is left that depends on the time or on chance. Otherwise TTLs are minutes.
    """

    def __init__(self, seed, commands=DATA_COMMANDS, repeatable=True, oddness=0.08):
        self.random = Random(seed)
        self._commands = commands
        self._repeatable = repeatable
        self._oddness = oddness

    def sequence(self, count):
        """Starting data, then `count` requests or a few more. It leaves no transaction open."""
        random = self.random
        # A few groups at a time, so that their commands build on each other.
        groups = sorted({command.group for command in self._commands})
        chosen = random.sample(groups, min(len(groups), random.choice([1, 2, 3, 99])))
        commands = [command for command in self._commands if command.group in chosen]
        requests = []
        while len(requests) < count:
            if random.random() < 0.04:
                queued = [self._step(commands) for _ in range(random.randrange(5))]
                end = b"EXEC" if random.random() < 0.9 else b"DISCARD"
                requests += [[b"MULTI"], *[each for step in queued for each in step], [end]]
            else:
                requests += self._step(commands)
        return words.STARTING_DATA + words.LARGE_DATA * (random.random() < 0.15) + requests

    def request(self, command):
        """One request for this command. Most are valid."""
        self._command = command
        self._repeats = self.random.choice([1, 1, 2, 2, 3])
        parts = command.signature().parts
        pieces = [self._expand(part) for part in parts]
        self._fix_counts(parts, pieces)
        if self._is_odd():
            self._disorder(parts, pieces)
        arguments = [word for piece in pieces for word in piece]
        if arguments and self._is_odd(0.5):
            self._garble(arguments)
        request = [*command.name.upper().encode().split(b"|"), *arguments]
        return self._with_fitting_words(request)

    def _step(self, commands):
        random = self.random
        if random.random() < 0.02:
            return [self.request(random.choice(_RARE_COMMANDS))]
        if random.random() < 0.04:
            return [random.choice(_REPEATED_DATA)]
        request = self.request(random.choice(commands))
        step = [request]
        # Only in a script does Redis promise an order for a set that SORT is told not to sort.
        is_unsorted = request[0].startswith(b"SORT") and any(
            word.upper() == b"BY" and b"*" not in pattern for word, pattern in pairwise(request)
        )
        if random.random() < 0.04 or (is_unsorted and self._repeatable):
            step = [[b"EVAL", RUN_ARGUMENTS, b"0", *request]]
        if self._repeatable and len(request) > 1:
            step = _preparation(request) + step + [[b"DEL", k] for k in _left_to_chance(request)]
        return step

    def _is_odd(self, weight=1):
        return self.random.random() < self._oddness * weight

    def _expand(self, part):
        if part.optional and self.random.random() < 0.55:
            return []
        repeats = 1
        if part.repeated:
            # Mostly the same within a request: keys must match their weights or their ids.
            repeats = self.random.randint(1, 4) if self._is_odd() else self._repeats
        return [word for _ in range(repeats) for word in self._expand_once(part)]

    def _expand_once(self, part):
        if part.kind == CHOICE:
            return self._expand(self.random.choice(part.parts))
        if part.parts:
            return [word for child in part.parts for word in self._expand(child)]
        if part.kind != TOKEN:
            return [self._value(part)]
        if part.name == "*" and self._repeatable:
            return [b"20-*"]
        return [(part.name.lower() if self._is_odd() else part.name).encode()]

    def _value(self, part):
        command, name = self._command, part.name
        if part.kind in KEY_KINDS:
            return self._key()
        in_group = f"{command.group} {name}"
        for label in (f"{command.name} {name}", f"{in_group}:{part.kind}", in_group, name):
            if label in words.BY_NAME:
                return self._pick(words.BY_NAME[label])
        if part.kind == "time" or name in ("seconds", "milliseconds"):
            return self._time(part)
        return self._pick(words.BY_KIND.get(part.kind, words.TEXT))

    def _key(self):
        command, keys = self._command, words.ALL_KEYS
        if self._is_odd(1.5):
            if command.group == "geo":
                # Small scores all mean one place, and the order of equal distances is not promised.
                keys = [key for key in keys if key not in words.KEYS["zset"]]
        elif command.name.startswith("sort"):
            keys = words.KEYS["list"] + words.KEYS["set"] + words.KEYS["zset"]
        elif command.group in words.KEY_STEMS:
            keys = words.KEYS[words.KEY_STEMS[command.group]]
        return self.random.choice(keys)

    def _pick(self, pool):
        return self.random.choice(pool.odd if pool.odd and self._is_odd() else pool.usual)

    def _time(self, part):
        random = self.random
        if self._is_odd():
            return random.choice(words.ODD_TIMES)
        unit = 1000 if "milli" in part.name else 1
        if part.kind == "time":
            return b"%d" % (unit * random.choice([1, *range(_YEAR_2100 - 3, _YEAR_2100 + 4)]))
        # Far apart, as GT and LT would tell two equal TTLs apart by when each was set.
        minutes = random.randrange(1, 10**6) * 20 if self._repeatable else random.randint(5, 15)
        return b"%d" % (unit * 60 * minutes)

    def _fix_counts(self, parts, pieces):
        for index, part in enumerate(parts):
            if part.name in _COUNTERS and not self._is_odd():
                width = parts[index + 1].least_words_if_given()
                pieces[index] = [b"%d" % (len(pieces[index + 1]) // width)]

    def _disorder(self, parts, pieces):
        """Shuffle the options, and perhaps give one of them twice."""
        places = [index for index, part in enumerate(parts) if part.optional]
        for place in places:
            if self.random.random() < 0.3:
                pieces[place] = pieces[place] + self._expand_once(parts[place])
        shuffled = self.random.sample([pieces[place] for place in places], len(places))
        for place, piece in zip(places, shuffled, strict=True):
            pieces[place] = piece

    def _garble(self, arguments):
        place = self.random.randrange(len(arguments))
        how = self.random.randrange(3)
        if how == 0:
            del arguments[place]
        elif how == 1:
            del arguments[place:]
        else:
            arguments.insert(place + 1, b"junk")

    def _with_fitting_words(self, request):
        """Redraw the words whose meaning depends on the rest of the request."""
        name = self._command.name
        options = {word.upper() for word in request}
        if self._repeatable and name.startswith("sort") and b"BY" in options:
            # Redis leaves the order of elements with equal ALPHA weights to its hash table.
            return [word for word in request if word.upper() != b"ALPHA"]
        if name == "set" and not all(map(_is_whole_digest_option, pairwise(request))):
            # Redis answers twice, with the old value and then with the error.
            return [word for word in request if word.upper() != b"GET"]
        if b"FIELDS" in options:
            # As the number of fields, the largest int crashes Redis 8.6.3.
            return [b"100000" if word == b"2147483647" else word for word in request]
        start = 3 if name == "zrangestore" else 2
        pool = words.LEX_RANGE if name.startswith("z") and "lex" in name else None
        if name in ("zrange", "zrangestore"):
            pool = words.SCORE_RANGE if b"BYSCORE" in options else words.INTEGER
            pool = words.LEX_RANGE if b"BYLEX" in options else pool
        if pool and len(request) > start + 1:
            request[start : start + 2] = [self._pick(pool), self._pick(pool)]
        return request


def stores_distances(request):
    """The last digits of a distance depend on whether a compiler fused multiply and add."""
    return b"STOREDIST" in [word.upper() for word in request]


def _is_whole_digest_option(pair):
    option, digest = pair
    return option.upper() not in (b"IFDEQ", b"IFDNE") or len(digest) == 16


def _preparation(request):
    """A range by member is defined only where all scores are equal."""
    if request[0].endswith((b"BYLEX", b"LEXCOUNT")) or b"BYLEX" in map(bytes.upper, request):
        keys = [word for word in request if word in words.KEYS["zset"] + words.KEYS["geo"]]
        return [[b"ZUNIONSTORE", key, b"1", key, b"WEIGHTS", b"0"] for key in keys]
    return []


def _left_to_chance(request):
    """The keys in which two correct servers may now differ."""
    # A record of an entry this old has expired, and Redis counts it until its next sweep.
    if request[0] in (b"SPOP", b"XIDMPRECORD"):
        return [request[1]]
    if stores_distances(request):
        return [word for word in request if word in words.ALL_KEYS]
    return []

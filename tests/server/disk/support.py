"""An engine on real files with no thread or socket, and data of every kind to put in it."""

from respstore.base.clock import Clock
from respstore.config.loader import load_mapping
from respstore.engine import Engine
from respstore.server.disk import Disk
from tests.server.disk.fake_disk import FakeLoop
from tests.support.paths import TEST_DATA
from tests.support.rig import WAITING, RecordingHost, RigClient
from tests.support.wire import Error

DATA = TEST_DATA
# The first second of the year 2200.
FAR_MS = 7_258_118_400_000
LIBRARY = "#!lua name=lib\nredis.register_function('answer', function() return 42 end)"


class DiskRig:
    """Call it with a request. Leaving a `with` block is a clean stop, and `kill` is not."""

    def __init__(self, folder, clock=None, files=None, load=True, **directives):
        self.clock = clock or Clock()
        self.host = RecordingHost()
        self.loop = FakeLoop()
        config = load_mapping({"dir": str(folder), **directives})
        self.engine = Engine(config, self.clock, self.host)
        self.disk = Disk(self.engine, self.loop, files, self.loop.make_worker)
        try:
            self.disk.open()
            if load:
                self.finish_loading(self.disk.load_in_slices())
        except BaseException:
            self.disk.close()
            raise
        self.client = RigClient(self)

    def finish_loading(self, slices):
        for _ in slices:
            pass
        self.engine.start()

    def __call__(self, *request):
        reply = self.client(*request)
        self.loop.settle()
        return self.client.read() if reply is WAITING else reply

    def advance(self, milliseconds):
        self.clock.advance(milliseconds)
        self.engine.catch_up()
        self.loop.settle()

    def info(self, field):
        return self.disk.info("persistence")[field]

    def logged(self, text):
        return any(text in line for line in self.host.lines)

    def kill(self):
        self.disk.folder.unlock()
        if self.disk._log is not None:
            self.disk._log._file.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.disk.prepare_shutdown(None)
        self.disk.close()


def fill(send, field_ttls=True, functions=True):
    """Make a value in each encoding that Redis has."""
    numbers = [0, 127, 128, -1, -4096, 4096, 2**15, -(2**23), 2**23, 2**31, 2**63 - 1, -(2**63)]
    texts = [b"", b"007", b"\x00\xff\r\n", "a" * 63, "b" * 64, "c" * 200, "d" * 5000, "e" * 17000]
    many = [f"m{number}" for number in range(600)]
    requests = [
        *[("SET", f"string:{index}", text) for index, text in enumerate(numbers + texts)],
        ("SET", "expiring", "v"),
        ("PEXPIREAT", "expiring", FAR_MS),
        ("SETRANGE", "edited", 5, "x"),
        ("PFADD", "hyperloglog", *many[:20]),
        ("RPUSH", "list:small", *numbers),
        ("RPUSH", "list:large", *texts, *many, *texts),
        ("PEXPIREAT", "list:small", FAR_MS + 1),
        *[("SADD", f"set:{bits}", 1, -(2 ** (bits - 1)), 5) for bits in (16, 32, 64)],
        ("SADD", "set:small", "a", 1, "b"),
        ("SADD", "set:large", *many),
        ("HSET", "hash:small", *numbers),
        ("HSET", "hash:large", *many, *texts),
        ("ZADD", "zset:small", 1.5, "a", "inf", "b", "-inf", 7, -3, "c", 1e300, "d"),
        ("ZADD", "zset:large", *[word for m in many[:200] for word in (len(m) / 3, m)]),
        *[("XADD", "stream", f"{n // 2 + 1}-{n % 2 * 9}", f"f{n % 3}", n) for n in range(150)],
        ("XADD", "stream", f"{2**64 - 2}-{2**64 - 2}", "a", "", "b", "x" * 100),
        ("XDEL", "stream", "1-0", "30-9"),
        ("XGROUP", "CREATE", "stream", "idle", "$"),
        ("XGROUP", "CREATE", "stream", "busy", "0"),
        ("XREADGROUP", "GROUP", "busy", "one", "COUNT", 3, "STREAMS", "stream", ">"),
        ("XREADGROUP", "GROUP", "busy", "two", "COUNT", 2, "STREAMS", "stream", ">"),
        ("XACK", "stream", "busy", "2-0"),
        ("XGROUP", "CREATE", "stream:empty", "group", "$", "MKSTREAM"),
        *[("FUNCTION", "LOAD", LIBRARY)] * functions,
        ("SELECT", 5),
        ("SET", "elsewhere", "v"),
        ("SELECT", 0),
    ]
    if field_ttls:
        requests += [
            ("HSET", "ttls:small", "a", 1, "b", 2, "c", 3),
            ("HPEXPIREAT", "ttls:small", FAR_MS, "FIELDS", 2, "a", "c"),
            ("HSET", "ttls:large", *many[:10], "long", "x" * 100),
            ("HPEXPIREAT", "ttls:large", FAR_MS, "FIELDS", 1, "m0"),
            ("HPEXPIREAT", "ttls:large", FAR_MS + 5, "FIELDS", 1, "long"),
        ]
    for request in requests:
        reply = send(*request)
        assert not isinstance(reply, Error), (request, reply)


def fill_stores(send):
    for request in [
        "OS.DEFINE bounded max-entries 3 entry-ttl 36500 entry-ttl-unit days",
        "OS.DEFINE numbered db 3 entry-ttl 36500 entry-ttl-unit days",
        "OS.DEFINE transient persistent no",
        "OS.DEFINE * alias hidden",
        *[f"OS.STORE bounded {key} v" for key in "abcdb"],
        "OS.STORE bounded own v PX 3000000000000",
        "OS.STORE numbered k v",
        "OS.STORE transient k never-on-disk",
    ]:
        assert not isinstance(send(request), Error)


def describe(send):
    """All the data in the databases that `fill` uses, as clients see it."""
    found = {"function": send("FCALL answer 0")}
    for number in (5, 0):
        send("SELECT", number)
        for key in send("KEYS *"):
            found[number, key] = (send("PEXPIRETIME", key), describe_value(send, key))
    return found


def describe_value(send, key):
    kind = send("TYPE", key)
    if kind == "hash":
        fields = sorted(send("HKEYS", key))
        deadlines = send("HPEXPIRETIME", key, "FIELDS", len(fields), *fields)
        return fields, send("HMGET", key, *fields), deadlines
    if kind == "stream":
        groups = [group[:8] for group in send("XINFO", "GROUPS", key)]
        pending = [send("XPENDING", key, group[1], "-", "+", 100) for group in groups]
        owners = [(entry[0], entry[1], entry[3]) for entries in pending for entry in entries]
        info = send("XINFO", "STREAM", key)
        return info[:2], info[6:14], groups, owners, send("XRANGE", key, "-", "+")
    if kind == "set":
        return sorted(send("SMEMBERS", key))
    if kind == "zset":
        return send("ZRANGE", key, 0, -1, "WITHSCORES")
    if kind == "list":
        return send("LRANGE", key, 0, -1)
    return send("PFCOUNT", key) if key == b"hyperloglog" else send("GET", key)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def log_of(folder):
    return max((folder / "respstore-data").glob("log-*.log"))


def flip(path, text):
    data = bytearray(path.read_bytes())
    data[data.index(text)] ^= 1
    path.write_bytes(data)


def write_three(folder, **directives):
    send = DiskRig(folder, **directives)
    for word in ("first", "second", "third"):
        assert send("SET", word, word) == "OK"
    return send

from respstore.config import Config, ConfigError, load_config
from respstore.config.directive import IMMUTABLE, INSTANCE
from respstore.config.settings import BY_NAME
from respstore.core.hooks import Service
from tests.support.processes import ServerProcess, needs_reference, redis_process
from tests.support.rig import Rig
from tests.support.wire import Error

# Defaults that differ from Redis's on purpose, or from one run to the next.
OUR_OWN = {
    "propagation-error-behavior",
    "appendonly",
    "appendfsync",
    "bind",
    "client-output-buffer-limit",
    "dir",
    "port",
    "save",
}


def as_dict(flat):
    return {name.decode(): value for name, value in zip(flat[::2], flat[1::2], strict=True)}


@needs_reference
def test_every_directive_of_redis_exists_with_its_default(tmp_path, rig):
    with redis_process(tmp_path) as redis, redis.connect() as connection:
        theirs = as_dict(connection("CONFIG GET *"))
    ours = as_dict(rig.connect()("CONFIG GET *"))
    assert {name for name in theirs if ours.get(name) != theirs[name]} <= OUR_OWN


def test_get_and_set(same_as_redis):
    same_as_redis("""
        CONFIG SET maxmemory-samples 7 LUA-TIME-LIMIT 4000 repl-backlog-size 2MB
        ~~ CONFIG GET MAXMEMORY-samples maxmemory-s* busy-reply-threshold repl-backlog-siz?
        CONFIG SET maxmemory-samples 5 busy-reply-threshold 5000 repl-backlog-size 1mb
        CONFIG GET key-load-delay
        CONFIG GET key-load-dela?
        CONFIG GET nope
        CONFIG SET maxmemory-samples 9 nope 1
        CONFIG SET maxmemory-samples 9 maxmemory x
        CONFIG SET maxmemory-samples 9 MAXMEMORY-SAMPLES 9
        CONFIG SET maxmemory-samples 9 odd
        CONFIG SET maxmemory-samples 65
        CONFIG GET maxmemory-samples
        CONFIG SET Databases 1
        CONFIG SET dir /
        CONFIG SET dbfilename other.rdb
        ? CONFIG SET maxmemory-policy nope
        CONFIG SET maxmemory-clients 101%
        CONFIG SET protected-mode maybe
        CONFIG SET save 1
        CONFIG SET client-output-buffer-limit "master 1 1 1"
        CONFIG SET shutdown-on-sigint "save nosave"
        CONFIG SET latency-tracking-info-percentiles 101
        ? CONFIG SET notify-keyspace-events Q
        CONFIG SET notify-keyspace-events nEKxg
        CONFIG GET notify-keyspace-events
        CONFIG SET notify-keyspace-events AKnm
        CONFIG GET notify-keyspace-events
        CONFIG SET notify-keyspace-events ""
        CONFIG REWRITE
    """)


def test_every_value_that_get_gives_can_be_set(rig):
    client = rig.connect()
    before = as_dict(client("CONFIG GET *"))
    for name, value in before.items():
        reply = client("CONFIG", "SET", name, value)
        assert reply == "OK" or BY_NAME[name].access in reply
    assert as_dict(client("CONFIG GET *")) == before


def test_a_setting_that_cannot_be_applied_takes_the_others_back(rig):
    class Listener(Service):
        def configure(self):
            if self.instance.config.port == 1:
                raise ConfigError("Unable to listen on this port.")

    rig.engine.instance.service(Listener)
    client = rig.connect()
    assert "argument 'port') - Unable to listen" in client("CONFIG SET maxmemory 1 port 1")
    assert client("CONFIG GET maxmemory port") == [b"maxmemory", b"0", b"port", b"6379"]
    assert client("SET k v") == "OK"


def test_file_names_stay_fixed_whatever_the_config_allows():
    client = Rig(enable_protected_configs="yes").connect()
    for name in ("dir", "dbfilename", "tls-key-file", "appendfilename", "logfile", "aclfile"):
        assert isinstance(client("CONFIG", "SET", name, "other"), Error)


def test_rewrite_saves_what_was_set(tmp_path, rig):
    path = tmp_path / "a.conf"
    path.write_text("# mine\n")
    rig.engine.instance.config.file = str(path)
    client = rig.connect()
    client("CONFIG", "SET", "masterauth", b'a\nb "\xff')
    assert client("CONFIG REWRITE") == "OK"
    assert path.read_text().startswith("# mine\n")
    assert load_config([str(path)]).masterauth == 'a\nb "\udcff'
    path.unlink()
    assert client("CONFIG REWRITE") == "ERR Rewriting config file: No such file or directory"


def test_rewrite_saves_an_altered_store_in_its_line(tmp_path):
    path = tmp_path / "a.conf"
    path.write_text("store a max-entries 5\nstore * alias p\nstore b\nstore c\nstore d\n# end\n")
    arguments = [path, "--store", "d", "entry-ttl", "9"]
    with ServerProcess(tmp_path, *arguments) as server, server.connect() as client:
        client("OS.ALTER a max-entries 1000")
        client("OS.ALTER", client("OS.DEFINE * alias p"), "max-entries", 7)
        for number in range(100):
            client("OS.STORE", "a", number, "value")
        path.write_text(path.read_text().replace("store b", "store b entry-ttl 3"))
        assert client("CONFIG REWRITE") == "OK"
    assert path.read_text().splitlines()[:6] == [
        "store a max-entries 1000",
        "store * alias p",
        "store b entry-ttl 3",
        "store c",
        "store d entry-ttl 9",
        "# end",
    ]
    with ServerProcess(tmp_path, path) as server, server.connect() as client:
        assert len(client("OS.RETRIEVEALLKEYS a")) == 100
        assert client("OS.DEFINE * alias p max-entries 7").startswith(b"private-")


def test_a_service_follows_every_directive_that_it_reads():
    read = set()

    class Watched(Config):
        def __getattribute__(self, attribute):
            read.add(attribute.replace("_", "-"))
            return super().__getattribute__(attribute)

    rig = Rig(maxmemory="1mb", maxmemory_policy="allkeys-lfu", requirepass="secret")
    instance = rig.engine.instance
    instance.config.__class__ = Watched
    steps = [(each.configure, each.follows) for each in instance.services if each.follows]
    for configure, followed in [(instance._configure_own, INSTANCE), *steps]:
        read.clear()
        configure()
        changeable = [name for name in read if name in BY_NAME and not BY_NAME[name].access]
        assert all(BY_NAME[name].followers & followed for name in changeable), configure


def test_an_announced_hostname_cannot_break_a_line_of_cluster_nodes(same_as_redis):
    same_as_redis(f"""
        CONFIG SET cluster-announce-hostname "two words"
        CONFIG SET cluster-announce-hostname {"x" * 256}
        CONFIG SET cluster-announce-hostname node-1.example.com
        CONFIG SET cluster-announce-hostname ""
    """)


@needs_reference
def test_what_get_lists_can_be_set_back_unless_redis_too_refuses(rig, tmp_path):
    """Programs copy settings this way, and know which of Redis's to pass over."""
    with redis_process(tmp_path) as redis, redis.connect() as connection:
        known = as_dict(connection("CONFIG GET *"))
    listed = as_dict(rig.connect()("CONFIG GET *"))
    fixed = {name for name in listed if BY_NAME[name].access == IMMUTABLE}
    assert fixed <= known.keys(), "declare it with hidden=True"

import pickle
import warnings
from datetime import timedelta
from uuid import UUID

import pytest
import redis
import redis.asyncio

import respstore
from respstore.client import (
    InvalidKey,
    KeyAlreadyExists,
    KeyNotFound,
    NullValue,
    ObjectStore,
    PolicyConflictWarning,
    Reconnect,
    StoreExists,
    StoreNotAvailable,
    ValueTooLarge,
)


@pytest.mark.parametrize("decode_responses", [False, True])
@pytest.mark.parametrize("protocol", [2, 3])
@pytest.mark.parametrize("in_process", [False, True])
def test_everything_works_on_each_kind_of_client(server, in_process, protocol, decode_responses):
    options = {"protocol": protocol, "decode_responses": decode_responses}
    client = server.client(**options) if in_process else redis.Redis(port=server.port, **options)
    with client, ObjectStore(client, "s", max_entries=9) as store:
        store.store("é", {"a": b"\xff"})
        client.execute_command("OS.STORE", "s", b"\xff", b"\xfe")
        assert store.retrieve("é") == {"a": b"\xff"}
        assert store.contains("é") is True and store.contains("other") is False
        assert store.retrieve_all() == {"é": {"a": b"\xff"}, "\udcff": b"\xfe"}
        assert sorted(store.retrieve_all_keys()) == ["é", "\udcff"]
        store.remove("\udcff")
        assert store.info().items() >= {"entries": 1, "max-entries": 9, "mode": "classic"}.items()
        store.clear()
        with pytest.raises(KeyNotFound, match=r"^store 's' has no key 'é'$"):
            store.retrieve("é")
        with store.lock("k") as held:
            held.store("k", 1)
        with store.watermark("mark", default=0) as mark:
            mark.advance(2)
        runs = []
        cached = store.cached(lambda: runs.append(1))
        assert (cached(), cached(), runs) == (None, None, [1])


def test_the_public_names_are_at_the_top_level():
    for name in respstore.client.__all__:
        assert getattr(respstore, name) is getattr(respstore.client, name)


def test_with_no_name_it_is_database_0(server, plain):
    ObjectStore(server.url).store("k", "v")
    assert plain.get("k") == b'"v"'


def test_defaults_are_returned_and_never_stored(store):
    assert store.retrieve("k", default=None) is None
    assert store.retrieve("k", default=object) is object
    assert store.retrieve_all_keys() == []


def test_each_error_code_has_its_class(server, store):
    store.store("k", 1)
    small = ObjectStore(server.url, "small", max_value_size=3)
    for error, call in [
        (NullValue, lambda: store.store("k", None)),
        (InvalidKey, lambda: store.store(" ", 1)),
        (InvalidKey, lambda: store.retrieve(None, default=1)),
        (KeyAlreadyExists, lambda: store.store("k", 2, fail_if_present=True)),
        (KeyNotFound, lambda: store.remove("other")),
        (ValueTooLarge, lambda: small.store("k", 1234)),
        (StoreNotAvailable, lambda: ObjectStore(server.url, "unknown").contains("k")),
    ]:
        with pytest.raises(error) as raised:
            call()
        assert type(raised.value) is error
    store.store("k", None, fail_on_null_value=False)
    assert store.retrieve("k") == 1


def test_numbers_and_uuids_are_keys_by_their_text(store):
    store.store(7, "a")
    store.store(UUID(int=1), "b")
    assert store.retrieve_all() == {"7": "a", str(UUID(int=1)): "b"}


def test_times_are_timedeltas_or_seconds(server):
    server.clock.freeze()
    store = ObjectStore(server.url, "s", entry_ttl=timedelta(minutes=50))
    for key, ttl in {
        "tiny": 1e-9,
        "seconds": 1.5,
        "delta": timedelta(hours=1),
        "none": None,
    }.items():
        store.store(key, 1, ttl=ttl)
    for seconds, left in [(1, "delta none seconds"), (1, "delta none"), (3000, "delta"), (600, "")]:
        server.clock.advance(seconds)
        assert sorted(store.retrieve_all_keys()) == left.split()
    with pytest.raises(ValueError, match="ttl must be a positive time"):
        store.store("k", 1, ttl=0)


def test_a_codec_replaces_json(server, store):
    ObjectStore(server.url, "s", codec=pickle).store("k", {1, 2})
    assert pickle.loads(store.retrieve("k")) == {1, 2}


def test_every_policy_field_reaches_the_server(server):
    policy = {"persistent": False, "max_entries": 5, "db": 3, "alias": "A", "rate_limit": 1000}
    info = ObjectStore(
        server.url,
        "s",
        entry_ttl=timedelta(hours=2),
        rolling_window=90,
        expiration_interval=60,
        **policy,
    ).info()
    assert info.items() >= {
        "persistent": "no", "max-entries": 5, "db": 3, "alias": "A", "rate-limit": 1000,
        "entry-ttl": 7200, "rolling-window": 90, "entry-ttl-unit": "seconds",
        "expiration-interval": 1, "expiration-interval-unit": "minutes",
    }.items()  # fmt: skip


def test_the_same_policy_in_other_units_is_no_conflict(server, plain):
    plain.execute_command("OS.DEFINE s entry-ttl 3000")
    assert ObjectStore(server.url, "s", entry_ttl=timedelta(minutes=50), on_conflict="raise").info()


def test_on_conflict(server):
    ObjectStore(server.url, "s", max_entries=1, entry_ttl=60).store("k", 1)
    with pytest.warns(PolicyConflictWarning, match="'s'"):
        kept = ObjectStore(server.url, "s", max_entries=2)
    assert kept.info()["max-entries"] == 1
    with pytest.raises(StoreExists):
        ObjectStore(server.url, "s", max_entries=2, on_conflict="raise")
    altered = ObjectStore(server.url, "s", max_entries=2, on_conflict="alter")
    assert altered.info().items() >= {"max-entries": 2, "entry-ttl": None, "entries": 1}.items()


def test_a_new_connection_does_not_undo_an_operators_change(server, plain):
    store = ObjectStore(server.url, "s", max_entries=1, on_conflict="alter")
    plain.execute_command("OS.ALTER s max-entries 5")
    store.close()
    with warnings.catch_warnings(action="error"):
        assert store.info()["max-entries"] == 5


def test_private_stores(server):
    first, second = (ObjectStore(server.url, "*", persistent=False) for _ in range(2))
    first.store("k", 1)
    first.close()
    assert first.name not in ("*", second.name)
    assert first.contains("k") and not second.contains("k")
    ObjectStore(server.url, "*", alias="Mine").store("k", 2)
    assert ObjectStore(server.url, "*", alias="Mine").retrieve("k") == 2


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"entry_tll": 1}, TypeError, "entry_tll"),
        ({"entry_ttl": "1"}, TypeError, "timedelta or a number"),
        ({"entry_ttl": -1}, redis.ResponseError, "negative"),
        ({"on_conflict": "ignore"}, ValueError, "on_conflict"),
        ({"replicas": -1}, ValueError, "replicas"),
    ],
)
def test_bad_arguments_are_refused_by_the_constructor(server, options, error, message):
    with pytest.raises(error, match=message):
        ObjectStore(server.url, "s", **options)


def test_an_async_client_is_refused(server):
    with pytest.raises(TypeError, match=r"not redis\.asyncio"):
        ObjectStore(redis.asyncio.Redis(port=server.port))


def test_a_wrong_password_is_not_waited_out(server, plain):
    plain.config_set("requirepass", "right")
    store = ObjectStore(redis.Redis(port=server.port, password="wrong"), reconnect=Reconnect())
    with pytest.raises(redis.AuthenticationError):
        store.contains("k")

"""OS.LOCKS and OS.BREAK."""

import pytest

from tests.support.rig import WAITING, Rig


@pytest.fixture
def rig():
    return Rig(store=["s db 1", "other"])


def locks(client, *store):
    entries = client("OS.LOCKS", *store)
    return [dict(zip(map(bytes.decode, flat[::2]), flat[1::2], strict=True)) for flat in entries]


def logged_in(rig, rules):
    client = rig.connect()
    assert client(f"ACL SETUSER app on nopass +@all -@admin {rules}") == "OK"
    client("AUTH app any")
    return client


def test_locks_and_fills_are_listed_oldest_first_with_holder_age_and_waiters(rig):
    holder, admin = rig.connect(), rig.connect()
    holder("CLIENT SETNAME worker-1")
    token = holder("OS.LOCK s k LEASE 5000 BOUND")
    rig.advance(700)
    holder("OS.CACHEGET s page")
    holder("OS.LOCKSTORE other")
    for request in ("OS.LOCK s k", "OS.RETRIEVE s k", "OS.CACHEGET s page", "OS.LOCKSTORE other"):
        assert rig.connect()(request) is WAITING
    first, fill, whole = locks(admin)
    del first["client-addr"]
    assert first == {
        "store": b"s",
        "key": b"k",
        "kind": b"key",
        "token": token,
        "user": b"default",
        "client-id": holder.session.id,
        "client-name": b"worker-1",
        "bound": 1,
        "age-ms": 700,
        "lease-ms": 4300,
        "waiters": 2,
    }
    assert (fill["kind"], fill["key"], fill["waiters"]) == (b"fill", b"page", 1)
    assert (whole["kind"], whole["key"], whole["waiters"]) == (b"store", None, 1)
    assert locks(admin, "other") == [whole]
    assert admin("OS.LOCKS missing").startswith("OS:STORE_NOT_AVAILABLE")


def test_a_user_sees_only_keys_that_it_may_read_and_tokens_that_it_may_use(rig):
    admin, app = rig.connect(), logged_in(rig, "~app:* store:s")
    for request in ("OS.LOCK s app:1", "OS.LOCK s secret", "OS.LOCK other app:1"):
        admin(request)
    token = app("OS.LOCK s app:2")
    seen = [(each["key"], each["token"]) for each in locks(app)]
    assert seen == [(b"app:1", None), (b"app:2", token)]
    assert locks(admin)[-1]["token"] is None
    assert app("OS.LOCKS other").startswith("NOPERM")
    assert app("OS.BREAK s app:1").startswith("NOPERM")


def test_the_name_of_a_private_store_is_not_given_away(rig):
    admin, app = rig.connect(), logged_in(rig, "~*")
    name = admin("OS.DEFINE * alias jobs")
    admin("OS.LOCK", name, "k")
    assert (locks(app), len(locks(app, name))) == ([], 1)
    assert locks(admin)[0]["store"] == b"jobs"


@pytest.mark.parametrize("claim", ["OS.LOCK s k", "OS.LOCKSTORE s", "OS.CACHEGET s k"])
def test_breaking_voids_the_token_and_serves_the_next_waiter(rig, claim):
    holder, waiter, admin = logged_in(rig, "~*"), rig.connect(), rig.connect()
    holder(claim)
    token = locks(holder)[0]["token"]
    assert waiter("OS.CACHEGET s k") is WAITING
    assert (admin("OS.BREAK other k"), admin("OS.BREAK s k")) == (0, 1)
    assert waiter.read()[0] == b"miss"
    assert holder("OS.STORE", "s", "k", "v", "TOKEN", token).startswith("OS:LOCK_LOST")

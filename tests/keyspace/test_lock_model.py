"""Random locks, fills, writes, disconnections and clock jumps, against what must always hold."""

import itertools
import random

import pytest

from respstore.core.hooks import Service
from tests.support.rig import WAITING, Rig
from tests.support.wire import Error

KEYS = [b"a", b"b", b"c"]
WHOLE_STORE = None


class Order(Service):
    """Notes when the server finished each client's last command."""

    def __init__(self, instance):
        super().__init__(instance)
        self.places = {}
        self.counter = itertools.count()
        instance.set_tap(self, True)

    def finished(self, session, command, args, reply):
        self.places[session.id] = next(self.counter)

    def place(self, client):
        return self.places[client.session.id]


class Model:
    """What the clients have been told, from which it follows who holds what."""

    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.rig = Rig(store=["s db 1"])
        self.order = Order(self.rig.engine.instance)
        self.clients = [self.connect() for _ in range(6)]
        self.asked = {}
        self.now = 0
        # token: (key, deadline, client if bound)
        self.locks = {}
        self.fills = {}
        self.tokens = [b"0"]

    def connect(self):
        client = self.rig.connect()
        client("SELECT 1")
        return client

    def step(self):
        chance = self.chance
        client = chance.choice(self.clients)
        if chance.random() < 0.1:
            self.advance(chance.choice([1, 30, 300, 5000]))
        elif chance.random() < 0.05:
            self.disconnect(client)
        elif client not in self.asked:
            self.asked[client] = self.request()
            reply = client(*self.asked[client])
            if reply is not WAITING:
                self.learn(client, reply)
        self.collect()

    def request(self):
        chance = self.chance
        key = chance.choice(KEYS)
        token = chance.choice([*self.locks, *self.fills, chance.choice(self.tokens)])
        claim = ["LEASE", chance.choice([50, 1000]), "WAIT", chance.choice([0, 100, 2000])]
        claim += ["BOUND"] * chance.randrange(2)
        return chance.choice(
            [
                ["OS.LOCK", "s", key, *claim],
                ["OS.LOCK", "s", key, *claim],
                ["OS.LOCKSTORE", "s", *claim],
                ["OS.CACHEGET", "s", key, *claim],
                ["OS.CACHEPUT", "s", key, token, "v"],
                ["OS.STORE", "s", key, "v", "TOKEN", token],
                ["OS.UNLOCK", token],
                ["OS.UNLOCK", token],
                ["OS.EXTEND", token, 200],
                ["DEL", key],
                ["FLUSHDB"],
            ]
        )

    def advance(self, milliseconds):
        self.now += milliseconds
        self.forget(lambda key, deadline, owner: deadline <= self.now)
        self.rig.advance(milliseconds)

    def disconnect(self, client):
        self.forget(lambda key, deadline, owner: owner is client)
        self.asked.pop(client, None)
        self.clients[self.clients.index(client)] = self.connect()
        client.disconnect()

    def forget(self, ends):
        for held in (self.locks, self.fills):
            for token in [token for token in held if ends(*held[token])]:
                del held[token]

    def collect(self):
        """Take the replies of woken clients in the order in which the server ran them."""
        for client in sorted(self.asked, key=self.order.place):
            if client.received:
                self.learn(client, client.read())

    def learn(self, client, reply):
        name, *words = self.asked.pop(client)
        if isinstance(reply, Error):
            assert reply.split()[0] in ("OS:LOCKED", "OS:LOCK_LOST")
            if reply.startswith("OS:LOCK_LOST"):
                token = words[-1] if name == "OS.STORE" else words[0]
                assert token not in self.locks | self.fills
        elif name == "OS.LOCK":
            self.grant(self.locks, reply, words[1], words, client)
        elif name == "OS.LOCKSTORE":
            self.grant(self.locks, reply, WHOLE_STORE, words, client)
        elif name == "OS.CACHEGET" and reply[0] == b"miss":
            assert all(key != words[1] for key, _, _ in self.fills.values())
            self.grant(self.fills, reply[1], words[1], words, client)
        elif name == "OS.CACHEPUT":
            assert reply == (self.fills.get(words[2], [None])[0] == words[1])
            if reply:
                self.wrote(words[1])
        elif name == "OS.STORE":
            assert words[-1] in self.locks | self.fills
            self.wrote(words[1], words[-1])
        elif name in ("OS.UNLOCK", "OS.EXTEND"):
            held = self.locks if words[0] in self.locks else self.fills
            key, _, owner = held.pop(words[0])
            if name == "OS.EXTEND":
                held[words[0]] = (key, self.now + words[1], owner)
        elif name in ("DEL", "FLUSHDB"):
            self.wrote(words[0] if words else WHOLE_STORE)

    def assert_free(self, key, token=None):
        for other, (locked, _, _) in self.locks.items():
            assert other == token or (locked != key and WHOLE_STORE not in (locked, key))

    def grant(self, held, token, key, words, client):
        self.assert_free(key)
        assert int(token) > int(self.tokens[-1])
        self.tokens.append(token)
        lease = words[words.index("LEASE") + 1]
        held[token] = (key, self.now + lease, client if "BOUND" in words else None)

    def wrote(self, key, token=None):
        self.assert_free(key, token)
        self.fills = {
            t: fill for t, fill in self.fills.items() if key not in (fill[0], WHOLE_STORE)
        }


@pytest.mark.parametrize("seed", range(40))
def test_locks_and_fills(seed):
    model = Model(seed)
    keyspace = model.rig.engine.keyspace
    for _ in range(600):
        model.step()
        assert {b"%d" % token for token in keyspace.locks.by_token} == {*model.locks, *model.fills}
        assert not model.asked or model.locks or model.fills, "a waiter was left behind"
    assert len(model.tokens) > 10
    for _ in range(len(model.clients) + 1):
        model.advance(5000)
        model.collect()
    store = keyspace.store(b"s")
    assert not model.asked
    assert not (store.locks or store.fills or store.store_lock or keyspace.locks.held)
    assert not (keyspace.locks.by_token or keyspace.locks.by_client or keyspace.locks.leases.timers)
    assert not (
        keyspace.waiters.count or keyspace.waiters.queues or keyspace.waiters.timeouts.timers
    )

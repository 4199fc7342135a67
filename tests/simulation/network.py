"""Connections that behave as TCP's do: in order, but delayed, cut up, held up or reset."""

from collections import deque

import hiredis

from respstore.base.errors import ReplyError
from respstore.resp.writer import encode_request

CLOSED = None


class End:
    """One end of a connection. Its `receiver` is called with data, and lastly with CLOSED."""

    def __init__(self, network, host):
        self.network = network
        self.host = host
        self.other = None
        self.receiver = None
        self.is_open = True
        self.in_flight = deque()
        self._arrives_ms = 0

    def send(self, data):
        if self.is_open:
            random = self.network.random
            if len(data) > 1 and random.random() < 0.05:
                cut = random.randrange(1, len(data))
                self._post(data[:cut])
                data = data[cut:]
            self._post(data)

    def close(self):
        if self.is_open:
            self.is_open = False
            self._post(CLOSED)

    def vanish(self):
        """The machine lost power, so the other end hears nothing until it sends."""
        self.is_open = False
        self.in_flight.clear()

    def _post(self, data):
        scheduler = self.network.scheduler
        self._arrives_ms = max(self._arrives_ms, scheduler.now_ms + self.network.delay_ms())
        self.in_flight.append(data)
        scheduler.at(self._arrives_ms, self.deliver)

    def deliver(self):
        other = self.other
        if not self.in_flight:
            return
        if not self.network.reaches(self.host, other.host):
            self.network.held.append(self)
            return
        data = self.in_flight.popleft()
        if other.is_open:
            other.is_open = data is not CLOSED
            other.receiver(data)
        elif data is not CLOSED:
            other._post(CLOSED)


class Network:
    def __init__(self, scheduler, random):
        self.scheduler = scheduler
        self.random = random
        # By host, what is called with the end of each new connection. Each has one port.
        self.listeners = {}
        self.ends = []
        # Each is two sets of hosts that cannot talk with each other.
        self.cuts = []
        self.held = []
        self.slow_chance = random.choice([0, 0.002, 0.02])

    def delay_ms(self):
        roll = self.random.random()
        return self.random.randrange(600) if roll < self.slow_chance else int(roll * 4)

    def reaches(self, one, other):
        return not any((one in a and other in b) or (one in b and other in a) for a, b in self.cuts)

    def connect(self, host, listener_host, receiver):
        """The listener hears of it with the first data. A dead one resets it then."""
        near, far = End(self, host), End(self, listener_host)
        near.other, far.other = far, near
        near.receiver = receiver

        def accept(data):
            if listener_host in self.listeners and data is not CLOSED:
                self.listeners[listener_host](far)
                far.receiver(data)
            else:
                far.close()

        far.receiver = accept
        self.ends += [near, far]
        return near

    def open_ends(self, host=None):
        self.ends = [end for end in self.ends if end.is_open]
        return [end for end in self.ends if host in (None, end.host)]

    def reset(self, end):
        for each in (end, end.other):
            if each.is_open:
                each.vanish()
                self.scheduler.after(self.delay_ms(), each.receiver, CLOSED)

    def mend(self, cut):
        if cut in self.cuts:
            self.cuts.remove(cut)
            held, self.held = self.held, []
            for end in held:
                self.scheduler.after(self.delay_ms(), end.deliver)


class Actor:
    """A client's process. Its generator yields milliseconds to sleep, or a host and requests.

    It is sent the replies, or None if the connection failed or they did not come in time.
    A third item, True, asks for the connection of the last requests and no other.
    """

    def __init__(self, network, host, timeout_ms, script):
        self._network = network
        self._host = host
        self._timeout_ms = timeout_ms
        self._script = script(self)
        self._connections = {}
        self._awaited = None
        self._replies = []
        self._timer = network.scheduler.after(0, self._step, None)
        self.is_done = False

    def kill(self):
        self.is_done = True
        self._awaited = None
        self._timer.cancel()
        self.hang_up()

    def hang_up(self):
        while self._connections:
            self._connections.popitem()[1].close()

    def _step(self, answer):
        self._timer.cancel()
        self._awaited = None
        try:
            wish = self._script.send(answer)
        except StopIteration:
            self.kill()
        if self.is_done:
            return
        if isinstance(wish, int):
            self._timer = self._network.scheduler.after(wish, self._step, None)
            return
        host, requests, *needs_same_connection = wish
        if needs_same_connection and host not in self._connections:
            self._timer = self._network.scheduler.after(0, self._step, None)
            return
        self._awaited, self._replies = (host, len(requests)), []
        self._timer = self._network.scheduler.after(self._timeout_ms, self._fail, host)
        data = b"".join(encode_request(_words(each)) for each in requests)
        (self._connections.get(host) or self._connect(host)).send(data)

    def _connect(self, host):
        reader = hiredis.Reader(replyError=ReplyError)

        def receive(data):
            if self._connections.get(host) is not end:
                return
            if data is CLOSED:
                self._fail(host)
                return
            reader.feed(data)
            while (reply := reader.gets()) is not False:
                self._replies.append(reply)
            if self._awaited == (host, len(self._replies)):
                self._step(self._replies)

        end = self._connections[host] = self._network.connect(self._host, host, receive)
        return end

    def _fail(self, host):
        self._connections.pop(host).close()
        if self._awaited and self._awaited[0] == host:
            self._step(None)


def _words(request):
    return request.encode().split() if isinstance(request, str) else request

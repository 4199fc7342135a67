"""Plays the same requests to respstore and to Redis, in RESP2 and RESP3, and compares the bytes.

Redis's replies are recorded in tests/recorded/, so that the tests run with no Redis installed.
Where the reference is unpacked it is asked live, and a recording that is missing or out of date is
written anew (in CI, that fails the test instead).

That is `same_as_redis`, which compares with Redis 8.0.2. `same_as` compares with any other release.
Debian moves those on, so one is asked only for a script that is not recorded, or under RECORD=1.

A script has one request on each line, in redis-cli's quoting. A line may start with a mark:

    ~ SMEMBERS s      the order of the items is not promised
    ~~ HGETALL h      the order of the pairs is not promised
    ? TIME            only the type of the reply is compared
    +                 send nothing and read one more reply, such as a push
    # a comment
"""

import hashlib
import io
import json
import os
import re
from pathlib import Path

from tests.support.processes import reference_programs, release_process
from tests.support.wire import Connection, read_reply

RECORDINGS = Path(__file__).parent.parent / "recorded"
_LONGEST_RECORDED_BYTES = 400


def normalize(mark, raw):
    if mark == "?":
        return raw[:1]
    if mark.startswith("~") and raw[:1] in b"*~%":
        header, _, body = raw.partition(b"\r\n")
        stream = io.BytesIO(body)
        items = []
        while stream.tell() < len(body):
            item = read_reply(stream)
            is_flat_pair = raw[:1] == b"%" or (mark == "~~" and item[:1] != b"*")
            items.append(item + read_reply(stream) if is_flat_pair else item)
        return header + b"\r\n" + b"".join(sorted(items))
    return raw


def play(port, protocol, steps):
    """Each step's reply from an emptied server, as text."""
    replies = []
    with Connection(port) as janitor:
        for request in ("FLUSHALL", "SCRIPT FLUSH", "FUNCTION FLUSH"):
            janitor(request)
    with Connection(port, protocol) as connection:
        for step in steps:
            mark, request = re.fullmatch(r"([~?+]*) ?(.*)", step).groups()
            if mark != "+":
                connection.send(request)
            raw = normalize(mark, connection.read_raw())
            if len(raw) > _LONGEST_RECORDED_BYTES:
                digest = hashlib.sha256(raw).hexdigest()[:16].encode()
                raw = raw[:_LONGEST_RECORDED_BYTES] + b"... sha256 " + digest
            replies.append(raw.decode("latin-1"))
    return replies


class Differential:
    release = "8.0"
    # Empty for a script that was recorded with a module loaded.
    edition = "-core"

    def __init__(self, test, port, reference_port):
        self._file = RECORDINGS / f"{test.path.stem.removeprefix('test_')}.json"
        self._test_name = test.name
        self._port = port
        self._reference_port = reference_port
        self._calls = 0

    def __call__(self, script):
        lines = script.splitlines() if isinstance(script, str) else script
        steps = [line.strip() for line in lines if line.strip()[:1] not in ("", "#")]
        self._calls += 1
        name = self._test_name + (f" {self._calls}" if self._calls > 1 else "")
        rows = self._expected(name, steps)
        with Connection(self._port) as connection:
            assert connection(f"CONFIG SET answer-as {self.release}{self.edition}") == "OK"
        for protocol in (2, 3):
            ours = play(self._port, protocol, steps)
            differences = [
                f"{step}\n    real:  {expected!r}\n    ours:  {reply!r}"
                for step, row, reply in zip(steps, rows, ours, strict=True)
                if reply != (expected := row[1] if protocol == 2 else row[-1])
            ]
            assert not differences, f"as {self.release}, in RESP{protocol}:\n" + "\n".join(
                differences[:20]
            )

    def _expected(self, name, steps):
        """Rows of request, RESP2 reply and, where it differs, RESP3 reply."""
        if self._reference_port is not None:
            return self._record(name, steps, self._reference_port)
        rows = self._recording(name, steps)
        assert rows is not None, "not recorded: run tools/reference-redis, then this test again"
        return rows

    def _recordings(self):
        return json.loads(self._file.read_text()) if self._file.exists() else {}

    def _recording(self, name, steps):
        rows = self._recordings().get(name, [])
        return rows if [row[0] for row in rows] == [step[:200] for step in steps] else None

    def _record(self, name, steps, reference_port):
        recorded = self._recordings()
        live = [play(reference_port, protocol, steps) for protocol in (2, 3)]
        rows = [
            [step[:200], resp2] + [resp3] * (resp3 != resp2)
            for step, resp2, resp3 in zip(steps, *live, strict=True)
        ]
        if rows != recorded.get(name):
            assert not os.environ.get("CI"), f"the recording of {name} is out of date"
            self._save(recorded | {name: rows})
        return rows

    def _save(self, recorded):
        tests = [
            f"{json.dumps(name)}: [\n" + ",\n".join(map(json.dumps, rows)) + "\n]"
            for name, rows in sorted(recorded.items())
        ]
        RECORDINGS.mkdir(exist_ok=True)
        self._file.write_text("{\n" + ",\n".join(tests) + "\n}\n")


class ReleaseDifferential(Differential):
    def __init__(self, test, port, folder):
        super().__init__(test, port, None)
        self._folder = folder

    def __call__(self, releases, script):
        """`releases` has one or more values of `answer-as`, with spaces between them."""
        calls = self._calls
        for release in releases.split():
            self.release, self._calls = release, calls
            super().__call__(script)

    def _expected(self, name, steps):
        name = f"{name} as {self.release}"
        rows = self._recording(name, steps)
        if rows is None or (os.environ.get("RECORD") and self.release in reference_programs()):
            assert self.release in reference_programs(), (
                f"not recorded, and there is no real {self.release}: see tools/reference-redis"
            )
            with release_process(self.release, self._folder) as reference:
                return self._record(name, steps, reference.port)
        return rows

"""The cache scope: reading an answer, or becoming the one caller that computes it."""

import zlib
from typing import Final, final

from respstore.base.errors import ReplyError
from respstore.base.numbers import INT64_MAX, to_int
from respstore.commands.arguments.claims import CLAIM_OPTIONS, CLAIMS, Claim
from respstore.commands.arguments.objectstore import (
    Options,
    check_key,
    open_store,
    read_options,
    to_duration_ms,
)
from respstore.commands.arguments.strings import as_string, set_string
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import FAST, FENCED, GROWS, LOCKS_ON_MISS, WRITE
from respstore.keyspace.locks import Lock, LockWait, obstacle_to
from respstore.keyspace.partition import NO_DEADLINE, Partition
from respstore.keyspace.waiters import RUN, Result
from respstore.resp.replies import Reply
from respstore.values.base import Value
from respstore.values.cache_entry import LONGEST_VERSION, Answer, choose, pack, unpack

cache = Family("objectstore")

_GET_SWITCHES: Final = [b"BOUND", b"PEEK"]
_GET_VALUED: Final = [b"VERSION", b"WAIT", b"LEASE", b"BEHIND", b"AHEAD", b"REJECT"]
_PUT_VALUED: Final = [b"VERSION", b"PX", b"STALE"]
_FOR_EVER: Final = -1


@final
class _Question:
    """An OS.CACHEGET. Without VERSION, its replies have their first two fields only."""

    def __init__(self, db: Partition, key: bytes, options: Options) -> None:
        self.db = db
        self.key = key
        self.version = _version_in(options)
        self.is_versioned = options.has(b"VERSION")
        ahead = options.get(b"AHEAD")
        self.ahead_ms = 0 if ahead is None else to_duration_ms(ahead, 0, "AHEAD")
        self.behind = _number_in(options, b"BEHIND")
        self.rejected = _number_in(options, b"REJECT")
        # What `look` found: a value, and how long it stays fresh, which is 0 if it is stale.
        self.value: bytes | None = None
        self.fresh_ms = 0

    def look(self) -> Answer | None:
        db = self.db
        answer = choose(_live_answers(db, self.key, self.is_versioned), self.version)
        if answer is None or (self.rejected >= 0 and zlib.crc32(answer.value) == self.rejected):
            self.value, self.fresh_ms = None, 0
            return None
        self.value = answer.value
        deadline_ms = _deadline_of(answer, db, self.key)
        left_ms = deadline_ms - db.keyspace.now_ms - answer.stale_ms
        self.fresh_ms = max(left_ms, 0) if deadline_ms else _FOR_EVER
        return answer

    def reply(self, outcome: bytes, detail: Reply, obstacle: Lock | None) -> list[Reply]:
        if not self.is_versioned:
            return [outcome, self.value if outcome == b"hit" else detail]
        return [outcome, detail, self.value, self.fresh_ms, _fill_number(obstacle)]

    def busy(self, obstacle: Lock) -> list[Reply]:
        return self.reply(b"busy", self.db.keyspace.locks.lease_left_ms(obstacle), obstacle)


@final
class _CacheWait(LockWait):
    def __init__(self, question: _Question, obstacle: Lock, timeout_ms: int) -> None:
        super().__init__(obstacle, False, timeout_ms)
        self._question = question

    def verdict(self, topic: object) -> int:
        question = self._question
        if question.behind > 0 and question.db.fills.get(question.key) is not self.obstacle:
            return RUN  # It counts the fills that it waits for, so it hears of each one's end.
        return super().verdict(topic)

    def timeout_reply(self) -> Reply:
        question = self._question
        db = question.db
        # The lock may have changed hands since this wait began.
        lock = db.store_lock or db.locks.get(question.key)
        if self.timeout_ms:
            # The stale value that it saw on arriving may have been invalidated since.
            question.value, question.fresh_ms = None, 0
        return question.busy(lock or db.fills.get(question.key) or self.obstacle)


def _fill_number(obstacle: Lock | None) -> int:
    """A positive number that tells one fill from the next without giving its token away."""
    if obstacle is None or not obstacle.is_fill:
        return 0
    return zlib.crc32(b"%d" % obstacle.token) + 1


def _version_in(options: Options) -> bytes:
    version = options.get(b"VERSION") or b""
    if len(version) > LONGEST_VERSION:
        raise ReplyError(f"ERR VERSION must be at most {LONGEST_VERSION} bytes")
    return version


def _number_in(options: Options, option: bytes) -> int:
    word = options.get(option)
    return -1 if word is None else to_int(word)


def _deadline_of(answer: Answer, db: Partition, key: bytes) -> int:
    """When an answer is gone, or 0 for never."""
    deadline_ms = db.deadline_ms(key)
    if deadline_ms == NO_DEADLINE:
        return answer.deadline_ms
    return min(deadline_ms, answer.deadline_ms or deadline_ms)


def _live_answers(db: Partition, key: bytes, ignores_other_types: bool) -> list[Answer]:
    stored = db.find(key)
    data = None if ignores_other_types and isinstance(stored, Value) else as_string(stored)
    if data is None:
        return []
    now_ms = db.keyspace.now_ms
    return [each for each in unpack(data) if not each.deadline_ms or each.deadline_ms > now_ms]


def _room(db: Partition) -> int:
    quota = 0 if db.store is None else db.store.policy.max_value_bytes
    return min(quota or db.keyspace.max_string_bytes, db.keyspace.max_string_bytes)


def _adopt(session: Session, question: _Question, answer: Answer) -> None:
    """Give an unversioned answer its reader's version, or it would outlive every change of code."""
    db, key = question.db, question.key
    data = pack([Answer(question.version, answer.value, 0, answer.stale_ms)], 0)
    if len(data) <= _room(db):
        set_string(session, db, key, data, _deadline_of(answer, db, key) or NO_DEADLINE)


@cache.command(
    f"OS.CACHEGET store:store key:update {CLAIM_OPTIONS} [VERSION version] [BEHIND fill:int] "
    "[AHEAD milliseconds:int] [REJECT crc32:int] [PEEK] [TOKEN token]",
    CLAIMS | FAST | FENCED | LOCKS_ON_MISS,
    "Read a cached value, or become the one caller that computes it.",
)
def cache_get(session: Session, name: bytes, key: bytes, words: list[bytes]) -> Result:
    claim = Claim(session, name, read_options(words, _GET_SWITCHES, _GET_VALUED))
    db = claim.db
    check_key(db, key)
    question = _Question(db, key, claim.options)
    only_peeks = claim.options.has(b"PEEK")
    obstacle = obstacle_to(db, key, claim.token)
    if obstacle is None:
        obstacle = db.fills.get(key) if db.fills else None
        answer = question.look()
        if answer is not None and question.fresh_ms:
            db.read(key)  # It counts as a hit, and may renew a rolling TTL.
            token = None
            if obstacle is None and not only_peeks:
                if question.version and not answer.version:
                    _adopt(session, question, answer)
                if question.is_versioned and 0 < question.fresh_ms <= question.ahead_ms:
                    token = claim.grant(key, True)
            return question.reply(b"hit", token, None)
    if obstacle is not None:
        has_changed = question.behind >= 0 and question.behind != _fill_number(obstacle)
        if only_peeks or has_changed:
            return question.busy(obstacle)
        return _CacheWait(question, obstacle, claim.patience_ms(obstacle))
    db.count_miss(key)
    if only_peeks:
        return question.reply(b"miss", None, None)
    if claim.would_overtake(key, True):
        return question.reply(b"busy", 0, None)
    token = claim.grant(key, True)
    return question.reply(b"miss", token, db.fills[key])


@cache.command(
    "OS.CACHEPUT store:store key:overwrite token value [PX milliseconds:int] [VERSION version] "
    "[STALE milliseconds:int] [TOKEN token]",
    WRITE | GROWS | FAST | FENCED,
    "Store the answer of a fill, unless it has been cancelled.",
)
def cache_put(
    session: Session, name: bytes, key: bytes, token: bytes, value: bytes, words: list[bytes]
) -> int:
    options = read_options(words, [], _PUT_VALUED)
    deadline_ms = options.deadline_ms(session, "os.cacheput")
    version = _version_in(options)
    stale = options.get(b"STALE")
    stale_ms = 0 if stale is None else to_duration_ms(stale, 0, "STALE")
    db = open_store(session, name, options)
    check_key(db, key)
    fill = db.fills.get(key)
    if fill is None or fill is not db.keyspace.locks.find(token, session.user):
        return 0
    if stale_ms and deadline_ms == NO_DEADLINE and db.store is not None and db.store.policy.ttl_ms:
        deadline_ms = db.keyspace.now_ms + db.store.policy.ttl_ms
    if deadline_ms != NO_DEADLINE:
        deadline_ms += min(stale_ms, INT64_MAX - deadline_ms)
    answers = [Answer(version, value, 0, stale_ms)]
    for other in _live_answers(db, key, True):
        if other.version != version:
            # The key is about to get the new answer's TTL, which must not prolong this one.
            other.deadline_ms = _deadline_of(other, db, key)
            answers.append(other)
    # The write itself ends the fill and wakes those who wait for it.
    set_string(session, db, key, pack(answers, _room(db)), deadline_ms)
    return 1

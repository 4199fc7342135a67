"""Places: the members of a sorted set whose scores are geohashes."""

import math
from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64

from respstore.base.errors import SYNTAX, ReplyError, to_text
from respstore.base.numbers import format_fixed, to_float, to_int
from respstore.base.releases import Since
from respstore.base.words import keyword
from respstore.commands.arguments.collections import recount_change
from respstore.commands.arguments.options import OptionCursor
from respstore.commands.arguments.sorted_sets import (
    ADD_OPTIONS,
    ONLY_EXISTING,
    ONLY_NEW,
    add_members,
    as_sorted_set,
    record_stored,
    store_members,
)
from respstore.core.session import Session
from respstore.core.spec.command import Family
from respstore.core.spec.flags import GROWS, READ, WRITE
from respstore.core.spec.keys import KeySpec
from respstore.resp.replies import NULL_ARRAY, Decimals, Reply
from respstore.values import geohash
from respstore.values.geohash import METRES_PER_UNIT, Search
from respstore.values.polygon import Polygon
from respstore.values.scored import no_members, positions, sorted_positions

geo = Family("geo", since="3.2")

_NAMES_MISSING_MEMBER: Final = Since("valkey-9.0")
_SHORTEST_COORDINATES: Final = Since("8.0")
_UNITS_IN_ANY_CASE: Final = Since("7.0")
_POLYGONS: Final = Since("valkey-9.0")

_UNIT: Final = "(M|KM|FT|MI)"
_POSITION: Final = "longitude:float latitude:float"
_DETAILS: Final = "[WITHCOORD] [WITHDIST] [WITHHASH]"
_RADIUS: Final = f"radius:float {_UNIT} {_DETAILS} [COUNT count:int [ANY]] [ASC|DESC]"
_STORE: Final = "[STORE key:overwrite|STOREDIST key:overwrite]"
_SEARCH: Final = (
    f"((FROMMEMBER member|FROMLONLAT {_POSITION}) "
    f"(BYRADIUS radius:float {_UNIT}|BYBOX width:float height:float {_UNIT})"
    f"|BYPOLYGON num-vertices:int ({_POSITION})...) "
    "[ASC|DESC] [COUNT count:int [ANY]]"
)

# The options of a search, as bits.
_WITHDIST: Final = 1
_WITHHASH: Final = 2
_WITHCOORD: Final = 4
_ANY: Final = 8
_ASC: Final = 16
_DESC: Final = 32
_COUNT: Final = 64
_STORE_AT: Final = 128
_STOREDIST_AT: Final = 256
_STOREDIST: Final = 512
_FROMMEMBER: Final = 1024
_FROMLONLAT: Final = 2048
_BYRADIUS: Final = 4096
_BYBOX: Final = 8192
_BYPOLYGON: Final = 16384
_ANY_DETAIL: Final = _WITHDIST | _WITHHASH | _WITHCOORD
_CENTRES: Final = _FROMMEMBER | _FROMLONLAT
_SHAPES: Final = _BYRADIUS | _BYBOX

# The options that each kind of search takes.
_READ_OPTIONS: Final = {
    b"WITHDIST": _WITHDIST,
    b"WITHHASH": _WITHHASH,
    b"WITHCOORD": _WITHCOORD,
    b"ANY": _ANY,
    b"ASC": _ASC,
    b"DESC": _DESC,
    b"COUNT": _COUNT,
}
_RADIUS_OPTIONS: Final = _READ_OPTIONS | {b"STORE": _STORE_AT, b"STOREDIST": _STOREDIST_AT}
_SEARCH_OPTIONS: Final = _READ_OPTIONS | {
    b"FROMMEMBER": _FROMMEMBER,
    b"FROMLONLAT": _FROMLONLAT,
    b"BYRADIUS": _BYRADIUS,
    b"BYBOX": _BYBOX,
    b"BYPOLYGON": _BYPOLYGON,
}
_SEARCH_STORE_OPTIONS: Final = _SEARCH_OPTIONS | {b"STOREDIST": _STOREDIST}


def _operand_count(option: int) -> int:
    if option & (_COUNT | _STORE_AT | _STOREDIST_AT | _FROMMEMBER):
        return 1
    return 2 if option & (_FROMLONLAT | _BYRADIUS | _BYPOLYGON) else 3 if option == _BYBOX else 0


def _to_position(longitude_word: bytes, latitude_word: bytes) -> tuple[float, float]:
    longitude = to_float(longitude_word)
    latitude = to_float(latitude_word)
    if abs(longitude) > geohash.MAX_LONGITUDE or abs(latitude) > geohash.MAX_LATITUDE:
        raise ReplyError(f"ERR invalid longitude,latitude pair {longitude:f},{latitude:f}")
    return longitude, latitude


def _to_unit_m(session: Session, word: bytes) -> float:
    metres = METRES_PER_UNIT.get(keyword(word))
    if not session.has(_UNITS_IN_ANY_CASE) and (metres is None or not word.islower()):
        raise ReplyError("ERR unsupported unit provided. please use m, km, ft, mi")
    if metres is None:
        raise ReplyError("ERR unsupported unit provided. please use M, KM, FT, MI")
    return metres


def _format_distance(distance: float) -> bytes:
    return format_fixed(round(distance * 10_000), 4)


def _position_reply(score: float, is_shortest: bool) -> Reply:
    """Valkey and Redis before 8.0 give 17 decimals, where fewer would do."""
    longitude, latitude = geohash.to_position(score)
    if is_shortest:
        return [longitude, latitude]
    return [Decimals((b"%.17f" % each).rstrip(b"0").rstrip(b".")) for each in (longitude, latitude)]


def _scores_of(session: Session, key: bytes, members: list[bytes]) -> vec[float]:
    """NaN for each that is absent."""
    places = as_sorted_set(session.db.read(key))
    return vec[float]([math.nan if places is None else places.score(member) for member in members])


@geo.command(
    f"GEOADD key:edit [NX|XX] [CH] ({_POSITION} member)...", WRITE | GROWS, "Add or move places."
)
def geoadd(session: Session, key: bytes, words: list[bytes]) -> Reply:
    options = 0
    cursor = OptionCursor(words)
    while cursor.peek() in (b"NX", b"XX", b"CH"):
        options |= ADD_OPTIONS[cursor.keyword()]
    first = cursor.position
    conflicts = options & ONLY_NEW and options & ONLY_EXISTING
    if first == len(words) or (len(words) - first) % 3 or conflicts:
        raise ReplyError(SYNTAX)
    entries = no_members((len(words) - first) // 3)
    for position in range(first, len(words), 3):
        longitude, latitude = _to_position(words[position], words[position + 1])
        entries.append(words[position + 2], geohash.to_score(longitude, latitude))
    return add_members(session.db, key, entries, options)


@geo.command("GEOPOS key:read [member...]", READ, "Get the longitude and latitude of places.")
def geopos(session: Session, key: bytes, members: list[bytes]) -> Reply:
    scores = _scores_of(session, key, members)
    shortest = session.has(_SHORTEST_COORDINATES)
    return [
        NULL_ARRAY if math.isnan(score) else _position_reply(score, shortest) for score in scores
    ]


@geo.command("GEOHASH key:read [member...]", READ, "Get the standard geohashes of places.")
def geohashes(session: Session, key: bytes, members: list[bytes]) -> Reply:
    scores = _scores_of(session, key, members)
    return [None if math.isnan(score) else geohash.to_geohash(score) for score in scores]


@geo.command(
    "GEODIST key:read member1 member2 [M|KM|FT|MI]", READ, "Get the distance between two places."
)
def geodist(session: Session, key: bytes, first: bytes, second: bytes, words: list[bytes]) -> Reply:
    if len(words) > 1:
        raise ReplyError(SYNTAX)
    unit_m = _to_unit_m(session, words[0]) if words else 1.0
    scores = _scores_of(session, key, [first, second])
    if math.isnan(scores[0]) or math.isnan(scores[1]):
        return None
    longitude, latitude = geohash.to_position(scores[0])
    to_longitude, to_latitude = geohash.to_position(scores[1])
    return _format_distance(
        geohash.distance_m(longitude, latitude, to_longitude, to_latitude) / unit_m
    )


@final
class _Request:
    """A search as its request is read. The key is looked up first, since that error comes first."""

    def __init__(self, session: Session, key: bytes, target: bytes | None = None) -> None:
        self._session = session
        self._db = session.db
        self._typed_name = session.request[0]
        self._places = as_sorted_set(session.db.read(key))
        self._target = target
        self._given = 0
        self._longitude = 0.0
        self._latitude = 0.0
        self._east_m = 0.0
        self._north_m = 0.0
        self._unit_m = 1.0
        self._count = 0
        self._order = 0
        self._stores_distance = False
        self._polygon: Polygon | None = None
        self._names_missing_member = session.has(_NAMES_MISSING_MEMBER)
        self._has_polygons = session.has(_POLYGONS)
        self._has_shortest_coordinates = session.has(_SHORTEST_COORDINATES)

    def from_position(self, longitude: bytes, latitude: bytes) -> None:
        self._longitude, self._latitude = _to_position(longitude, latitude)

    def from_member(self, member: bytes) -> bool:
        """False if the key is absent."""
        if self._places is None:
            return False
        score = self._places.score(member)
        if math.isnan(score):
            if self._names_missing_member:
                raise ReplyError(f"ERR member {to_text(member)} does not exist")
            raise ReplyError("ERR could not decode requested zset member")
        self._longitude, self._latitude = geohash.to_position(score)
        return True

    def by_radius(self, radius_word: bytes, unit: bytes) -> None:
        radius = to_float(radius_word, "ERR need numeric radius")
        if radius < 0:
            raise ReplyError("ERR radius cannot be negative")
        self._unit_m = _to_unit_m(self._session, unit)
        self._east_m = self._north_m = radius * self._unit_m

    def _by_box(self, width_word: bytes, height_word: bytes, unit: bytes) -> None:
        width = to_float(width_word, "ERR need numeric width")
        height = to_float(height_word, "ERR need numeric height")
        if width < 0 or height < 0:
            raise ReplyError("ERR height or width cannot be negative")
        self._unit_m = _to_unit_m(self._session, unit)
        self._east_m = width * self._unit_m / 2
        self._north_m = height * self._unit_m / 2

    def _by_polygon(self, operands: OptionCursor) -> None:
        if not self._has_polygons:
            raise ReplyError(SYNTAX)
        count = to_int(operands.word(), "ERR invalid number of vertices")
        if count < 3 or not operands.more(2 * count):
            raise ReplyError("ERR GEOSEARCH BYPOLYGON must have at least 3 vertices")
        self._polygon = Polygon(
            [_to_position(operands.word(), operands.word()) for _ in range(count)]
        )

    def run(self, name: str, words: list[bytes], allowed: dict[bytes, int]) -> Reply:
        options = OptionCursor(words)
        while options.more():
            option = allowed.get(options.keyword(), 0)
            if option == 0 or not options.more(_operand_count(option)):
                raise ReplyError(SYNTAX)
            self._take(option, options)
        self._check(name)
        matches = self._matches()
        chosen = self._chosen(matches.distances_m)
        if self._target is None:
            return [self._describe(matches, index) for index in chosen]
        stored = no_members(len(chosen))
        for index in chosen:
            distance = matches.distances_m[index] / self._unit_m
            score = distance if self._stores_distance else matches.found.scores[index]
            stored.append(matches.found.members[index], score)
        event = b"geosearchstore" if name == "GEOSEARCHSTORE" else b"georadiusstore"
        size = store_members(self._db, self._target, stored.in_order(), event)
        recount_change(self._db, max(size, 1))
        if self._polygon is not None:
            record_stored(self._session, self._target)
        return size

    def _take(self, option: int, operands: OptionCursor) -> None:
        self._given |= option
        if self._given & _CENTRES == _CENTRES or self._given & _SHAPES == _SHAPES:
            raise ReplyError(SYNTAX)
        if self._given & _BYPOLYGON and self._given & (_CENTRES | _SHAPES):
            raise ReplyError(SYNTAX)
        if option & (_ASC | _DESC):
            self._order = option
        elif option == _COUNT:
            self._count = operands.integer()
            if self._count <= 0:
                raise ReplyError("ERR COUNT must be > 0")
        elif option & (_STORE_AT | _STOREDIST_AT):
            self._stores_distance = option == _STOREDIST_AT
            self._target = operands.word()
        elif option == _STOREDIST:
            self._stores_distance = True
        elif option == _FROMMEMBER:
            self.from_member(operands.word())
        elif option == _FROMLONLAT:
            self.from_position(operands.word(), operands.word())
        elif option == _BYRADIUS:
            self.by_radius(operands.word(), operands.word())
        elif option == _BYBOX:
            self._by_box(operands.word(), operands.word(), operands.word())
        elif option == _BYPOLYGON:
            self._by_polygon(operands)

    def _check(self, name: str) -> None:
        if self._target is not None and self._given & _ANY_DETAIL:
            what = name if name == "GEOSEARCHSTORE" else "STORE option in GEORADIUS"
            raise ReplyError(
                f"ERR {what} is not compatible with WITHDIST, WITHHASH and WITHCOORD options"
            )
        if name != "GEORADIUS" and self._polygon is None:
            self._require(_CENTRES, "FROMMEMBER or FROMLONLAT")
            shapes = "BYRADIUS, BYBOX and BYPOLYGON" if self._has_polygons else "BYRADIUS and BYBOX"
            self._require(_SHAPES, shapes)
        if self._given & _ANY and not self._count:
            raise ReplyError("ERR the ANY argument requires COUNT argument")

    def _require(self, options: int, names: str) -> None:
        if not self._given & options:
            raise ReplyError(
                f"ERR exactly one of {names} can be specified for {to_text(self._typed_name)}"
            )

    def _matches(self) -> Search:
        is_box = self._given & _BYBOX != 0
        search = Search(self._longitude, self._latitude, self._east_m, self._north_m, is_box)
        if self._places is not None:
            limit = self._count if self._given & _ANY else self._places.size()
            if self._polygon is not None:
                return self._polygon.search(self._places, limit)
            search.run(self._places, limit)
        return search

    def _chosen(self, distances_m: vec[float]) -> vec[i64]:
        """The positions of the matches that the reply has, in its order."""
        if self._order == _DESC:
            chosen = sorted_positions(vec[float]([-distance for distance in distances_m]), None)
        elif self._order == _ASC or (self._count and not self._given & _ANY):
            chosen = sorted_positions(distances_m, None)
        else:
            chosen = positions(len(distances_m))
        return chosen[: self._count] if self._count else chosen

    def _describe(self, matches: Search, index: i64) -> Reply:
        member = matches.found.members[index]
        if not self._given & _ANY_DETAIL:
            return member
        details: list[Reply] = [member]
        if self._given & _WITHDIST:
            details.append(_format_distance(matches.distances_m[index] / self._unit_m))
        if self._given & _WITHHASH:
            details.append(int(matches.found.scores[index]))
        if self._given & _WITHCOORD:
            details.append(
                _position_reply(matches.found.scores[index], self._has_shortest_coordinates)
            )
        return details


def _around_position(
    session: Session, key: bytes, words: list[bytes], allowed: dict[bytes, int]
) -> Reply:
    request = _Request(session, key)
    request.from_position(words[0], words[1])
    request.by_radius(words[2], words[3])
    return request.run("GEORADIUS", words[4:], allowed)


def _around_member(
    session: Session, key: bytes, words: list[bytes], allowed: dict[bytes, int]
) -> Reply:
    request = _Request(session, key)
    if request.from_member(words[0]):
        request.by_radius(words[1], words[2])
    return request.run("GEORADIUS", words[3:], allowed)


def _store_key_specs(first_option: int) -> list[KeySpec]:
    targets = [
        KeySpec("overwrite", first_option, keyword=word) for word in (b"STORE", b"STOREDIST")
    ]
    return [KeySpec("read", 1), *targets]


def _radius_key_uses(args: list[bytes], position: int) -> list[tuple[int, str]]:
    """Of several STORE options, the last one counts."""
    target: list[tuple[int, str]] = []
    while position + 1 < len(args):
        option = _RADIUS_OPTIONS.get(keyword(args[position]), 0)
        if option & (_STORE_AT | _STOREDIST_AT):
            target = [(position + 1, "overwrite")]
        position += 1 + _operand_count(option)
    return [(1, "read"), *target]


@geo.command(
    f"GEORADIUS key:read {_POSITION} {_RADIUS} {_STORE}",
    WRITE | GROWS,
    "Find or store the places near a position.",
    key_specs=_store_key_specs(6),
    find_keys=lambda args: _radius_key_uses(args, 6),
)
def georadius(
    session: Session,
    key: bytes,
    longitude: bytes,
    latitude: bytes,
    radius: bytes,
    unit: bytes,
    words: list[bytes],
) -> Reply:
    return _around_position(
        session, key, [longitude, latitude, radius, unit] + words, _RADIUS_OPTIONS
    )


@geo.command(
    f"GEORADIUS_RO key:read {_POSITION} {_RADIUS}",
    READ,
    "Find the places near a position.",
    since="3.2.10",
)
def georadius_ro(
    session: Session,
    key: bytes,
    longitude: bytes,
    latitude: bytes,
    radius: bytes,
    unit: bytes,
    words: list[bytes],
) -> Reply:
    return _around_position(
        session, key, [longitude, latitude, radius, unit] + words, _READ_OPTIONS
    )


@geo.command(
    f"GEORADIUSBYMEMBER key:read member {_RADIUS} {_STORE}",
    WRITE | GROWS,
    "Find or store the places near another.",
    key_specs=_store_key_specs(5),
    find_keys=lambda args: _radius_key_uses(args, 5),
)
def georadiusbymember(
    session: Session, key: bytes, member: bytes, radius: bytes, unit: bytes, words: list[bytes]
) -> Reply:
    return _around_member(session, key, [member, radius, unit] + words, _RADIUS_OPTIONS)


@geo.command(
    f"GEORADIUSBYMEMBER_RO key:read member {_RADIUS}",
    READ,
    "Find the places near another.",
    since="3.2.10",
)
def georadiusbymember_ro(
    session: Session, key: bytes, member: bytes, radius: bytes, unit: bytes, words: list[bytes]
) -> Reply:
    return _around_member(session, key, [member, radius, unit] + words, _READ_OPTIONS)


@geo.command(
    f"GEOSEARCH key:read {_SEARCH} {_DETAILS}",
    READ,
    "Find the places in a circle, a box or a polygon.",
    arity=-7,
    since="6.2",
)
def geosearch(session: Session, key: bytes, words: list[bytes]) -> Reply:
    return _Request(session, key).run("GEOSEARCH", words, _SEARCH_OPTIONS)


@geo.command(
    f"GEOSEARCHSTORE destination:overwrite source:read {_SEARCH} [STOREDIST]",
    WRITE | GROWS,
    "Store what GEOSEARCH finds at another key.",
    arity=-8,
    since="6.2",
)
def geosearchstore(session: Session, target: bytes, key: bytes, words: list[bytes]) -> Reply:
    return _Request(session, key, target).run("GEOSEARCHSTORE", words, _SEARCH_STORE_OPTIONS)

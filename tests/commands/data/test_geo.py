import math
import random

import pytest

from respstore.values import geohash

PORTS = "GEOADD ports 4.4777 51.9244 rotterdam 4.4025 51.2194 antwerp 9.9937 53.5511 hamburg"


def test_positions_and_distances(same_as_redis):
    same_as_redis(f"""
        {PORTS}
        GEOADD ports NX 0 0 hamburg 180 85.05112878 corner
        GEOADD ports XX CH -180 -85.05112878 corner 1 1 new
        ZRANGE ports 0 -1 WITHSCORES
        GEOPOS ports antwerp corner none
        GEOHASH ports antwerp corner none
        GEOPOS none a
        GEODIST ports antwerp hamburg
        GEODIST ports antwerp hamburg Mi
        GEODIST ports antwerp none
        GEODIST ports antwerp hamburg yards
        GEOADD ports 1 1 valid 1 86 invalid
        GEOADD ports NX XX 1 1 a
        GEOADD ports CH CH CH
        ZCARD ports
        ZADD plain -5 negative 0.5 fraction
        GEOPOS plain negative fraction
    """)


def test_searches(same_as_redis):
    same_as_redis(f"""
        {PORTS}
        GEOSEARCH ports FROMLONLAT 5 52 BYRADIUS 500 km
        GEOSEARCH ports FROMLONLAT 5 52 BYRADIUS 500 km DESC WITHCOORD WITHHASH WITHDIST
        GEOSEARCH ports FROMMEMBER antwerp BYBOX 900 200 km COUNT 5
        GEORADIUS ports 5 52 500 km COUNT 1 ANY
        GEORADIUSBYMEMBER_RO ports hamburg 1e9 km ASC
        GEORADIUSBYMEMBER ports antwerp 100 km STORE first STORE near
        COMMAND GETKEYS GEORADIUSBYMEMBER ports antwerp 100 km STORE first STORE near
        ZRANGE near 0 -1 WITHSCORES
        GEOSEARCHSTORE near ports FROMLONLAT 5 52 BYRADIUS 500 km STOREDIST
        ZRANGE near 60 70 BYSCORE
        GEOSEARCHSTORE near none FROMMEMBER a BYRADIUS 1 m
        EXISTS first near
        GeoSearch ports FROMLONLAT 5 52 ASC ASC ASC
        geosearch ports BYRADIUS 1 m ASC ASC ASC
        GEOSEARCH ports FROMMEMBER none BYRADIUS 1 m
        GEOSEARCH ports FROMLONLAT 5 52 BYBOX 1 -1 m
        GEOSEARCHSTORE near ports FROMLONLAT 5 52 BYRADIUS 1 m WITHDIST
        GEORADIUS ports 5 52 1 m ANY
        GEORADIUS_RO ports 5 52 1 m STORE near
    """)


@pytest.mark.parametrize(
    ("area", "expected"),
    [("BYRADIUS 0 m", 1), ("BYBOX 0 0 m", 1), ("BYRADIUS inf km", 3), ("BYBOX inf inf km", 3)],
)
def test_the_smallest_and_largest_areas(rig, area, expected):
    client = rig.connect()
    client(PORTS)
    assert len(client(f"GEOSEARCH ports FROMMEMBER antwerp {area}")) == expected


@pytest.mark.parametrize(("longitude", "latitude"), [(0, 0), (179.9, 40), (-20, -79)])
def test_a_search_finds_what_measuring_every_place_finds(rig, longitude, latitude):
    rng = random.Random(1)
    client = rig.connect()
    distances = {}
    for number in range(400):
        name = b"%d" % number
        east = math.remainder(longitude + rng.uniform(-3, 3), 360)
        client("GEOADD", "g", east, latitude + rng.uniform(-3, 3), name)
        position = map(float, client("GEOPOS", "g", name)[0])
        distances[name] = geohash.distance_m(longitude, latitude, *position)
    for radius in 20_000, 75_000, 160_000, 310_000:
        inside = sorted(
            (name for name in distances if distances[name] <= radius), key=distances.get
        )
        assert client(f"GEORADIUS g {longitude} {latitude} {radius} m ASC") == inside

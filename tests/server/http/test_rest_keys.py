"""Items: their types, metadata, preconditions and limits."""

import json
import random
from base64 import b64encode, encodebytes
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.server.http.paths import STORES, TOKENS, key_path, text

KEY = key_path("k")


def binary(data, **fields):
    return {"valueType": "BINARY", "binaryValue": b64encode(data).decode(), **fields}


def test_a_key_is_created_read_replaced_and_deleted(http):
    assert http.get(KEY).json()["code"] == "OS:KEY_NOT_FOUND"
    assert [http.request(each, KEY).status_code for each in ("GET", "HEAD", "DELETE")] == [404] * 3
    assert http.post(KEY, json=text("one", keyId="k")).status_code == 201
    assert http.post(KEY, json=text("two")).status_code == 409
    assert http.get(KEY).json() == text("one", keyId="k")
    assert http.put(KEY, json=text("three")).status_code == 201
    assert (
        http.get("/api/v1/stores/default/partitions/Tokens/keys/k").json()["stringValue"] == "three"
    )
    assert [http.head(KEY).status_code, http.delete(KEY).status_code] == [204, 204]
    assert http.head(KEY).status_code == 404


@pytest.mark.parametrize(
    ("item", "stored"),
    [
        (text(""), b""),
        (text("42"), b"42"),
        (text('é"\\\n\0😀<b>'), 'é"\\\n\0😀<b>'.encode()),
        (text("x", metadata={"by": "é"}), b"x"),
        (binary(b"\xff\x00"), b"\xff\x00"),
        (binary(b"plain"), b"plain"),
        (binary(b"\xc3"), b"\xc3"),
        (binary(b""), b""),
        ({"valueType": "NUMBER", "numberValue": 2**80}, b"%d" % 2**80),
        ({"valueType": "NUMBER", "numberValue": -1.5e-9}, b"-1.5e-09"),
    ],
)
def test_an_item_comes_back_as_it_was_and_is_plain_to_redis_clients(http, run, item, stored):
    tag = http.put(KEY, json=item).headers["ETag"]
    answer = http.get(KEY)
    assert (answer.json(), answer.headers["ETag"]) == (item | {"keyId": "k"}, tag)
    assert run("OS.RETRIEVE", "Tokens", "k") == stored


def test_a_redis_clients_write_outdates_the_type_and_the_metadata(http, run):
    http.put(KEY, json=binary(b"abc", metadata={"a": "b"}))
    run("OS.STORE", "Tokens", "k", "other")
    assert http.get(KEY).json() == text("other", keyId="k")
    counter = key_path("n", f"{STORES}/default/partitions/default")
    http.put(counter, json={"numberValue": 1})
    run("INCR", "n")
    assert http.get(counter).json()["numberValue"] == 2


@pytest.mark.parametrize("label", ["[" * 8000, b"\xff", '{"type":"NUMBER","metadata":3}', "7"])
def test_another_clients_label_is_ignored(http, run, label):
    run("OS.STORE", "Tokens", "k", "v", "LABEL", label)
    assert http.get(KEY).json() == text("v", keyId="k")


@pytest.mark.parametrize("key", [b"a/b", b"a b+c%41", b"..", b"?#", "é😀".encode(), b"\xff\r\n\0x"])
def test_any_bytes_are_a_key(http, run, key):
    assert http.put(key_path(key), json=text("v")).status_code == 201
    assert run("OS.RETRIEVEALLKEYS", "Tokens") == [key]
    (listed,) = http.get(f"{TOKENS}/keys").json()["values"]
    assert listed["keyId"] == key.decode(errors="replace")
    assert listed.get("binaryKeyId") == (b64encode(key).decode() if b"\xff" in key else None)


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"", 400, "not valid JSON"),
        (b"\xff", 400, "not valid JSON"),
        (b"[" * 10000, 400, "nested"),
        (b"[]", 400, "object"),
        (b"{}", 400, "one of stringValue"),
        (b'{"stringValue":"a","numberValue":1}', 400, "one of stringValue"),
        (b'{"stringValue":"a","stringValue":"b"}', 400, "twice"),
        (b'{"stringValue":1}', 400, "as a string"),
        (b'{"stringValue":"\\ud800"}', 400, "surrogate"),
        (b'{"valueType":"LIST"}', 400, "valueType"),
        (b'{"binaryValue":"a"}', 400, "base64"),
        (b'{"numberValue":true}', 400, "as a number"),
        (b'{"numberValue":NaN}', 400, "NaN"),
        (b'{"numberValue":0.12345678901234567890123}', 400, "rounded"),
        (b'{"stringValue":"a","keyId":"other"}', 400, "keyId"),
        (b'{"stringValue":"a","metadata":{"a":1}}', 400, "metadata"),
        (b'{"stringValue":"a","metadata":{"a":"%b"}}' % (b"x" * 4096), 413, "metadata"),
        (b'{"stringValue":"a","metadata":{"a":"%b"}}' % (b"x" * 40000), 413, "apart from"),
        (b'{"stringValue":"a","x":[%b0]}' % (b'"",' * 40000), 413, "apart from"),
        (b'{"stringValue":"a","index":1}', 501, "index"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_item_is_refused_with_its_cause_and_changes_nothing(http, body, status, cause):
    http.put(KEY, json=text("kept"))
    answer = http.put(KEY, content=body)
    assert answer.status_code == status
    assert cause in answer.json()["message"]
    assert http.get(KEY).json()["stringValue"] == "kept"


def test_a_body_saved_with_a_bom_and_crlf_is_read(http):
    assert http.put(KEY, content=b'\xef\xbb\xbf{\r\n"stringValue": "v"\r\n}\r\n').status_code == 201


@pytest.mark.parametrize("seed", range(4))
def test_long_bodies_are_read_as_pythons_parser_reads_them(http, seed):
    """Slices must be able to end anywhere: within a character, an escape or a surrogate pair."""
    chance = random.Random(seed)
    for _ in range(25):
        alphabet = chance.sample(["a", "é", "€", "😀", '"', "\\", "\n", "\x01", "u", "/"], 3)
        value = "".join(chance.choices(alphabet, k=chance.choice([5000, 16380, 40000, 110000])))
        body = bytearray(json.dumps(text(value), ensure_ascii=chance.random() < 0.5).encode())
        if chance.random() < 0.5:
            place = chance.choice([chance.randrange(45, len(body)), 16384 + 40, len(body) - 3])
            body[place : place + chance.randrange(3)] = chance.choice([b"", b'"', b"\\", b"\xc3"])
        try:
            expected = json.loads(body.decode())["stringValue"].encode().decode()
        except ValueError:
            assert http.put(KEY, content=bytes(body)).status_code in (400, 413)
        else:
            assert http.put(KEY, content=bytes(body)).status_code == 201
            assert http.get(KEY).json()["stringValue"] == expected


def test_the_largest_value_fits_and_one_more_byte_does_not(http):
    http.put(f"{STORES}/app")
    path = key_path("k", f"{STORES}/app/partitions/p")
    item = binary(random.Random(1).randbytes(7_864_320))
    assert http.put(path, json=item).status_code == 201
    assert http.get(path).json() == item | {"keyId": "k"}
    assert http.put(path, json=text("x" * 7_864_321)).json()["code"] == "OS:VALUE_TOO_LARGE"


def test_preconditions(http):
    def put(value, header, tag, method="PUT"):
        return http.request(method, KEY, json=text(value), headers={header: tag}).status_code

    assert put("0", "If-Match", "*") == 412
    assert [put("1", "If-None-Match", "*"), put("2", "If-None-Match", "*")] == [201, 412]
    first = http.get(KEY).headers["ETag"]
    assert http.get(KEY, headers={"If-None-Match": f"W/{first}"}).status_code == 304
    assert put("2", "If-None-Match", first) == 412
    assert put("2", "If-Match", f"W/{first}") == 412
    assert put("2", "If-Match", f'"other", {first}', "POST") == 201
    assert put("3", "If-Match", first) == 412
    assert http.get(KEY, headers={"If-Match": first}).status_code == 412
    assert http.delete(KEY, headers={"If-Match": first}).status_code == 412
    second = http.get(KEY).headers["ETag"]
    third = http.put(KEY, json=text("2", metadata={"a": "b"})).headers["ETag"]
    assert http.delete(KEY, headers={"If-Match": second}).status_code == 412
    assert http.delete(KEY, headers={"If-Match": third}).status_code == 204
    assert http.delete(KEY, headers={"If-Match": third}).status_code == 404


def test_racing_conditional_writes_lose_no_update(http):
    def add_one(_):
        while True:
            old = http.get(KEY)
            item = {"numberValue": old.json()["numberValue"] + 1}
            if http.put(KEY, json=item, headers={"If-Match": old.headers["ETag"]}).is_success:
                return

    http.put(KEY, json={"numberValue": 0})
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add_one, range(40)))
    assert http.get(KEY).json()["numberValue"] == 40


def test_a_write_waits_for_a_lock(pair, http, run):
    server = pair[0]
    server.clock.freeze()
    token = run("OS.LOCK", "Tokens", "k")
    with ThreadPoolExecutor(1) as pool:
        refused = pool.submit(http.put, KEY, json=text("early"))
        server.wait_for_blocked()
        server.clock.advance(5)
        assert refused.result().status_code == 423
        served = pool.submit(http.put, KEY, json=text("late"))
        server.wait_for_blocked()
        run("OS.UNLOCK", token)
        assert served.result().status_code == 201


def test_a_stores_policy_holds(pair, http, run):
    pair[0].clock.freeze()
    run("OS.ALTER", "Tokens", "entry-ttl", 5, "rate-limit", 2, "max-value-size", 3)
    assert http.put(KEY, json=text("long")).status_code == 413
    assert http.put(KEY, json=text("v")).status_code == 201
    limited = http.get(KEY)
    assert (limited.status_code, limited.headers["Retry-After"]) == (429, "1")
    pair[0].clock.advance(6)
    assert http.get(KEY).status_code == 404


def test_a_collection_is_listed_but_is_no_item(http, run):
    database = f"{STORES}/default/partitions/default"
    run("RPUSH", "list", "a")
    assert http.get(key_path("list", database)).json()["code"] == "WRONGTYPE"
    assert http.get(f"{database}/keys").json()["values"] == [{"keyId": "list"}]
    assert http.get(database).json()["values"] == []


def test_what_no_source_defines_is_not_implemented(http):
    increment = {"Content-Type": "application/vnd.objectstore.v1.numberoperation+json"}
    answers = [
        http.post(KEY, headers=increment, content=b"{}"),
        http.get(KEY, params={"confirmable": "true"}),
        http.post(f"{KEY}/confirmations/1"),
        http.patch(f"{KEY}/confirmations/1", json={"ttl": 60}),
        http.get("/api/v1/organizations/acme?startDate=2026-01-01"),
    ]
    assert [each.status_code for each in answers] == [501] * 5
    assert http.put(KEY, params={"confirmable": "false"}, json=text("v")).status_code == 201
    assert http.patch(KEY).headers["Allow"] == "DELETE, GET, HEAD, POST, PUT"


@pytest.mark.parametrize("size", [58, 200_000])
def test_base64_may_be_broken_into_lines(http, run, size):
    data = random.Random(size).randbytes(size)
    lines = encodebytes(data).decode().replace("\n", "\r\n")
    http.put(key_path("k"), json={"binaryValue": lines, "metadata": ""}).raise_for_status()
    assert run("OS.RETRIEVE", "Tokens", "k") == data


def test_a_watermark_is_set_as_text_and_says_so(http, run):
    run("OS.ADVANCE", "Tokens", "orders", 5)
    refused = http.put(key_path("orders"), json={"numberValue": 3})
    assert refused.status_code == 409
    assert "stringValue" in refused.json()["message"]
    http.put(key_path("orders"), json=text("3")).raise_for_status()
    assert run("OS.ADVANCE", "Tokens", "orders", 2) == b"3"


def test_nothing_that_a_write_asks_for_is_dropped_silently(http):
    assert http.put(key_path("k"), json=text("", binaryValue="YWJj")).status_code == 400
    assert http.put(key_path("k"), json=text("v"), params={"ttl": 5}).status_code == 400
    assert http.get(key_path("k")).status_code == 404
    assert http.put(key_path("k"), json=text("v", binaryValue="", numberValue=0)).is_success

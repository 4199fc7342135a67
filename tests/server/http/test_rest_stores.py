"""v2 stores, partitions, and paging."""

import json
import random
import shutil
import subprocess

import pytest

from tests.server.http.paths import STORES, TOKEN_PATH, TOKENS, bearer, key_path, text

APP = f"{STORES}/app"
DAYS_30 = 2_592_000


def pages(http, path, **query):
    found = []
    while True:
        page = http.get(path, params=query).raise_for_status().json()
        found.append(page["values"])
        if page["nextPageToken"] is None:
            return found
        query["nextPageToken"] = page["nextPageToken"]


def settings(answer):
    store = answer.json()
    return store["persistent"], store["defaultTtlSeconds"], store["isFixedTtl"]


def test_a_store_is_created_filled_altered_and_deleted(http, run):
    key = key_path("k", f"{APP}/partitions/p")
    assert [http.request(each, APP).status_code for each in ("GET", "PATCH", "DELETE")] == [404] * 3
    assert http.put(key, json=text("v")).json()["code"] == "STORE_NOT_FOUND"
    created = http.put(APP, json={"storeId": "app", "defaultTtlSeconds": 60})
    assert (created.status_code, settings(created)) == (201, (True, 60, True))
    assert http.put(APP).status_code == 409
    assert pages(http, f"{APP}/partitions") == [[]]

    assert http.put(key, json=text("v")).status_code == 201
    assert pages(http, f"{APP}/partitions") == [["p"]]
    assert 0 < run("OS.TTL", "app/p", "k") <= 60_000
    assert http.put(key_path("a|b", f"{APP}/partitions/p"), json=text("v")).status_code == 400

    run("OS.DEFINE", "app/own", "entry-ttl", 1, "entry-ttl-unit", "hours")
    assert settings(http.patch(APP, json={"defaultTtlSeconds": 600})) == (True, 600, True)
    assert settings(http.patch(APP, json={"persistent": False})) == (False, 600, True)
    http.put(key, json=text("v"))
    assert 60_000 < run("OS.TTL", "app/p", "k") <= 600_000
    assert run("OS.INFO", "app/own")[b"entry-ttl"] == 1

    assert http.delete(APP).status_code == 204
    assert run("OS.LIST") == [b"default", b"Tokens"]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, (True, DAYS_30, False)),
        ({"defaultTtlSeconds": 10**30}, (True, DAYS_30, True)),
        ({"isFixedTtl": True, "persistent": False}, (False, DAYS_30, True)),
        ({"defaultTtlSeconds": DAYS_30, "isFixedTtl": False}, (True, DAYS_30, False)),
    ],
)
def test_a_stores_settings_can_be_copied_to_another(http, given, expected):
    created = http.put(APP, json=given)
    copy = http.put(f"{STORES}/copy", json=created.json() | {"storeId": "copy"})
    assert settings(created) == settings(copy) == expected


@pytest.mark.parametrize(
    "given",
    [
        {"storeId": "other"},
        {"persistent": "yes"},
        {"defaultTtlSeconds": "60"},
        {"maximumEntries": 5},
        {"defaultTtlSeconds": 60, "isFixedTtl": False},
    ],
)
def test_settings_that_cannot_be_kept_are_refused(http, given):
    assert http.put(APP, json=given).status_code == 400
    assert http.get(APP).status_code == 404


def test_our_stores_are_partitions(http, run):
    for name in ["a/x", "a/y/z", "/lead", "default/x"]:
        run("OS.DEFINE", name)
    run("OS.DEFINE", "*", "alias", "secret")
    run("OS.DEFINE", "*", "persistent", "no")
    assert [each["storeId"] for each in pages(http, STORES)[0]] == ["a", "default"]
    assert pages(http, f"{STORES}/a/partitions", pageSize=1) == [["x"], ["y/z"]]
    in_default = ["/lead", "Tokens", "default", "default/x"]
    assert pages(http, f"{STORES}/default/partitions") == [in_default]
    assert http.head(f"{STORES}/a/partitions/y%2Fz").status_code == 204
    assert http.get(f"{STORES}/a%2Fy").status_code == 400
    assert http.delete(f"{STORES}/default").status_code == 409


def test_deleting_a_partition(http, run):
    run("SET", "k", "v")
    assert [http.delete(TOKENS).status_code, http.delete(TOKENS).status_code] == [204, 404]
    assert [http.head(TOKENS).status_code, http.get(f"{TOKENS}/keys").status_code] == [404, 404]
    assert http.delete(f"{STORES}/default/partitions/default").status_code == 204
    assert run("DBSIZE") == 0


@pytest.mark.parametrize("seed", range(5))
def test_pages_are_full_and_give_each_key_once(http, run, seed):
    chance = random.Random(seed)
    starts = ["a", "a*", "[b]", "\\", "c"]
    keys = [f"{start}{n}" for start in starts for n in range(chance.choice([1, 30, 400]))]
    if seed % 2:
        chance.shuffle(keys)
    run("OS.MSTORE", "Tokens", len(keys), *keys, *keys)
    for start in ["", *starts, "none"]:
        size = chance.choice([7, 25, 1000])
        found = pages(http, f"{TOKENS}/keys", beginsWith=start, pageSize=size)
        assert all(len(page) == min(size, 25) for page in found[:-1])
        listed = [each["keyId"] for page in found for each in page]
        assert sorted(listed) == sorted(key for key in keys if key.startswith(start))


def test_inclusion_chooses_the_parts_of_an_item(http):
    http.put(key_path("k"), json=text("v", metadata={"a": "b"}))
    always = {"keyId": "k", "valueType": "STRING", "index": 0}
    metadata, body = {"metadata": {"a": "b"}}, {"stringValue": "v"}
    assert pages(http, TOKENS) == [[always | metadata]]
    assert pages(http, TOKENS, inclusion="body") == [[always | body]]
    assert pages(http, TOKENS, inclusion="all") == [[always | metadata | body]]


def test_a_page_of_large_items_ends_early(http, run):
    for key in "abcde":
        run("OS.STORE", "Tokens", key, key * 600_000)
    found = pages(http, TOKENS, inclusion="all")
    assert [len(page) for page in found] == [2, 2, 1]
    assert all(each["stringValue"] == each["keyId"] * 600_000 for page in found for each in page)


@pytest.mark.parametrize("query", ["pageSize=0", "pageSize=x", "nextPageToken=-z"])
@pytest.mark.parametrize("path", [STORES, TOKENS])
def test_bad_paging_is_refused(http, path, query):
    assert query.partition("=")[0] in http.get(f"{path}?{query}").json()["message"]


def test_a_user_sees_and_reaches_only_its_own_stores(serve):
    rules = "worker on >pw ~* +@all -@admin store:app/mine"
    _, http = serve(requirepass="x", user=[rules], store=["Tokens", "app/mine", "app/other"])
    http.headers.update(bearer(http, "worker", "pw"))
    assert [each["storeId"] for each in pages(http, STORES)[0]] == ["app", "default"]
    assert pages(http, f"{APP}/partitions") == [["mine"]]
    assert pages(http, f"{STORES}/default/partitions") == [[]]
    assert http.put(key_path("k", f"{APP}/partitions/mine"), json=text("v")).status_code == 201
    refused = [
        http.get(key_path("k")),
        http.put(key_path("k", f"{APP}/partitions/new"), json=text("v")),
        http.get(f"{APP}/partitions/other/keys"),
        http.put(f"{STORES}/new"),
        http.delete(f"{APP}/partitions/mine"),
        http.delete(APP),
    ]
    assert [each.json()["code"] for each in refused] == ["NOPERM"] * 6


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_a_script_written_for_the_hosted_service(serve):
    server, _ = serve(requirepass="secret", store=["APP_shop/orders"])

    def curl(method, path, body=None):
        command = ["curl", "-sf", "--noproxy", "*", "-X", method, server.console_url + path, *login]
        if body is not None:
            command += ["-H", "Content-Type: application/json", "--data", json.dumps(body)]
        return json.loads(subprocess.run(command, check=True, capture_output=True).stdout or "0")

    login = []
    client = {"client_id": "default", "client_secret": "secret", "grant_type": "client_credentials"}
    login = ["-H", f"authorization: bearer {curl('POST', TOKEN_PATH, client)['access_token']}"]
    organization = curl("GET", "/accounts/api/me")["user"]["organizationId"]
    environments = curl("GET", f"/accounts/api/organizations/{organization}/environments")
    base = f"/api/v1/organizations/{organization}"
    assert curl("GET", f"{base}/regions")[0]["url"] == server.console_url
    stores = f"{base}/environments/{environments['data'][0]['id']}/stores"
    assert curl("GET", stores)["values"][0]["storeId"] == "APP_shop"
    partitions = f"{stores}/APP_shop/partitions"
    assert curl("GET", partitions) == {"values": ["orders"], "nextPageToken": None}
    keys = f"{partitions}/orders/keys"
    curl("POST", f"{keys}/first", text("paid", keyId="first"))
    assert curl("GET", keys) == {"values": [{"keyId": "first"}], "nextPageToken": None}
    assert curl("GET", f"{keys}/first") == text("paid", keyId="first")
    curl("DELETE", f"{keys}/first")
    assert curl("GET", keys)["values"] == []


@pytest.mark.parametrize("condition", [{"If-Match": '"stale"'}, {"If-None-Match": "*"}])
def test_a_failed_precondition_leaves_a_store_and_its_partitions_alone(http, condition):
    partition = f"{APP}/partitions/p"
    http.put(APP).raise_for_status()
    http.put(key_path("k", partition), json=text("kept")).raise_for_status()
    assert http.delete(partition, headers=condition).status_code == 412
    assert http.delete(APP, headers=condition).status_code == 412
    assert http.patch(APP, json={"persistent": False}, headers=condition).status_code == 412
    assert http.delete(f"{APP}/partitions/absent", headers=condition).status_code == 404
    assert settings(http.get(APP)) == (True, DAYS_30, False)
    assert http.get(key_path("k", partition)).json()["stringValue"] == "kept"
    assert http.delete(partition, headers={"If-Match": "*"}).status_code == 204


def test_a_store_is_created_only_if_its_precondition_holds(http):
    assert http.put(APP, headers={"If-Match": "*"}).status_code == 412
    assert http.put(APP, headers={"If-None-Match": "*"}).status_code == 201


def test_a_ttl_may_be_given_in_milliseconds(http):
    given = {"defaultTtlMillis": 1500, "defaultConfirmationTtlMillis": 10, "maximumEntries": -1}
    assert settings(http.put(APP, json=given)) == (True, 2, True)
    differing = {"defaultTtlMillis": 1000, "defaultTtlSeconds": 5}
    assert http.patch(APP, json=differing).status_code == 400


@pytest.mark.parametrize(
    "name", ["ttl", "defaultTTLSeconds", "entry-ttl", "expiresIn", "Persistent", "maxEntries"]
)
def test_an_unknown_field_about_how_data_is_kept_is_refused(http, run, name):
    for answer in (
        http.put(APP, json={name: 5}),
        http.put(key_path("k"), json=text("v", **{name: 5})),
    ):
        assert answer.status_code == 400
        assert name in answer.json()["message"]
    assert run("OS.LIST") == [b"default", b"Tokens"]
    assert http.put(key_path("k"), json=text("v", settled=1, **{name: None})).status_code == 201


@pytest.mark.parametrize(
    ("key", "size", "status"),
    [("a|b", 1, 400), ("k" * 1025, 1, 400), ("k", 7_864_321, 413)],
    ids=["bar", "long key", "long value"],
)
def test_a_refused_first_write_leaves_no_partition(http, key, size, status):
    http.put(APP).raise_for_status()
    answer = http.put(key_path(key, f"{APP}/partitions/p"), json=text("x" * size))
    assert answer.status_code == status
    assert pages(http, f"{APP}/partitions") == [[]]


def test_a_new_partition_gets_its_stores_quotas(http, run):
    run("OS.DEFINE", "app/", "mode", "v2", "max-value-size", "1kb", "rate-limit", 500)
    key = key_path("k", f"{APP}/partitions/p")
    assert http.put(key, json=text("x" * 1025)).status_code == 413
    http.put(key, json=text("x" * 1024)).raise_for_status()
    run("OS.DEFINE", "app/p", "mode", "v2", "max-value-size", 1024, "rate-limit", 500)

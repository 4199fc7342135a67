"""Logins, tokens, and requests that come from other sites or other machines."""

import re
import ssl

import httpx
import pytest

from respstore.server.http import limits, site
from tests.server.http.paths import STORES, TOKEN_PATH, bearer, key_path, text
from tests.support.certificates import make_identity, needs_openssl
from tests.support.processes import free_port

KEY = key_path("k")
ME = "/accounts/api/me"


@pytest.fixture
def guarded(serve):
    return serve(requirepass="secret", user=["app on >p+w%:é ~* +@all"], store=["Tokens"])


def test_with_a_password_only_health_logins_and_the_consoles_files_are_open(guarded):
    _, http = guarded
    for route in site.ROUTES:
        answer = http.request(route.method, re.sub(r"{\w+}", "x", route.pattern))
        is_file = re.fullmatch(r"/|/console/.*\.(html|js|css|svg)", route.pattern)
        is_open = is_file or route.pattern.endswith(("/health", "/token", "/login"))
        assert (answer.status_code != 401) == bool(is_open), route
    assert http.get("/nothing").headers["WWW-Authenticate"] == "Bearer"


def test_each_way_to_get_a_token(guarded):
    _, http = guarded
    grant = {"grant_type": "client_credentials"}
    client = grant | {"client_id": "app", "client_secret": "p+w%:é"}
    for answer in [
        http.post(TOKEN_PATH, json=client),
        http.post(TOKEN_PATH, data=client),
        http.post(TOKEN_PATH, data=grant, auth=("app", "p%2Bw%25%3A%C3%A9")),
        http.post(TOKEN_PATH, data=grant, auth=("app", "p+w%:é")),
        http.post("/accounts/login", json={"username": "app", "password": "p+w%:é"}),
    ]:
        assert (answer.json()["token_type"], answer.json()["expires_in"]) == ("bearer", 3600)
        login = {"Authorization": f"bearer {answer.json()['access_token']}"}
        assert http.get(ME, headers=login).json()["user"]["username"] == "app"
    assert http.get(ME, auth=("app", "p+w%:é")).status_code == 200
    # The connection is the same, and keeps nothing of those logins.
    assert http.get(ME).status_code == 401


def test_a_failed_login_is_in_the_acl_log_without_its_password(guarded):
    server, http = guarded
    answer = http.post("/accounts/login", json={"username": "app", "password": "guess"})
    assert (answer.status_code, answer.json()["code"]) == (401, "WRONGPASS")
    log = str(server.client().acl_log())
    assert "'app'" in log and "guess" not in log
    for header in ["Bearer", "Bearer x", "Basic !", "Basic", "Digest x"]:
        assert http.get(ME, headers={"Authorization": header}).status_code == 401
    assert http.post(TOKEN_PATH, json={"grant_type": "password"}).status_code == 400


@pytest.mark.parametrize(
    "end",
    [
        lambda server, http: server.clock.advance(3600),
        lambda server, http: http.post("/accounts/api/logout"),
        lambda server, http: server.client().execute_command("ACL SETUSER app >another"),
        lambda server, http: server.client().execute_command("ACL SETUSER app -flushall"),
        lambda server, http: server.client().execute_command("ACL DELUSER app"),
    ],
)
def test_a_token_ends(guarded, end):
    server, http = guarded
    http.headers.update(bearer(http, "app", "p+w%:é"))
    server.clock.advance(1800)
    server.client().execute_command("ACL SETUSER other")
    assert http.get(ME).status_code == 200
    end(server, http)
    assert http.get(ME).json()["code"] == "INVALID_TOKEN"


def test_a_user_with_too_many_tokens_loses_only_its_own_oldest(guarded, monkeypatch):
    monkeypatch.setattr(limits, "TOKENS_PER_USER", 2)
    _, http = guarded
    logins = [bearer(http, "default", "secret")] + [bearer(http, "app", "p+w%:é") for _ in "123"]
    assert [http.get(ME, headers=each).status_code for each in logins] == [200, 401, 200, 200]


def test_setting_a_password_shuts_out_an_open_connection_and_its_token(http, run):
    login = bearer(http, "default", "anything")
    run("CONFIG", "SET", "requirepass", "secret")
    assert [http.get(ME).status_code, http.get(ME, headers=login).status_code] == [401, 401]


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example:8080"},
        {"Host": "rebound.example", "Origin": "http://rebound.example"},
        {"Host": "localhost.rebound.example"},
        {"Host": "127.0.0.1.rebound.example"},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"},
    ],
    ids=str,
)
@pytest.mark.parametrize("password", ["", "secret"])
def test_another_sites_page_can_neither_read_nor_write(serve, headers, password):
    server, http = serve(requirepass=password, store=["Tokens"])
    http.headers.update(bearer(http, "default", password) | headers)
    answers = [http.get(STORES), http.post(KEY, json=text("v")), http.options(KEY)]
    answers.append(http.post("/accounts/login", json={"username": "", "password": password}))
    assert [each.status_code for each in answers] == [403] * 4
    assert not any(name.startswith("access-control") for each in answers for name in each.headers)
    assert server.client().execute_command("OS.RETRIEVEALLKEYS", "Tokens") == []


def test_the_servers_own_pages_and_names_are_served(serve):
    _, http = serve(http_hosts="Store.Example my_store")
    for host in [
        "localhost:1",
        "LOCALHOST.",
        "[::1]:80",
        "192.0.2.1",
        "store.example",
        "my_store:8",
    ]:
        own = {"Host": host, "Origin": f"http://{host}", "Sec-Fetch-Site": "same-origin"}
        assert http.get(STORES, headers=own).status_code == 200
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert http.get("/", headers=link).status_code == 200
    assert http.get("/", headers=link | {"Sec-Fetch-Dest": "iframe"}).status_code == 403
    assert "http-hosts" in http.get("/", headers={"Host": "other"}).json()["message"]


@pytest.mark.parametrize("path", ["/", "/health", "/metrics", "/nothing", STORES, KEY])
def test_every_answer_has_the_content_security_policy(http, path):
    headers = http.get(path).headers
    policy = headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy
    assert headers["X-Content-Type-Options"] == "nosniff"


def test_only_the_consoles_own_files_are_served(http):
    tag = http.get("/").headers["ETag"]
    assert http.get("/", headers={"If-None-Match": tag}).status_code == 304
    for path in ["/console/__init__.py", "/console/%2e%2e/site.py", "/console/..%2fsite.py"]:
        assert http.get(path).status_code == 404


@pytest.mark.parametrize(
    ("directives", "status"),
    [({}, 403), ({"protected_mode": "no"}, 200), ({"requirepass": "secret"}, 200)],
)
def test_protected_mode_shuts_out_other_machines(serve, monkeypatch, directives, status):
    _, http = serve(**directives)
    proxied = {"X-Forwarded-For": "192.0.2.1", "Connection": "close"}
    assert http.get("/health", headers=proxied).status_code == status
    monkeypatch.setattr(site, "is_loopback", lambda address: False)
    assert http.get("/health").status_code == status


def test_an_http_client_is_not_a_local_one(serve, monkeypatch):
    async def debug(call):
        await call.run(b"DEBUG", b"SLEEP", b"0")

    routes = [site.ROUTES[0]._replace(method="GET", pattern="/debug", handler=debug)]
    monkeypatch.setattr(site, "_ROUTER", site.Router(routes, ()))
    server, http = serve(enable_debug_command="local")
    assert server.client().execute_command("DEBUG", "SLEEP", 0)
    assert "DEBUG command not allowed" in http.get("/debug").json()["message"]


@needs_openssl
def test_with_tls_it_serves_only_https_and_asks_for_a_certificate(serve, tmp_path):
    identity = make_identity(tmp_path, "localhost")
    server, without_certificate = serve(tls_port=free_port(), **identity)
    assert server.console_url.startswith("https://")
    for url in [server.console_url, server.console_url.replace("https", "http")]:
        with pytest.raises(httpx.TransportError):
            without_certificate.get(f"{url}/health")
    context = ssl.create_default_context(cafile=identity["tls_ca_cert_file"])
    context.check_hostname = False
    context.load_cert_chain(identity["tls_cert_file"], identity["tls_key_file"])
    with httpx.Client(base_url=server.console_url, verify=context, trust_env=False) as http:
        assert http.get(STORES).status_code == 200
        plain_page = {"Origin": server.console_url.replace("https", "http")}
        assert http.get(STORES, headers=plain_page).status_code == 403

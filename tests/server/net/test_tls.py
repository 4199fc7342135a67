import socket
import ssl

import pytest

import respstore
from tests.support.certificates import make_identity, needs_openssl
from tests.support.processes import free_port, wait_until
from tests.support.wire import Connection

pytestmark = needs_openssl


class Secured:
    def __init__(self, folder):
        self.folder = folder
        self.port = free_port()
        for name in ("server", "client", "stranger"):
            make_identity(folder, name)
        self.directives = {
            "tls_port": self.port,
            "tls_cert_file": folder / "server.crt",
            "tls_key_file": folder / "server.key",
            "tls_ca_cert_file": folder / "client.crt",
        }

    def connect(self, identity="client"):
        context = ssl.create_default_context(cafile=self.folder / "server.crt")
        context.check_hostname = False
        if identity:
            context.load_cert_chain(
                self.folder / f"{identity}.crt", self.folder / f"{identity}.key"
            )
        connection = Connection(self.port)
        connection.stream.close()
        connection.socket = context.wrap_socket(connection.socket)
        connection.stream = connection.socket.makefile("rb")
        return connection


@pytest.fixture
def tls(tmp_path):
    return Secured(tmp_path)


@pytest.fixture
def server(tls):
    with respstore.Server(**tls.directives) as server:
        yield server


def test_a_client_with_a_certificate_is_served(tls, server):
    value = bytes(range(256)) * 8000
    with tls.connect() as connection:
        assert connection("SET", "k", value) == "OK"
        assert connection("GET k") == value
        assert connection("QUIT") == "OK"
        assert connection.stream.read() == b""


@pytest.mark.parametrize("identity", [None, "stranger"])
def test_any_other_client_is_not(tls, server, identity):
    with pytest.raises(OSError), tls.connect(identity) as connection:
        connection("SET k v")
    assert not server.commands


@pytest.mark.parametrize("setting", ["no", "optional"])
def test_certificates_can_be_waived(tls, server, setting):
    server.client().config_set("tls-auth-clients", setting)
    with tls.connect(None) as connection:
        assert connection("PING") == "PONG"


def test_plain_text_is_dropped(tls, server):
    with socket.create_connection(("127.0.0.1", tls.port)) as link:
        link.sendall(b"SET k v\r\n")
        assert b"OK" not in link.makefile("rb").read()
    assert not server.commands


def test_a_renewed_certificate_is_loaded_by_config_set(tls, server):
    make_identity(tls.folder, "server")
    server.client().config_set("tls-cert-file", str(tls.folder / "server.crt"))
    with tls.connect() as connection:
        assert connection("PING") == "PONG"


def test_a_new_client_can_kill_a_script(tls, server):
    server.reset(busy_reply_threshold=1)
    with tls.connect() as runner:
        runner.send("EVAL", "while true do end", 0)
        wait_until(lambda: server.commands.named("eval"))
        with tls.connect() as latecomer:
            assert latecomer("SCRIPT KILL") == "OK"
            assert "killed" in runner.read()
            assert latecomer("PING") == "PONG"


@pytest.mark.parametrize(
    ("directives", "complaint"),
    [
        ({"tls_ca_cert_file": ""}, "to verify clients"),
        ({"tls_key_file": "missing"}, "tls-key-file: No such file"),
        ({"tls_protocols": "TLSv1.1"}, "only TLSv1.2 and TLSv1.3"),
        ({"tls_ciphers": "nonsense"}, "tls-ciphers"),
    ],
)
def test_bad_settings_are_named(tls, directives, complaint):
    with pytest.raises(respstore.ConfigError, match=complaint):
        respstore.Server(**tls.directives | directives)


def test_migrate_speaks_tls_under_tls_cluster(tls, server):
    identity = {
        "tls_cert_file": tls.folder / "client.crt",
        "tls_key_file": tls.folder / "client.key",
        "tls_ca_cert_file": tls.folder / "server.crt",
    }
    with respstore.Server(tls_cluster="yes", **identity) as source, Connection(source.port) as send:
        send("MSET a 1 b 2 c 3")
        for key in "ab":
            assert send(f"MIGRATE 127.0.0.1 {tls.port} {key} 0 30000") == "OK"
        assert b"migrate_cached_sockets:1" in send("INFO stats")
        with tls.connect() as target:
            assert target("MGET a b") == [b"1", b"2"]
        with socket.create_server(("127.0.0.1", 0)) as plain:
            port = plain.getsockname()[1]
            assert send(f"MIGRATE 127.0.0.1 {port} c 0 50 AUTH s3cret").startswith("IOERR")
            with plain.accept()[0] as overheard:
                assert b"s3cret" not in overheard.recv(1 << 16)
        assert send("GET c") == b"3"


def test_migrate_refuses_a_target_that_its_ca_does_not_know(tls, server):
    trusted = tls.folder / "stranger.crt"
    with (
        respstore.Server(tls_cluster="yes", tls_ca_cert_file=trusted) as source,
        Connection(source.port) as send,
    ):
        send("SET k v")
        assert send(f"MIGRATE 127.0.0.1 {tls.port} k 0 30000").startswith("IOERR")


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
@pytest.mark.parametrize(
    ("directives", "resumes"),
    [
        ({}, True),
        ({"tls_session_caching": "no"}, False),
        ({"tls_session_cache_timeout": 60}, False),
    ],
)
def test_a_session_is_resumed_only_as_the_settings_allow(tls, version, directives, resumes):
    context = ssl.create_default_context(cafile=tls.folder / "server.crt")
    context.check_hostname, context.maximum_version = False, version
    context.load_cert_chain(tls.folder / "client.crt", tls.folder / "client.key")

    def connect(session):
        plain = socket.create_connection(("127.0.0.1", tls.port))
        secured = context.wrap_socket(plain, session=session)
        secured.sendall(b"PING\r\n")
        assert secured.recv(100) == b"+PONG\r\n"
        return secured

    with (
        respstore.Server(**tls.directives, **directives),
        connect(None) as first,
        connect(first.session) as second,
    ):
        assert second.session_reused == resumes


@pytest.mark.parametrize("protocol", ["TLSv1.2", "TLSv1.3"])
@pytest.mark.parametrize("identity", [None, "stranger"])
def test_clients_are_verified_while_sessions_are_not_cached(tls, identity, protocol):
    with (
        respstore.Server(**tls.directives, tls_session_caching="no", tls_protocols=protocol),
        pytest.raises((OSError, ValueError)),
        tls.connect(identity) as connection,
    ):
        connection("PING")

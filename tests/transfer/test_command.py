"""`respstore export` and `respstore import`, as processes that talk to a real server."""

import subprocess

import pytest

from tests.support.certificates import make_identity, needs_openssl
from tests.support.processes import CHILD_ENVIRONMENT, RESPSTORE, ServerProcess, free_port
from tests.support.systems import needs_unix
from tests.transfer.support import END, HEADER

pytestmark = needs_unix

DATA = HEADER + '{"key":"zoë","json":{"a":1}}\n'.encode() + END


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("transfer")
    # Importing redis-py fails in the commands below, as it does on a plain install.
    (folder / "redis.py").write_text("raise ImportError")
    options = ["--unixsocket", "socket", "--proto-max-bulk-len", "1mb"]
    with ServerProcess(folder, *options) as server, server.connect() as connection:
        connection("ACL SETUSER mover on >p@ss/word ~* +@all")
        yield server


@pytest.fixture
def run(server):
    def run(*arguments, data=b"", **environment):
        result = subprocess.run(
            [*RESPSTORE, *arguments],
            input=data,
            cwd=server.folder,
            env=CHILD_ENVIRONMENT | environment,
            capture_output=True,
        )
        assert b"Traceback" not in result.stderr, result.stderr.decode()
        return result.returncode, result.stdout, result.stderr.decode().splitlines()[-1]

    return run


def test_a_store_goes_in_and_comes_out(server, run):
    assert run("import", server.url, data=DATA) == (0, b"", "Imported 1 entry into 's'.")
    url = f"unix://{server.folder}/socket"
    assert run("export", url, "s", LC_ALL="C") == (0, DATA, "Exported 1 entry from 's'.")


def test_default_is_the_database_of_the_url(server, run):
    assert run("import", f"{server.url}/2", "--store", "default", data=DATA)[0] == 0
    assert run("export", server.url, "db:2")[1] == DATA.replace(b'"s"', b'"db:2"')


def test_passwords_work_and_are_never_shown(server, run):
    place = f"127.0.0.1:{server.port}"
    assert run("export", f"redis://mover:p%40ss%2Fword@{place}", "default")[0] == 0
    assert run("export", f"redis://mover@{place}", "default", REDISCLI_AUTH="p@ss/word")[0] == 0
    for password, reason in [("secret", "WRONGPASS"), ("secret/word", "percent-encoded")]:
        status, output, message = run("export", f"redis://mover:{password}@{place}", "default")
        assert (status, output) == (1, b"") and reason in message and "secret" not in message


def test_failures_are_explained(server, run):
    assert "is not defined" in run("export", server.url, "absent")[2]
    assert "cannot connect" in run("export", f"redis://127.0.0.1:{free_port()}", "s")[2]
    large = DATA.replace(END, b'{"key":"k","text":"%s"}\n' % (b"x" * 1_100_000) + END)
    status, _, message = run("import", server.url, "--store", "absent", data=large)
    assert status == 1 and "line 3: the server refuses its value" in message
    assert "is not defined" in run("export", server.url, "absent")[2]


def test_a_locked_store_stops_the_import_after_one_wait(server, run):
    data = HEADER + b'{"key":"k","text":"v"}\n' * 500 + END
    with server.connect() as holder:
        holder("CONFIG SET lock-timeout 1000")
        holder("OS.DEFINE locked")
        holder("OS.LOCKSTORE locked LEASE 900000 BOUND")
        status, _, message = run("import", server.url, "--store", "locked", data=data)
    assert status == 1 and "line 2: OS:LOCKED" in message
    assert run("import", server.url, "--store", "locked", data=data)[0] == 0


@needs_openssl
def test_tls_checks_both_sides(tmp_path, run):
    identity, port = make_identity(tmp_path, "localhost"), free_port()
    options = [w for k, v in identity.items() for w in (f"--{k.replace('_', '-')}", v)]
    trust = f"ssl_ca_certs={identity['tls_ca_cert_file']}"
    prove = f"ssl_certfile={identity['tls_cert_file']}&ssl_keyfile={identity['tls_key_file']}"
    with ServerProcess(tmp_path, "--tls-port", port, *options):
        assert run("import", f"rediss://localhost:{port}?{trust}&{prove}", data=DATA)[0] == 0
        assert run("export", f"rediss://localhost:{port}?{trust}&{prove}", "s")[1] == DATA
        assert "verify failed" in run("export", f"rediss://localhost:{port}?{prove}", "s")[2]
        assert "mismatch" in run("export", f"rediss://127.0.0.1:{port}?{trust}&{prove}", "s")[2]
        assert run("export", f"rediss://localhost:{port}?{trust}", "s")[0] == 1

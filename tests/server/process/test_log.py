import pytest

from respstore.config.loader import load_mapping
from respstore.server.process.log import Log

syslog = pytest.importorskip("syslog")


def test_syslog_gets_a_line_as_text_even_if_the_log_file_fails(tmp_path, monkeypatch):
    calls = []
    monkeypatch.setattr(syslog, "openlog", lambda *arguments: calls.append(arguments))
    monkeypatch.setattr(syslog, "syslog", lambda *arguments: calls.append(arguments))
    settings = {"syslog-enabled": "yes", "syslog-ident": "shop", "syslog-facility": "local3"}
    log = Log(load_mapping({"logfile": str(tmp_path / "log"), **settings}))
    (tmp_path / "log").unlink()
    (tmp_path / "log").mkdir()
    log.write("verbose", "below the level")
    log.write("warning", "Grüße 'x' \udcff\0")
    assert calls == [
        ("shop", syslog.LOG_PID, syslog.LOG_LOCAL3),
        (syslog.LOG_WARNING, "Grüße 'x' \\udcff\\x00"),
    ]

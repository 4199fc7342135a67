import sys
from pathlib import Path

import pytest

from tests.support.processes import ServerProcess, wait_until


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has the score")
def test_the_oom_score_follows_the_settings_and_the_role(tmp_path):
    with ServerProcess(tmp_path) as server, server.connect() as connection:
        file = Path(f"/proc/{server.process.pid}/oom_score_adj")
        inherited = int(file.read_text())
        connection("CONFIG", "SET", "oom-score-adj", "yes", "oom-score-adj-values", "1 2 3")
        assert int(file.read_text()) == min(inherited + 1, 1000)
        connection("CONFIG SET oom-score-adj no")
        assert int(file.read_text()) == inherited
        connection("CONFIG", "SET", "oom-score-adj-values", "999 2000 0")
        connection("CONFIG SET oom-score-adj absolute")
        assert int(file.read_text()) == 999
        connection("REPLICAOF", "127.0.0.1", server.port)
        wait_until(lambda: int(file.read_text()) == 1000)

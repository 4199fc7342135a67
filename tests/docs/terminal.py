"""Types the manual's shell commands into bash, as a reader would."""

import doctest
import os
import re
import shlex
import signal
import subprocess
import sys

from tests.docs.pages import blocks
from tests.support.processes import CHILD_ENVIRONMENT, free_port, reference_tool, wait_until
from tests.support.wire import Connection

END = "-- end of command, with status "


class Terminal:
    """A shell in `folder`. The ports that the manual names are replaced with free ones."""

    def __init__(self, folder):
        self.folder = folder
        self.ports = {usual: str(free_port()) for usual in ("6379", "6380", "8080")}
        programs = folder / ".bin"
        programs.mkdir()
        for name, command in {
            "python": [sys.executable],
            "pytest": [sys.executable, "-m", "pytest"],
            "respstore": [sys.executable, "-m", "respstore"],
            "redis-cli": [reference_tool("redis-cli"), "--no-raw", "-p", self.ports["6379"]],
        }.items():
            (programs / name).write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
            (programs / name).chmod(0o700)
        environment = CHILD_ENVIRONMENT | {
            "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "PYTEST_PLUGINS": "respstore.pytest_plugin",
            "no_proxy": "*",
        }
        self._shell = subprocess.Popen(
            "bash",
            cwd=folder,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def follow(self, page):
        """Save each Python block under the name in its first line, and run each `$` command."""
        for language, text in blocks(page, "python", "console"):
            if language == "python":
                (self.folder / text.split()[1]).write_text(self._with_free_ports(text))
                continue
            for command, expected in re.findall(
                r"^\$ (.*?[^\\])\n(.*?)(?=^\$ |\Z)", text, re.S | re.M
            ):
                # pytest ends a line of dots with its progress.
                shown = re.sub(r" +\[100%\]", "", self.run(command))
                is_same = doctest.OutputChecker().check_output(
                    expected.strip(), shown.strip(), doctest.ELLIPSIS
                )
                assert is_same, f"{command} printed:\n{shown}"

    def run(self, command):
        """Returns the output. A server that the command starts or kills has done so by then."""
        command = self._with_free_ports(command)
        if command.endswith("&"):
            return self._start_server(command.removesuffix("&"))
        if command.startswith("kill "):
            command += " && { wait $! 2>/dev/null; true; }"
        return self._type(command)

    def close(self):
        os.killpg(self._shell.pid, signal.SIGKILL)
        self._shell.communicate()

    def _start_server(self, command):
        if "--port" not in command:
            command += f"--port {self.ports['6379']}"
        output = self._type(f"{command} >/dev/null &")
        wait_until(lambda: _is_ready(int(re.search(r"--port (\d+)", command)[1])))
        return output

    def _type(self, command):
        print(f"{{ {command}\n}} </dev/null 2>&1; echo {END}$?", file=self._shell.stdin, flush=True)
        text = ""
        for line in self._shell.stdout:
            text += line
            if END in line:
                break
        output, _, status = text.partition(END)
        assert status == "0\n", f"{command} failed:\n{text}"
        return output

    def _with_free_ports(self, text):
        return re.sub(r"\b\d{4}\b", lambda number: self.ports.get(number[0], number[0]), text)


def _is_ready(port):
    try:
        with Connection(port) as connection:
            return connection("PING") == "PONG"
    except OSError:
        return False

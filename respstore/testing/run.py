"""`respstore run [--directive value ...] -- COMMAND`: a command beside a throwaway server."""

import os
import signal
import subprocess
import sys
from contextlib import AbstractContextManager
from itertools import pairwise
from typing import Any

from respstore.config import ConfigError
from respstore.config.loader import directive_name, load_config, option_lines
from respstore.server.disk import DiskError
from respstore.testing.handover import VARIABLE, Lender, environment_for
from respstore.testing.server import Throwaway

_USAGE = """\
Usage: respstore run [--directive value ...] -- COMMAND [ARGUMENT ...]

Runs COMMAND with REDIS_URL, REDIS_HOST and REDIS_PORT naming a new, empty server
that has the TEST.* commands, and exits with COMMAND's status. With
--http-port [PORT] it also serves the console, and prints its address.

In place of one server:
  --cluster [SHARDS]   A cluster, of 3 shards unless told. It also sets REDIS_CLUSTER_NODES.
  --sentinel [NAME]    A primary behind Sentinel. It sets REDIS_SENTINELS and REDIS_SENTINEL_NAME.
  --replicas COUNT     The replicas of each primary, 1 unless told."""

_SHAPES = ("--cluster", "--sentinel", "--replicas")
_REPEATABLE = ("store", "user", "rename-command", "include")
_PASSED_ON = ("SIGTERM", "SIGINT", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2")
# A terminal sends these to the command itself.
_TYPED = ("SIGINT", "SIGQUIT")

# Exit statuses, as a shell and `env` use them.
_MISUSED = 2
_NO_SERVER = 125
_NOT_RUNNABLE = 126
_NOT_FOUND = 127
_SIGNALLED = 128


def main(arguments: list[str]) -> int:
    if arguments[:1] in (["-h"], ["--help"]):
        print(_USAGE)
        return 0
    options, command = _split(arguments)
    if not command:
        print(_USAGE, file=sys.stderr)
        return _MISUSED
    options, shape = _without_shape(options)
    try:
        servers, names = _start_group(shape, options) if shape else _start_server(options)
    except (ConfigError, DiskError) as error:
        print(f"respstore: {error}", file=sys.stderr)
        return _NO_SERVER
    with servers:
        return _run(command, os.environ | names)


def _start_server(options: list[str]) -> tuple[AbstractContextManager[object], dict[str, str]]:
    options, wants_any_http_port = _without_bare_http_port(options)
    directives = _directives(options)
    server = Throwaway(**directives)
    names = environment_for(server)
    if wants_any_http_port or directives.get("http-port", ["0"]) != ["0"]:
        names["RESPSTORE_HTTP_URL"] = url = server.console_url
        directives["http-port"] = url.rpartition(":")[2]
        print(f"respstore: the console is at {url}", file=sys.stderr)
    return server, names | {VARIABLE: Lender(server, directives).offer}


def _start_group(
    shape: dict[str, list[str]], options: list[str]
) -> tuple[AbstractContextManager[object], dict[str, str]]:
    from respstore.testing.groups.environment import start_group

    return start_group(shape, _directives(options))


def _without_shape(options: list[str]) -> tuple[list[str], dict[str, list[str]]]:
    """The directives, and the words after each option that asks for several servers."""
    kept: list[str] = []
    shape: dict[str, list[str]] = {}
    words = kept
    for option in options:
        if option in _SHAPES:
            words = shape[option.removeprefix("--")] = []
            continue
        if option.startswith("--"):
            words = kept
        words.append(option)
    return kept, shape


def _without_bare_http_port(options: list[str]) -> tuple[list[str], bool]:
    """`--http-port` with no number asks for any free port."""
    kept = [
        option
        for option, following in pairwise([*options, "--"])
        if not (option == "--http-port" and following.startswith("--"))
    ]
    return kept, len(kept) < len(options)


def _directives(options: list[str]) -> dict[str, Any]:
    """The command line as `Server` takes it. A config file is only included, so never rewritten."""
    load_config(options)  # Its complaints name the command line.
    if options and not options[0].startswith("--"):
        options = ["--include", os.path.abspath(options[0]), *options[1:]]
    directives: dict[str, Any] = {}
    for first, *rest in option_lines(options):
        name, words = directive_name(first), [os.fsdecode(word) for word in rest]
        if name in _REPEATABLE:
            directives.setdefault(name, []).append(words)
        elif name == "save" and any(words) and any(directives.get(name, ())):
            directives[name] = " ".join(directives[name] + words).split()
        else:
            directives[name] = words
    return directives


def _split(arguments: list[str]) -> tuple[list[str], list[str]]:
    """The server's options and the command. With no options, the `--` may be left out."""
    if not arguments or not (arguments[0].startswith("-") or arguments[0].endswith(".conf")):
        return [], arguments
    end = arguments.index("--") if "--" in arguments else len(arguments)
    return arguments[:end], arguments[end + 1 :]


def _run(command: list[str], environment: dict[str, str]) -> int:
    child: subprocess.Popen[bytes] | None = None
    early: list[int] = []

    def pass_on(number: int, frame: object) -> None:
        if child is None:
            early.append(number)
        elif signal.Signals(number).name not in _TYPED or not _is_in_foreground():
            child.send_signal(number)

    for name in _PASSED_ON:
        number = getattr(signal, name, None)
        # One that is ignored, as under nohup, stays ignored for the command too.
        if number is not None and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, pass_on)
    try:
        child = subprocess.Popen(command, env=environment, close_fds=False)
    except OSError as error:
        print(f"respstore: can't run {command[0]!r}: {error.strerror}", file=sys.stderr)
        return _NOT_FOUND if isinstance(error, FileNotFoundError) else _NOT_RUNNABLE
    for number in early:
        child.send_signal(number)
    status = child.wait()
    return status if status >= 0 else _SIGNALLED - status


def _is_in_foreground() -> bool:
    if sys.platform == "win32":
        return True
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False

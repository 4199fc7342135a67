"""Turns a test's directives into settings under which the server can harm nothing real.

A config file may be a real server's, so what it says about files and primaries is not followed.
A server whose data is meant to be thrown away serves a copy of a folder that holds real data.
"""

import logging
import os
import shutil
import tempfile
import weakref
from collections.abc import Mapping
from pathlib import Path

from respstore.config import Config, ConfigError
from respstore.config.loader import directive_name, load_mapping
from respstore.config.settings import BY_NAME
from respstore.server.disk.files import explaining
from respstore.server.disposable import real_data

_PROCESS_DIRECTIVES = ("daemonize", "pidfile")
_NOT_FROM_FILES = (*_PROCESS_DIRECTIVES, "http-port", "logfile", "replicaof", "syslog-enabled")


class Sandbox:
    """Its temporary folders last as long as it does."""

    def __init__(self, copies_real_data: bool) -> None:
        self.copies_real_data = copies_real_data
        # By the folder that each stands in for.
        self._stand_ins: dict[str, str] = {}

    def settings(self, directives: Mapping[str, object]) -> Config:
        """May raise ConfigError or DiskError."""
        # Files come first, so that whatever the test itself says wins.
        config = load_mapping({"include": None} | dict(directives))
        named = {
            directive_name(name.encode()) for name, value in directives.items() if value is not None
        }
        for name in config.given.intersection(_NOT_FROM_FILES) - named:
            setattr(config, BY_NAME[name].attribute, BY_NAME[name].default)
        for name in _PROCESS_DIRECTIVES:
            if getattr(config, name):
                raise ConfigError(f"{name}: an embedded server has no process of its own")
        if "enable-test-commands" not in config.given:
            config.enable_test_commands = True
        self._choose_folder(config, named)
        return config

    def _choose_folder(self, config: Config, named: set[str]) -> None:
        if config.aclfile and "aclfile" not in named:
            self._copy_acl_file(config)
        if "dir" not in config.given:
            if "appendonly" in named and config.appendonly:
                raise ConfigError(
                    "appendonly: an embedded server keeps files only if it is given `dir`"
                )
            config.appendonly, config.save = False, []
            return
        config.dir = os.path.abspath(config.dir)
        if "dir" not in named:
            _move(config, self._stand_in(f"empty {config.dir}"))
        elif config.dir in self._stand_ins:
            _move(config, self._stand_ins[config.dir])
        elif self.copies_real_data and config.enable_test_commands and (paths := real_data(config)):
            _move(config, self._copy_data(config.dir, paths))

    def _copy_data(self, folder: str, paths: list[Path]) -> str:
        logging.getLogger("respstore").warning(
            "%s holds data that no test server made. It is served from a copy, and stays as it is.",
            folder,
        )
        copy = self._stand_in(f"copy of {folder}")
        with explaining(f"copy the data in {folder}"):
            for path in paths:
                target = Path(copy, path.relative_to(folder))
                target.parent.mkdir(exist_ok=True)
                shutil.copy2(path, target)
                target.chmod(0o600)
        self._stand_ins[folder] = copy
        return copy

    def _copy_acl_file(self, config: Config) -> None:
        """ACL SAVE would overwrite the original."""
        original = os.path.join(config.dir, config.aclfile)
        config.aclfile = os.path.join(self._stand_in("users"), "users.acl")
        try:
            shutil.copyfile(original, config.aclfile)
        except OSError as error:
            raise ConfigError(f"aclfile: can't read {original!r}: {error.strerror}") from None

    def _stand_in(self, purpose: str) -> str:
        if purpose not in self._stand_ins:
            folder = self._stand_ins[purpose] = tempfile.mkdtemp(prefix="respstore-")
            weakref.finalize(self, _remove, folder, os.getpid())
        return self._stand_ins[purpose]


def _move(config: Config, folder: str) -> None:
    """Keep the data in another folder. Other files stay where they were, relative to `dir`."""
    for name, value in vars(config).items():
        is_tls_path = name.startswith("tls_") and name.endswith(("_file", "_dir"))
        if value and (is_tls_path or name in ("aclfile", "logfile", "unixsocket")):
            setattr(config, name, os.path.join(config.dir, value))
    config.dir = folder


def _remove(folder: str, owner_pid: int) -> None:
    if os.getpid() == owner_pid:
        shutil.rmtree(folder, ignore_errors=True)

"""Compiles the hot modules with mypyc, unless RESPSTORE_PURE=1 or there is no C compiler."""

import os
import shutil
import subprocess
import sysconfig
from pathlib import Path

from setuptools import setup

# The whole engine is compiled, folder by folder, so that a new module in it needs no entry here.
COMPILED = [
    "base",
    "resp",
    "values",
    "keyspace",
    "formats",
    "lua",
    "core",
    "services",
    "commands",
    # Outside the engine, only what runs for each request.
    "config/changes.py",
    "config/directive.py",
    "engine.py",
    "server/net/connection.py",
    "server/replication/inflow.py",
    "testing/recorder.py",
    "testing/shortcuts.py",
    "testing/signals.py",
    "testing/turns.py",
]
# These are rarely run or mostly wait, and the compiler's time is paid at every install.
INTERPRETED = [
    "base/limits.py",
    "base/version.py",
    "commands/admin/acl.py",
    "commands/admin/cluster.py",
    "commands/admin/debug.py",
    "commands/admin/latency.py",
    "commands/admin/saving.py",
    "commands/admin/shutdown.py",
    "commands/admin/testing.py",
    "commands/objectstore/definitions.py",
    "commands/objectstore/lock_admin.py",
    "core/failures.py",
    "core/spec/describe.py",
    "core/spec/lookup.py",
    "core/spec/options.py",
    "core/spec/table.py",
    "core/spec/tips.py",
    "core/store_definitions.py",
    "services/access/log.py",
    "services/cluster/peers.py",
    "services/faults/controls.py",
    "services/faults/faults.py",
    "services/monitoring/catalogue.py",
    "services/monitoring/monitors.py",
    "services/monitoring/redaction.py",
    "services/monitoring/slow_commands.py",
    "services/objectstore/private_stores.py",
    "services/persistence/disk_gate.py",
    "services/persistence/snapshots.py",
    "services/replication/store_writes.py",
]

GCC_FLAGS = [
    # Fusing a multiplication with an addition would round differently from the pure build.
    "-ffp-contract=off",
    "-fno-plt",
    # Warnings about generated code help nobody, and this one takes longer than the compiling.
    "-w",
    "-Wno-misleading-indentation",
]


# These spread the work on mypyc's one large C file over all cores. Only GCC 10 and later has them.
PARALLEL_FLAGS = ["-flto=auto", "-finline-small-functions"]
COMPILER = (os.environ.get("CC") or sysconfig.get_config_var("CC") or "cl").split()


def sources(entries: list[str]) -> set[Path]:
    found = set()
    for entry in entries:
        path = Path("respstore", entry)
        if not path.exists():
            raise FileNotFoundError(f"setup.py names {path}, which does not exist")
        found.update(path.rglob("*.py") if path.is_dir() else [path])
    return found


def compiled_paths() -> list[str]:
    paths = sorted(sources(COMPILED) - sources(INTERPRETED))
    return [str(path) for path in paths if path.name != "__init__.py"]


def has_compiler() -> bool:
    headers = Path(sysconfig.get_path("include"), "Python.h")
    return shutil.which(COMPILER[0]) is not None and headers.exists()


def accepts(flags: list[str]) -> bool:
    trial = [*COMPILER, *flags, "-Werror", "-shared", "-x", "c", os.devnull, "-o", os.devnull]
    return subprocess.run(trial, capture_output=True).returncode == 0


def extensions() -> list:
    if os.environ.get("RESPSTORE_PURE") == "1" or not has_compiler():
        return []
    from mypyc.build import mypycify

    modules = mypycify(
        [
            "--config-file=",
            "--ignore-missing-imports",
            "--follow-imports=silent",
            *compiled_paths(),
        ],
        # Level 2 takes two thirds longer, for 2%.
        opt_level=os.environ.get("RESPSTORE_OPT_LEVEL", "1"),
        debug_level="0",
        group_name="respstore.native",
    )
    if os.name != "nt":
        library = modules[0]
        flags = GCC_FLAGS + (PARALLEL_FLAGS if accepts(PARALLEL_FLAGS) else [])
        library.extra_compile_args = library.extra_compile_args + flags
        library.extra_link_args = library.extra_link_args + flags
    return modules


# Each module has a small extension of its own, and those are built beside the one large library.
setup(ext_modules=extensions(), options={"build_ext": {"parallel": True}})

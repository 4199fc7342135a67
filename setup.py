"""Compiles the hot modules with mypyc, unless RESPSTORE_PURE=1 or there is no C compiler."""

import os
import shutil
import subprocess
import sysconfig
from pathlib import Path

from setuptools import setup

# Only what runs for each request or each key: the compiler's time is paid at every install.
COMPILED = """
errors process clock numbers words glob wheel sharded_dict binding prefetch dispatch replay engine
resp/* values/* store/* persistence/* arguments/* server/connection server/replication/inflow
spec/{command,flags,keys,usage}
scripting/* commands/functions
session/{host,hooks,stats,output,session,instance,requests}
session/{activity,client_list,client_memory,histogram,pause,report,tracking,cluster}
testing/{recorder,shortcuts}
access/{checks,control,selectors,stores,users}
config/{changes,directive}
commands/{info,clients,config,databases,tracking,inspection,command_table}
session/{lock_gate,quota_gate,memory_limit,replication_gate,script_run,scripting}
commands/{strings,keys,expiry,transactions,objectstore,locks,cache,connection,pubsub,scripts}
commands/{lists,sets,hashes,bitmaps,hyperloglog,geo,sorted_sets,sorted_set_ranges}
commands/{sorted_set_algebra,streams,stream_reads,stream_pending,hash_fields,vector_sets,lcs}
commands/{store_entries,watermarks,confirm}
commands/{stream_groups,stream_info,sort}
commands/{dump,replication} session/{confirmations,replication,replication_history,saving}
"""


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


def compiled_paths() -> list[str]:
    paths = []
    for entry in COMPILED.split():
        folder, _, names = entry.rpartition("/")
        for name in names.strip("{}").split(","):
            paths += sorted(Path("respstore", folder).glob(f"{name}.py"))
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

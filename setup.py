"""Compiles the engine with mypyc, or builds pure Python where the C compiler does not work.

RESPSTORE_PURE=1 never compiles. RESPSTORE_PURE=0 makes a failure to compile an error.
"""

import os
import re
import sys
import tempfile
from pathlib import Path

from setuptools import Distribution, Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import BaseError, CCompilerError, LinkError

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
    "modules",
    # Outside the engine, only what runs for each request.
    "config/changes.py",
    "config/directive.py",
    "engine.py",
    "server/net/connection.py",
    "server/replication/inflow.py",
    "server/replication/local_expiry.py",
    "testing/backlog.py",
    "testing/channel.py",
    "testing/direct.py",
    "testing/shortcuts.py",
    "testing/signals.py",
    "testing/turns.py",
]
# These are rarely run or mostly wait, and the compiler's time is paid at every install. No gate,
# tap or observer belongs here, because those run for every request or key while they are on.
INTERPRETED = [
    "base/limits.py",
    "base/version.py",
    "commands/admin/acl.py",
    "commands/admin/debug.py",
    "commands/admin/latency.py",
    "commands/admin/saving.py",
    "commands/admin/shutdown.py",
    "commands/admin/slot_moves.py",
    "commands/admin/testing.py",
    "commands/objectstore/definitions.py",
    "commands/objectstore/lock_admin.py",
    "core/failures.py",
    "core/spec/describe.py",
    "core/spec/table.py",
    "core/spec/tips.py",
    "core/store_definitions.py",
    "modules/json/cbor.py",
    "modules/json/path_parser.py",
    "modules/json/patterns.py",
    "modules/json/precision.py",
    "modules/search/aggregation/hybrid_request.py",
    "modules/search/commands/aggregates.py",
    "modules/search/commands/hybrid.py",
    "modules/search/expression/parser.py",
    "modules/search/expression/times.py",
    "modules/search/commands/configuring.py",
    "modules/search/commands/defining.py",
    "modules/search/commands/describing.py",
    "modules/search/commands/documents.py",
    "modules/search/declaration.py",
    "modules/search/indexing/shapes.py",
    "modules/search/indexing/sphere.py",
    "modules/search/query/explain.py",
    "modules/search/query/vector_clauses.py",
    "modules/search/records.py",
    "modules/search/results/profile.py",
    "resp/reply_reader.py",
    "services/cluster/layouts.py",
    "services/cluster/move_record.py",
    "services/cluster/moves.py",
    "modules/timeseries/commands/definitions.py",
    "modules/timeseries/commands/info.py",
    "modules/timeseries/rdb_settings.py",
    "modules/timeseries/types.py",
    "services/cluster/peers.py",
    "services/cluster/sentinel_reports.py",
    "services/cluster/servers.py",
    "services/cluster/view.py",
    "services/faults/controls.py",
    "services/monitoring/catalogue.py",
    "services/objectstore/private_stores.py",
    "services/persistence/snapshots.py",
    "values/types/view.py",
]

# Nearly every request runs through these. GCC optimises them fully, which makes the engine about 5%
# faster. Doing so everywhere would add too much to the time of an install. None may define a
# generator, because its C functions could not then find each other.
HOT = [
    "base/clock.py",
    "base/numbers.py",
    "base/sharded_dict.py",
    "base/slices.py",
    "base/wheel.py",
    "commands/arguments/objectstore.py",
    "commands/arguments/strings.py",
    "commands/data/strings.py",
    "commands/objectstore/operations.py",
    "core/binding.py",
    "core/dispatch.py",
    "core/output.py",
    "core/prefetch.py",
    "core/session.py",
    "core/spec/keys.py",
    "keyspace/column.py",
    "keyspace/deadlines.py",
    "keyspace/durability.py",
    "keyspace/eviction.py",
    "keyspace/eviction_order.py",
    "keyspace/execution.py",
    "keyspace/journal.py",
    "keyspace/key_table.py",
    "keyspace/memory.py",
    "keyspace/named.py",
    "keyspace/notes.py",
    "keyspace/partition.py",
    "keyspace/row_index.py",
    "keyspace/sizes.py",
    "keyspace/usage.py",
    "keyspace/write_order.py",
    "lua/call_sites.py",
    "lua/heap.py",
    "lua/interpreter.py",
    "lua/tokens.py",
    "resp/encoded.py",
    "resp/framer.py",
    "resp/ordinary.py",
    "resp/writer.py",
    "services/scripting/script_run.py",
    "values/codecs/packed.py",
    "values/pack.py",
    "values/stream_nodes.py",
    "values/types/stream_listpacks.py",
]

UNIX_FLAGS = [
    # Fusing a multiplication with an addition would round differently from the pure build.
    "-ffp-contract=off",
    "-fno-plt",
    # Warnings about generated code help nobody, and this one takes longer than the compiling.
    "-w",
    "-Wno-misleading-indentation",
]
# These spread the work on mypyc's one large C file over all cores. Only GCC 10 and later has them.
GCC_FLAGS = ["-flto=auto", "-finline-small-functions"]
# The start of each C function that runs once, at import, or that only lets interpreted code reach
# an attribute. Together they are a third of the code, and optimising them would gain nothing.
LEFT_UNOPTIMISED = re.compile(
    rb"^(?=(char CPyDef_\w+___top_level__|(static )?int CPyExec_\w+|PyObject \*CPyInit\w+)\("
    rb"|static (PyObject \*|int)\n\w+\(.*void \*closure\)\n)",
    re.MULTILINE,
)
# The gain comes only when hot functions take in each other and mypyc's runtime helpers, such as the
# one that indexes a list. GCC does that only among code with the same flags, and with these limits.
HOT_FLAGS = [
    "-O3",
    "-fno-strict-aliasing",
    "--param=max-inline-insns-auto=120",
    "--param=inline-unit-growth=200",
]

PURE = os.environ.get("RESPSTORE_PURE")
COMPILER_ERRORS = (BaseError, CCompilerError, OSError)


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


def take_hot_functions(code: bytes) -> tuple[bytes, bytes]:
    """Cut mypyc's C file in two. The second part has its runtime and the functions from HOT."""
    from mypyc.namegen import NameGenerator

    def module(path: str | Path) -> str:
        return ".".join(Path(path).with_suffix("").parts)

    names = NameGenerator([[module(path) for path in compiled_paths()]])
    hot = tuple(names.private_name(module(path), "") for path in sorted(sources(HOT)))
    # One file's prefix can begin another's, as `objectstore___` begins `objectstore___cache___`.
    every = [names.private_name(module(path), "") for path in compiled_paths()]
    others = [prefix for prefix in every if prefix.startswith(hot) and prefix not in hot]
    chosen = "".join(f"(?!{prefix})" for prefix in others) + f"(?:{'|'.join(hot)})"
    pattern = rf"^(\w+ \*?CPyDef_{chosen}(?!__top_level__)\w+\(.*\{{\n(?:.*\n)*?\}}\n)"
    pieces = re.split(pattern.encode(), code, flags=re.MULTILINE)
    first_header = pieces[0].index(b'#include "__native')
    runtime, pieces[0] = pieces[0][:first_header], pieces[0][first_header:]
    own_headers = re.findall(rb'^#include "__native.*\n', pieces[0], re.MULTILINE)
    # The optional parts of the runtime are declared in headers of their own.
    parts = re.findall(rb"<(.*(?:_api|_extra_ops))\.c>", runtime)
    runtime_headers = [b"#include <%s.h>\n" % part for part in parts]
    rest = b"".join([b"#include <Python.h>\n#include <CPy.h>\n", *runtime_headers, *pieces[::2]])
    return rest, b"".join([runtime, *own_headers, *pieces[1::2]])


def describes_only() -> bool:
    """pip runs this file twice for the metadata before it builds, and those runs need no mypyc."""
    commands = set(sys.argv[1:])
    builds = commands & {"build", "build_ext", "bdist_wheel", "install"}
    return not builds and bool(commands & {"egg_info", "dist_info", "sdist"})


def trial_failure(flags: list[str]) -> Exception | None:
    """Build an empty extension, which takes a compiler, a linker and Python's headers."""
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "trial.c")
        source.write_text("#include <Python.h>\nPyMODINIT_FUNC PyInit_trial(void) { return 0; }\n")
        trial = Extension("trial", [str(source)], extra_compile_args=flags, extra_link_args=flags)
        command = build_ext(Distribution({"ext_modules": [trial]}))
        command.build_lib = command.build_temp = folder
        command.ensure_finalized()
        try:
            command.run()
        except COMPILER_ERRORS as error:
            return error
        built = Path(command.get_ext_fullpath("trial")).exists()
        return None if built else LinkError("the compiler wrote no file")


def fall_back(error: Exception) -> None:
    if PURE == "0":
        raise error
    print(
        f"warning: respstore could not be compiled: {error}\n"
        "warning: building it as pure Python, which does the same but is several times slower",
        file=sys.stderr,
    )


def extensions() -> list[Extension]:
    if PURE == "1" or describes_only():
        return []
    flags = [] if os.name == "nt" else UNIX_FLAGS
    if error := trial_failure(flags):
        fall_back(error)
        return []
    from mypyc.build import mypycify

    library, *modules = mypycify(
        [
            "--config-file=",
            f"--cache-dir={os.devnull}",
            # The code that comes out must not depend on what else is installed.
            "--no-site-packages",
            "--ignore-missing-imports",
            "--follow-imports=silent",
            *compiled_paths(),
        ],
        # Level 2 takes two thirds longer, for 2%. HOT lists the files that gain by more.
        opt_level=os.environ.get("RESPSTORE_OPT_LEVEL", "1"),
        debug_level="0",
        group_name="respstore.native",
    )
    if os.name != "nt" and not trial_failure([*GCC_FLAGS, "-Werror"]):
        flags = flags + GCC_FLAGS
        source = Path(library.sources[0])
        code, hot_code = take_hot_functions(source.read_bytes())
        source.write_bytes(LEFT_UNOPTIMISED.sub(b'__attribute__((optimize("O0"))) ', code))
        library.hot_source = source.with_name("hot.c")
        library.hot_source.write_bytes(hot_code)
    library.extra_compile_args = library.extra_compile_args + flags
    library.extra_link_args = library.extra_link_args + flags
    return [library, *modules]


class BuildAllOrNone(build_ext):
    """The extensions work only as a whole, and any that is left over would hide its source."""

    def build_extensions(self) -> None:
        self.remove_built()
        if os.name != "nt":
            # Some Pythons add the path of their own folder, which has no place in a wheel.
            linker = self.compiler.linker_so
            self.compiler.linker_so = [word for word in linker if not word.startswith("-Wl,-rpath")]
        try:
            super().build_extensions()
        except COMPILER_ERRORS as error:
            self.remove_built()
            self.extensions = []
            fall_back(error)

    def build_extension(self, extension: Extension) -> None:
        # setuptools gives all of an extension's sources the same flags, so this one is built apart.
        if hot_source := getattr(extension, "hot_source", None):
            extension.extra_objects = self.compiler.compile(
                [str(hot_source)],
                output_dir=self.build_temp,
                include_dirs=extension.include_dirs,
                extra_postargs=extension.extra_compile_args + HOT_FLAGS,
            )
        super().build_extension(extension)

    def remove_built(self) -> None:
        for path in Path(self.build_lib).rglob("*.pyd" if os.name == "nt" else "*.so"):
            path.unlink()


setup(
    ext_modules=extensions(),
    cmdclass={"build_ext": BuildAllOrNone},
    # Each module has a small extension of its own, and those are built beside the large library.
    options={"build_ext": {"parallel": True}},
)

"""Other projects' own test suites, timed on `respstore.fakeredis` and on fakeredis.

    python bench/real_suite.py [--rounds N] [--folder DIR] [PROJECT...]

Each project's source comes from PyPI into a temporary folder, or into `--folder` to be used again.
A run has a process of its own, in which no socket can connect. The figures are its CPU seconds,
since the suites also sleep. The runs take turns, and the quickest of each kind counts.
"""

import argparse
import json
import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import NamedTuple


class Project(NamedTuple):
    version: str
    # The arguments of `python -m unittest`.
    tests: str
    # What it needs beside redis-py.
    packages: str = ""
    # If not, it expects a real Redis, and the fake is put in the place of `redis.Redis`.
    imports_fakeredis: bool = False


PROJECTS = {
    # A new FakeServer for each test, and a few commands.
    "celery-redbeat": Project("2.4.2", "discover -s tests -t .", "celery tenacity pytz", True),
    # One client for all tests, with many commands, pipelines and scripts.
    "walrus": Project("0.9.8", "walrus.tests"),
}
FAKES = {"respstore": "respstore.fakeredis", "fakeredis": "fakeredis"}
RUNNER = """
import importlib, io, json, socket, sys, time, unittest

def refuse(*args):
    raise RuntimeError("a suite tried to reach a real server")

socket.socket.connect = socket.socket.connect_ex = refuse
module, imports_fakeredis, *tests = sys.argv[1:]
fake = sys.modules["fakeredis"] = importlib.import_module(module)
if not imports_fakeredis:
    import redis
    redis.Redis = redis.StrictRedis = fake.FakeRedis

class Runner(unittest.TextTestRunner):
    def run(self, tests):
        started = time.process_time()
        result = super().run(tests)
        result.seconds = time.process_time() - started
        return result

result = unittest.main(None, argv=["", *tests], testRunner=Runner(io.StringIO()), exit=False).result
failed = len({getattr(test, "test_case", test) for test, _ in result.failures + result.errors})
print(json.dumps([time.process_time(), result.seconds, result.testsRun, failed]))
"""


class Run(NamedTuple):
    whole_seconds: float
    test_seconds: float
    tests: int
    failed: int


def pip(*arguments):
    command = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*command, *map(str, arguments)], check=True)


def fetch(name, project, folder):
    """The root of its source. The packages that it needs go beside that."""
    home = folder / name
    if not (home / "source").exists():
        wanted = f"{name}=={project.version}"
        pip("download", "--no-deps", "--no-binary", name, "--dest", home, wanted)
        if project.packages:
            pip("install", "--target", home / "packages", *project.packages.split())
        with tarfile.open(next(home.glob("*.tar.gz"))) as archive:
            archive.extractall(home / "source", filter="data")
    return next((home / "source").iterdir())


def run(project, source, fake):
    paths = [os.environ.get("PYTHONPATH"), source.parent.with_name("packages")]
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(os.path.abspath(path) for path in paths if path),
        "PYTHONDONTWRITEBYTECODE": "",
    }
    arguments = [fake, "yes" * project.imports_fakeredis, *project.tests.split()]
    output = subprocess.check_output(
        [sys.executable, "-W", "ignore", "-c", RUNNER, *arguments], cwd=source, env=environment
    )
    return Run(*json.loads(output.splitlines()[-1]))


def compare(name, source, rounds):
    runs = [[run(PROJECTS[name], source, fake) for fake in FAKES.values()] for _ in range(rounds)]
    ours, theirs = (Run(*map(min, zip(*each, strict=True))) for each in zip(*runs, strict=True))
    failures = f"{ours.failed} fail on respstore, {theirs.failed} on fakeredis"
    print(f"{name} {PROJECTS[name].version}: {ours.tests} tests; {failures}")
    for label, our_seconds, their_seconds in (
        ("the tests", ours.test_seconds, theirs.test_seconds),
        ("with start and imports", ours.whole_seconds, theirs.whole_seconds),
    ):
        ratio = their_seconds / our_seconds
        print(f"  {label:<24}{our_seconds:>8.3f} s against {their_seconds:.3f} s = {ratio:.2f}x")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("projects", nargs="*", default=PROJECTS, help=", ".join(PROJECTS))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--folder", type=Path, help="keep the downloads here")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="respstore-bench-") as temporary:
        folder = (options.folder or Path(temporary)).resolve()
        for name in options.projects:
            compare(name, fetch(name, PROJECTS[name], folder), options.rounds)


if __name__ == "__main__":
    main()

"""Compares the installed respstore with the newest Redis, Valkey and fakeredis, in Markdown.

Servers take turns within each round of each case, and each one's median round counts.
"""

import argparse
import os
import re
import resource
import sys
import time
from contextlib import ExitStack
from pathlib import Path

from cases import CASES, SCRIPTS, SHAPES
from chart import draw
from servers import Server, reference_name

PEERS = ["redis", "valkey"]
# fakeredis would take minutes to fill, and its speed does not depend on the number of keys.
FAKEREDIS_KEYS = 1000
TRIES_FOR_A_ROUND = 4


def progress(text):
    print(f"\r\033[K{text}" if sys.stderr.isatty() else f"{text}\n", end="", file=sys.stderr)


def prepare(server, case):
    """Returns the words for redis-benchmark."""
    words = case.words(server.kind)
    if words[0] == "EVALSHA":
        words[1] = server.client.script_load(SCRIPTS[words[1]])
    if words[0] == "OS.STORE":
        server.client.execute_command("OS.DEFINE bounded max-entries 10000 entry-ttl 600")
    if case.fill:
        server.fill(case.fill, keys_for(server, case))
    return words


def keys_for(server, case):
    return FAKEREDIS_KEYS if server.kind == "fakeredis" else case.keys


def load(server, case, words, requests):
    shape = (case.clients, case.pipeline, keys_for(server, case))
    if not case.beside:
        return server.load(words, requests, *shape)
    writers = server.start_load(case.beside.split(), 10**8, *shape)
    try:
        before = server.calls("set")
        result = server.load(words, requests, *shape)
        result.beside_per_second = (server.calls("set") - before) * result.per_second / requests
        return result
    finally:
        writers.kill()
        writers.communicate()


def undisturbed_load(*arguments):
    """A virtual machine's host can take its cores away. Such a round is run again."""
    for _ in range(TRIES_FOR_A_ROUND):
        started, stolen = time.perf_counter(), stolen_seconds()
        result = load(*arguments)
        if stolen_seconds() - stolen <= 0.03 * (time.perf_counter() - started):
            break
    return result


def stolen_seconds():
    return int(Path("/proc/stat").read_text().split()[8]) / os.sysconf("SC_CLK_TCK")


def measure(case, seconds, rounds):
    kinds = ["respstore", *PEERS] + ["pure", "fakeredis"] * case.headline
    with ExitStack() as stack:
        runs = {}
        for kind in kinds:
            server = stack.enter_context(Server(kind, case.log, case.directives.split()))
            words = prepare(server, case)
            least = case.clients * case.pipeline * 4
            trial = load(server, case, words, least if kind == "fakeredis" else max(least, 3000))
            requests = max(int(min(trial.per_second, 2e6) * seconds), least)
            runs[kind] = (server, words, requests, [])
        for _ in range(rounds):
            for server, words, requests, results in runs.values():
                results.append(undisturbed_load(server, case, words, requests))
    return {
        kind: sorted(results, key=lambda result: result.per_second)[rounds // 2]
        for kind, (*_, results) in runs.items()
    }


def compare_speed(cases, seconds, rounds):
    rows, headline_rows, ratios = [], [], {}
    for number, case in enumerate(cases, 1):
        progress(f"[{number}/{len(cases)}] {case.name}")
        results = measure(case, seconds, rounds)
        ours = results["respstore"]
        best = max((results[kind] for kind in PEERS), key=lambda result: result.per_second)
        ratios[case.name] = ours.per_second / best.per_second
        rows.append(
            f"| {case.name} | {ours.per_second:,.0f} | {ratios[case.name]:.2f}x "
            f"| {ours.per_second / results['redis'].per_second:.2f}x "
            f"| {ours.cpu_us:.2f} / {best.cpu_us:.2f} | {ours.p99_ms:.2f} / {best.p99_ms:.2f} |"
        )
        if case.beside:
            writers = {kind: result.beside_per_second for kind, result in results.items()}
            rows.append(
                f"| Those writers, meanwhile | {writers['respstore']:,.0f} "
                f"| {writers['respstore'] / max(writers[kind] for kind in PEERS):.2f}x "
                f"| {writers['respstore'] / writers['redis']:.2f}x | | |"
            )
        if case.headline:
            pure, fake = results["pure"].per_second, results["fakeredis"].per_second
            headline_rows.append(
                f"| {case.name} | {ours.per_second / fake:.0f}x | {pure:,.0f} "
                f"| {pure / best.per_second:.2f}x | {pure / fake:.1f}x |"
            )
    table(
        "Work | Requests/s | Against the faster peer | Against Redis "
        "| CPU µs a request, ours / peer | p99 ms, ours / peer",
        rows,
    )
    table(
        "Work | Against fakeredis | Pure build, requests/s | Pure against the faster peer "
        "| Pure against fakeredis",
        headline_rows,
    )
    return ratios


def compare_memory(is_full_run):
    rows = []
    for name, template in SHAPES.items():
        progress(f"memory: {name}")
        count = 1_000_000 if is_full_run or name.startswith("string") else 100_000
        sizes = {}
        for kind in ["respstore", *PEERS]:
            with Server(kind) as server:
                before = server.resident_bytes()
                server.fill(template, count)
                sizes[kind] = (server.resident_bytes() - before) / count
        ratio = sizes["respstore"] / sizes["redis"]
        cells = " | ".join(f"{size:.0f}" for size in sizes.values())
        rows.append(f"| {name} | {count:,} | {cells} | {ratio:.2f}x |")
    table("Resident bytes a key | Keys | respstore | Redis | Valkey | Against Redis", rows)


def compare_startup():
    rows = []
    for kind in ["respstore", "pure", *PEERS, "fakeredis"]:
        seconds = []
        for _ in range(3):
            with Server(kind) as server:
                seconds.append(server.startup_seconds)
        rows.append(f"| {kind} | {min(seconds) * 1000:.0f} |")
    table("Server | Milliseconds from launch to PONG", rows)


def table(header, rows):
    progress("")
    if rows:
        print(f"| {header} |", "|---" * (header.count("|") + 1) + "|", *rows, "", sep="\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", help="run only the cases whose names match this")
    parser.add_argument("--full", action="store_true", help="add 1M and 10M keys, and run longer")
    parser.add_argument("--chart", type=Path, default=Path("build/speed.svg"))
    args = parser.parse_args()
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    peers = " and ".join(map(reference_name, PEERS))
    with Server("respstore") as server:
        print(f"Build: {server.client.info()['respstore_build']}. Peers: {peers}.\n")
    cases = [
        case
        for case in CASES
        if re.search(args.pattern or "", case.name) and (args.full or not case.only_in_full_run)
    ]
    ratios = compare_speed(cases, 0.8 if args.full else 0.35, 3)
    if args.pattern in (None, "memory"):
        compare_memory(args.full)
        compare_startup()
    if args.pattern is None:
        args.chart.parent.mkdir(exist_ok=True)
        title = f"Requests a second, against the faster of {peers}"
        args.chart.write_text(draw(ratios, title))


if __name__ == "__main__":
    main()

import gc
import sys
from collections import Counter

from tests.simulation.world import run


def main(arguments):
    if arguments[0] == "--trace":
        print(dict(run(int(arguments[1]), print)))
        return 0
    runs, first = int(arguments[0]), int(arguments[1]) if arguments[1:] else 0
    counts = Counter()
    gc.freeze()
    for seed in range(first, first + runs):
        try:
            counts += run(seed)
        except Exception as error:
            counts["FAILED RUNS"] += 1
            print(f"seed {seed}: {error!r:.300}", flush=True)
        if (seed + 1 - first) % 500 == 0:
            print(f"{seed + 1 - first} runs so far", flush=True)
    print(f"{runs} runs:", dict(sorted(counts.items())))
    return int(counts["FAILED RUNS"] > 0)


sys.exit(main(sys.argv[1:]))

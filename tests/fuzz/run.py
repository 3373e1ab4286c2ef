"""Runs the fuzzers: briefly and from a fixed seed, or each for some minutes.

Usage: python -m tests.fuzz.run [--minutes N] [NAME...]
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.fuzz.seeds import LARGEST, write_seeds

BUILD = Path("build-fuzz").resolve()
# The inputs of a short run, beyond the seeds.
RUNS = {
    "onnx": 10_000,
    "stf": 10_000,
    "dlc": 10_000,
    "mnn": 10_000,
    "encodings": 5_000,
    "numpy": 20_000,
    "input_list": 20_000,
    "program": 1_000_000,
}


def survives(name, minutes):
    """A long run goes on from the inputs that earlier ones kept."""
    seeds, corpus = BUILD / "seeds" / name, BUILD / ("corpus" if minutes else "short") / name
    if not minutes:
        shutil.rmtree(corpus, ignore_errors=True)
    corpus.mkdir(parents=True, exist_ok=True)
    count = len(list(seeds.iterdir()))
    assert count >= 10, f"{name} has only {count} seeds"
    length = [f"-max_total_time={minutes * 60}"] if minutes else ["-seed=1", f"-runs={count + RUNS[name]}"]
    limits = [f"-max_len={LARGEST}", "-timeout=60", f"-artifact_prefix={BUILD}/{name}-"]
    log = BUILD / f"{name}.log"
    with log.open("w") as file:
        command = [BUILD / "bin" / f"fuzz_{name}", *length, *limits, corpus, seeds]
        status = subprocess.call(command, stderr=file)
    text = log.read_text(errors="replace")
    end = re.search(r"#(\d+)\s+DONE\s+cov: (\d+)", text)
    if status != 0 or not end:
        print(f"{text[-6000:]}\n{name}: FAILED; see {log}", flush=True)
        return False
    print(
        f"{name}: no finding in {int(end[1]):,} inputs from {count} seeds; {int(end[2]):,} edges", flush=True
    )
    return True


def main():
    parser = argparse.ArgumentParser(prog="./dev fuzz")
    parser.add_argument("--minutes", type=int, default=0)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(RUNS))
    options = parser.parse_args()
    if unknown := set(options.names) - set(RUNS):
        parser.error(f"there is no fuzzer {min(unknown)}; there are {', '.join(RUNS)}")
    shutil.rmtree(BUILD / "seeds", ignore_errors=True)
    write_seeds(BUILD / "seeds", Path("build").resolve(), BUILD)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return (
            0
            if all(list(pool.map(lambda name: survives(name, options.minutes), options.names or RUNS)))
            else 1
        )


if __name__ == "__main__":
    sys.exit(main())

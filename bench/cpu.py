"""The CPU backend beside other runtimes. They take turns, each in a process of its own.

Usage: python -m bench.cpu STAFFA
STAFFA_BENCH_ONLY, when set, names the networks to run, with commas between.
"""

import json
import os
import statistics
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bench import cpu_models
from bench.command import Staffa, run_benchmark

ROOT = Path(__file__).resolve().parent.parent
TURNS = 3
MILLISECONDS_IN_A_TURN = 700
Figures = dict[str, float]


def decibels(got: Any, due: Any) -> float:
    return float(20 * np.log10(np.linalg.norm(due) / np.linalg.norm(got.ravel() - due.ravel())))


def first_output(staffa: Staffa, model: str, runtime: str) -> Any:
    staffa("run", model, "x.npz", "--runtime", runtime, "-o", "out")
    return next(iter(np.load("out/x.npz").values()))


def our_turn(staffa: Staffa, model: str, threads: int, runs: int) -> Figures:
    command = [
        "/usr/bin/time",
        "--format=%M",
        staffa.path,
        "bench",
        model,
        "x.npz",
        "--json",
        "--threads",
        threads,
        "--runs",
        runs,
    ]
    result = subprocess.run([str(part) for part in command], check=True, capture_output=True, text=True)
    report = json.loads(result.stdout)
    return {
        "median_ms": report["median_ms"],
        "first_ms": report["load_ms"] + report["first_run_ms"],
        "peak_mib": int(result.stderr.split()[-1]) / 1024,
        "macs": report["macs"],
    }


def peer_turn(engine: str, model: str, due: Any, threads: int, runs: int) -> Figures:
    command = [sys.executable, "-m", "bench.peers", engine, model, "x.npz", str(threads), str(runs)]
    subprocess.run(command, check=True, capture_output=True, env=os.environ | {"PYTHONPATH": str(ROOT)})
    if due is not None and decibels(np.load("peer.npy"), due) < 60:
        sys.exit(f"{engine} does not compute the same network")
    return dict(json.loads(Path("peer.json").read_text()))


def take_turns(players: dict[str, Callable[[int, int], Figures]], threads: int) -> dict[str, Figures]:
    """The median of each figure."""
    runs = max(3, round(MILLISECONDS_IN_A_TURN / players["Staffa"](threads, 1)["median_ms"]))
    turns = [{name: play(threads, runs) for name, play in players.items()} for _ in range(TURNS)]
    return {
        name: {key: statistics.median(turn[name][key] for turn in turns) for key in turns[0][name]}
        for name in players
    }


def print_table(title: str, rows: list[dict[str, str]]) -> None:
    if not rows:
        return
    columns = list(dict.fromkeys(key for row in rows for key in row))
    print(f"\n{title}\n")
    for row in [dict(zip(columns, columns, strict=True)), dict.fromkeys(columns, "---"), *rows]:
        print("| " + " | ".join(row.get(column, "") for column in columns) + " |")


class Benchmark:
    def __init__(self, staffa: Staffa) -> None:
        self.staffa = staffa
        self.peak = float(subprocess.check_output([staffa.path.with_name("fma_peak")]))
        self.floats: list[dict[str, str]] = []
        self.codes: list[dict[str, str]] = []
        self.starts: list[dict[str, str]] = []
        self.speeds: dict[str, list[float]] = {}

    def row(self, name: str, figures: dict[str, Figures], case: str) -> dict[str, str]:
        ours, theirs = list(figures.values())[:2]
        speed = theirs["median_ms"] / ours["median_ms"]
        if name in cpu_models.CLASSIFIERS:
            self.speeds.setdefault(case, []).append(speed)
        times = {player: f"{own['median_ms']:.1f}" for player, own in figures.items()}
        return {"Network": name, "Speed": f"{speed:.2f}", **times}

    def measure_floats(self, name: str) -> None:
        staffa = self.staffa
        staffa("convert", "model.onnx", "-o", "float.stf")
        due = first_output(staffa, "float.stf", "reference")
        quality = decibels(first_output(staffa, "float.stf", "cpu"), due)
        engines = {"ONNX Runtime": "onnxruntime", "OpenVINO": "openvino"}
        if name in cpu_models.CLASSIFIERS:
            cpu_models.convert_for_ncnn_and_mnn()
            engines |= {"ncnn": "ncnn", "MNN": "MNN"}
        players: dict[str, Callable[[int, int], Figures]] = {"Staffa": partial(our_turn, staffa, "float.stf")}
        players |= {title: partial(peer_turn, engine, "model.onnx", due) for title, engine in engines.items()}
        for threads in (1, 2):
            figures = take_turns(players, threads)
            ours, theirs = figures["Staffa"], figures["ONNX Runtime"]
            share = ours["macs"] / ours["median_ms"] * 1000 / (threads * self.peak)
            row = {"Network": name, "Threads": str(threads)} | self.row(
                name, figures, f"float32, threads: {threads}"
            )
            self.floats.append(row | {"Of the peak": f"{share:.0%}", "dB": f"{quality:.0f}"})
            if threads == 1:
                self.note_start(name, ours, theirs)

    def measure_codes(self, name: str, feeds: cpu_models.Feeds) -> None:
        self.staffa("quantize", "model.onnx", "--calibration", "x.npz", "-o", "fixed.stf")
        cpu_models.quantize_for_onnx_runtime(feeds)
        players: dict[str, Callable[[int, int], Figures]] = {
            "Staffa": partial(our_turn, self.staffa, "fixed.stf")
        }
        for weights in ("unsigned", "signed"):
            players[f"ONNX Runtime, {weights}"] = partial(peer_turn, "onnxruntime", f"{weights}.onnx", None)
        figures = take_turns(players, 1)
        self.codes.append(self.row(name, figures, "8 bits"))
        self.note_start(f"{name}, 8 bits", figures["Staffa"], figures["ONNX Runtime, unsigned"])

    def note_start(self, name: str, ours: Figures, theirs: Figures) -> None:
        row = {"Network": name}
        for key, unit in (("first_ms", "ms"), ("peak_mib", "MiB")):
            row |= {f"Staffa, {unit}": f"{ours[key]:.0f}", f"ONNX Runtime, {unit}": f"{theirs[key]:.0f}"}
        self.starts.append(row)

    def report(self) -> None:
        print(f"\nOne core's peak is {self.peak / 1e9:.1f} billion float32 multiply-adds a second.")
        print_table(
            "float32, in milliseconds. Speed is over ONNX Runtime's; dB is against reference.", self.floats
        )
        print_table("8 bits on one thread. Speed is over ONNX Runtime's with unsigned weights.", self.codes)
        print_table("From opening the file to the first result, and peak memory, on one thread.", self.starts)
        print()
        for case, speeds in self.speeds.items():
            mean = statistics.geometric_mean(speeds)
            print(f"{case}: least speed {min(speeds):.2f}, geometric mean {mean:.2f}")


def main(staffa: Staffa) -> None:
    benchmark = Benchmark(staffa)
    wanted = os.environ.get("STAFFA_BENCH_ONLY")
    for name, save in (cpu_models.CLASSIFIERS | cpu_models.OTHERS).items():
        if wanted and name not in wanted.split(","):
            continue
        print(f"Measuring {name}", file=sys.stderr)
        feeds = save()
        np.savez("x.npz", **feeds)
        benchmark.measure_floats(name)
        if name in cpu_models.CLASSIFIERS:
            benchmark.measure_codes(name, feeds)
    benchmark.report()


if __name__ == "__main__":
    run_benchmark(main, __doc__)

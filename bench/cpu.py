"""The CPU backend beside other runtimes. They take turns, each in a process of its own.

Usage: python -m bench.cpu STAFFA
STAFFA_BENCH_ONLY, when set, names the rows to run, with commas between.
"""

import statistics
import subprocess
import sys
import tempfile
from contextlib import ExitStack, chdir, closing
from typing import Any

import numpy as np

from bench import cpu_blocks
from bench.accuracy_samples import write_samples
from bench.command import Staffa, is_wanted, print_table, run_benchmark
from bench.cpu_cases import CASES, HELD_OUT, Case
from bench.cpu_peers import peers_for
from bench.turns import Entries, Failed, Figures, Player, WrongResult, all_outputs, decibels, play_in_turns

PEERS = ["ONNX Runtime", "OpenVINO", "LiteRT", "ncnn", "MNN"]
LEAST_DECIBELS = 80
# MNN approximates its exponentials.
LEAST_PEER_DECIBELS = 45


def joined(outputs: list[Any]) -> Any:
    return np.concatenate([output.ravel() for output in outputs])


def is_same_network(results: list[Any], due: list[Any]) -> bool:
    """A converter may change the order and the layout of the outputs, so their values are sorted."""
    if sum(result.size for result in results) != joined(due).size:
        return False
    return decibels(np.sort(joined(results)), np.sort(joined(due))) >= LEAST_PEER_DECIBELS


class Network:
    """It writes its files into the current folder."""

    def __init__(self, staffa: Staffa, case: Case) -> None:
        sample, *others = case.save()
        np.savez("x.npz", **sample)
        write_samples("calibration", others or [sample])
        staffa("convert", case.model, "-o", "float.stf")
        report = staffa("quantize", case.model, "--calibration", "calibration", "-o", "fixed.stf")
        self.widened = f"{len(report['widened'])} of {report['activations']}"
        self.macs = staffa("bench", "float.stf", "x.npz", "--runs", 1)["macs"]
        self.due = all_outputs(staffa, "float.stf", "reference")
        self.due_codes = all_outputs(staffa, "fixed.stf", "reference")
        self.peers: Entries = peers_for(case.model, sample)
        self.quality = 0.0

    def time(self, threads: int) -> Figures:
        with ExitStack() as stack:

            def start(engine: str, model: str) -> Player:
                return stack.enter_context(closing(Player(engine, model, threads)))

            players = {"Staffa": start("staffa", "float.stf"), "Quantised": start("staffa", "fixed.stf")}
            self.quality = decibels(joined(players["Staffa"].results), joined(self.due))
            is_exact = np.array_equal(joined(players["Quantised"].results), joined(self.due_codes))
            if self.quality < LEAST_DECIBELS or not is_exact:
                raise WrongResult("Staffa's result is not that of its reference runtime")
            for title, entry in list(self.peers.items()):
                try:
                    player = start(*entry)
                    if not is_same_network(player.results, self.due):
                        raise Failed("It does not compute the same network.")
                    players[title] = player
                except Failed as failure:
                    print(f"{title} is left out. {failure}", file=sys.stderr)
                    del self.peers[title]
            return play_in_turns(players)


class Tables:
    def __init__(self, title: str, peak: float) -> None:
        self.title = title
        self.peak = peak
        self.floats: list[dict[str, str]] = []
        self.codes: list[dict[str, str]] = []
        self.speeds: dict[str, list[float]] = {}

    def speed(self, case: str, value: float) -> str:
        self.speeds.setdefault(case, []).append(value)
        return f"{value:.2f}"

    def measure(self, name: str, case: Case, network: Network) -> None:
        codes = {"Network": name, "Activations with 16 bits": network.widened}
        for threads, label in ((1, "one thread"), (2, "two threads")):
            times = network.time(threads)
            ours = times["Staffa"]
            best = min(times[title] for title in network.peers)
            if case.is_light and "ONNX Runtime" in times:
                self.speed(
                    f"float32 over ONNX Runtime, light networks, {label}", times["ONNX Runtime"] / ours
                )
            self.floats.append(
                {"Network": name, "Threads": str(threads)}
                | {"Speed": self.speed(f"float32 over the best peer, {label}", best / ours)}
                | {title: figure(times[title]) if title in times else "" for title in ["Staffa", *PEERS]}
                | {"Of the peak": f"{network.macs / ours * 1000 / (threads * self.peak):.0%}"}
                | {"dB": f"{network.quality:.0f}"}
            )
            codes[f"ms, {label}"] = figure(times["Quantised"])
            codes[f"Speed, {label}"] = self.speed(
                f"Quantised over float32, {label}", ours / times["Quantised"]
            )
        self.codes.append(codes)

    def report(self) -> None:
        print_table(f"{self.title} in float32, in milliseconds. Speed is over the best peer.", self.floats)
        print_table(f"{self.title}, quantised with default settings. Speed is over float32.", self.codes)
        rows = [
            {
                "Speed": case,
                "Least": f"{min(speeds):.2f}",
                "Median": f"{statistics.median(speeds):.2f}",
                "Geometric mean": f"{statistics.geometric_mean(speeds):.2f}",
                "Best": f"{max(speeds):.2f}",
            }
            for case, speeds in sorted(self.speeds.items())
        ]
        print_table(f"{self.title}, together.", rows)


def figure(milliseconds: float) -> str:
    return f"{milliseconds:#.3g}".rstrip(".")


def main(staffa: Staffa) -> None:
    peak = float(subprocess.check_output([staffa.path.with_name("fma_peak")]))
    print(f"\nOne core's peak is {peak / 1e9:.1f} billion float32 multiply-adds a second.")
    for title, cases in (("Networks", CASES), ("Held-out networks", HELD_OUT)):
        tables = Tables(title, peak)
        for name, case in cases.items():
            if is_wanted(name):
                with tempfile.TemporaryDirectory() as folder, chdir(folder):
                    tables.measure(name, case, Network(staffa, case))
        tables.report()
    if is_wanted("MatMulNBits"):
        cpu_blocks.measure(staffa)


if __name__ == "__main__":
    run_benchmark(main, __doc__)

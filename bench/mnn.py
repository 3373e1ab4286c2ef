"""An MNN application on MNN's own CPU backend, and on Staffa's `cpu` through the plug-in.

Usage: python -m bench.mnn STAFFA
STAFFA_BENCH_ONLY, when set, names the networks to run, with commas between.
"""

import os
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np

from bench.command import Staffa, is_wanted, print_table, run_benchmark
from bench.cpu_cases import CASES
from bench.cpu_peers import convert_for_mnn
from bench.turns import Player, WrongResult, decibels, play_in_turns

NETWORKS = [name for name in CASES if name not in ("VGG16", "Inception v3", "ViT-base")]
ENGINES = {"MNN": "MNN", "Through Staffa": "MNN+staffa.mnn"}


def measure(name: str) -> dict[str, str]:
    case = CASES[name]
    np.savez("x.npz", **case.save()[0])
    Path("model.mnn").unlink(missing_ok=True)
    convert_for_mnn(case.model)
    with ExitStack() as stack:
        players = {
            title: stack.enter_context(closing(Player(engine, case.model, 1)))
            for title, engine in ENGINES.items()
        }
        theirs, ours = players.values()
        agreement = min(map(decibels, ours.results, theirs.results))
        if agreement < 50:
            raise WrongResult(f"{name} is only {agreement:.0f} dB from MNN's own result")
        times = play_in_turns(players)
    return (
        {"Network": name, "Speed": f"{times['MNN'] / times['Through Staffa']:.2f}"}
        | {title: f"{ms:.3g}" for title, ms in times.items()}
        | {f"First result: {title}": f"{player.start['first_ms']:.0f}" for title, player in players.items()}
        | {"dB": f"{agreement:.0f}"}
    )


def main(_: Staffa) -> None:
    os.environ["STAFFA_RUNTIME"] = "cpu"
    print_table(
        "Milliseconds in float32, on one thread", [measure(name) for name in NETWORKS if is_wanted(name)]
    )


if __name__ == "__main__":
    run_benchmark(main, __doc__)

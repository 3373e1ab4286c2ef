"""Runtimes that take turns on one model, each in a process of its own."""

import json
import os
import signal
import statistics
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from subprocess import PIPE
from typing import Any

import numpy as np

from bench.command import Staffa

ROOT = Path(__file__).resolve().parent.parent
Figures = dict[str, float]


class WrongResult(SystemExit):
    pass


def decibels(got: Any, due: Any) -> float:
    return float(20 * np.log10(np.linalg.norm(due) / np.linalg.norm(got.ravel() - due.ravel())))


def all_outputs(staffa: Staffa, model: str, runtime: str) -> list[Any]:
    staffa("run", model, "x.npz", "--runtime", runtime, "-o", "out")
    return list(np.load("out/x.npz").values())


def first_output(staffa: Staffa, model: str, runtime: str) -> Any:
    return all_outputs(staffa, model, runtime)[0]


class Failed(SystemExit):
    pass


class Player:
    """It is stopped between its turns, so that no thread of it spins during another's."""

    def __init__(self, engine: str, model: str, threads: int) -> None:
        command = [sys.executable, "-m", "bench.peers", engine, model, "x.npz", str(threads)]
        self.process = subprocess.Popen(
            command,
            stdin=PIPE,
            stdout=PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            env=os.environ | {"PYTHONPATH": str(ROOT)},
        )
        self.start: Figures = self.answer()
        self.results = list(np.load("first.npz").values())
        self.seconds: list[float] = []

    def answer(self) -> Any:
        assert self.process.stdout is not None
        line = self.process.stdout.readline()
        if not line:
            self.close()
            raise Failed(f"This failed: {self.process.args!r}")
        self.process.send_signal(signal.SIGSTOP)
        return json.loads(line)

    def play(self) -> None:
        self.process.send_signal(signal.SIGCONT)
        print(file=self.process.stdin, flush=True)
        self.seconds += self.answer()

    def close(self) -> None:
        self.process.kill()
        self.process.communicate()


Entries = dict[str, tuple[str, str]]  # For each title, an engine and its model.


def take_turns(
    entries: Entries, threads: int, due: Any = None, least: float = 60, turns: int = 21
) -> Figures:
    """The median of each, in milliseconds. Each result must be `least` decibels from `due`."""
    with ExitStack() as stack:
        players = {
            title: stack.enter_context(closing(Player(*entry, threads))) for title, entry in entries.items()
        }
        for title, player in players.items():
            if due is not None and decibels(player.results[0], due) < least:
                raise WrongResult(f"{title} does not compute the same network")
        return play_in_turns(players, turns)


def play_in_turns(players: dict[str, Player], turns: int = 21) -> Figures:
    for _ in range(turns):
        for player in players.values():
            player.play()
    return {title: 1000 * statistics.median(player.seconds) for title, player in players.items()}

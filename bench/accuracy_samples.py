"""A network's samples as files, and what a model makes of them."""

import shutil
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from bench.accuracy_models import Network
from bench.cpu_models import Feeds

Results = dict[str, Any]  # Each output, with the samples along a new first axis.


def write_samples(folder: str, samples: Iterable[Feeds]) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    Path(folder).mkdir()
    for index, feeds in enumerate(samples):
        np.savez(f"{folder}/{index:06}.npz", **feeds)


def write_network(network: Network) -> None:
    """Into model.onnx, calibration/ and test/."""
    network.save()
    write_samples("calibration", islice(network.samples(False), network.calibration_samples))
    write_samples("test", islice(network.samples(True), network.test_samples))


def files_in(folder: str) -> list[Path]:
    return sorted(Path(folder).iterdir())


def read_samples(folder: str) -> Iterable[Feeds]:
    return (dict(np.load(path)) for path in files_in(folder))


def stacked(results: list[Feeds]) -> Results:
    return {name: np.stack([result[name] for result in results]) for name in results[0]}


def open_session(model: str | bytes, threads: int = 0) -> Any:
    """Its optimiser is off, since its fast 8-bit kernels saturate on some machines and lose accuracy."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(model, options)


def run_session(session: Any, samples: Iterable[Feeds]) -> Results:
    names = [output.name for output in session.get_outputs()]
    return stacked([dict(zip(names, session.run(None, feeds), strict=True)) for feeds in samples])


def run_onnx(model: str, folder: str = "test") -> Results:
    return run_session(open_session(model), read_samples(folder))


def worst_decibels(got: Results, due: Results, parts: dict[str, slice]) -> float:
    """Each output's error and signal are summed over all samples."""
    pairs = [
        (got[name][..., part].astype(np.float64), due[name][..., part].astype(np.float64))
        for name in due
        for part in parts.values() or [slice(None)]
    ]
    return float(np.min([20 * np.log10(np.linalg.norm(b) / np.linalg.norm(a - b)) for a, b in pairs]))

"""The accuracy benchmark's peers, with 8-bit activations and 8-bit per-channel weights.

Usage: python -m bench.accuracy_peers
This measures the peers alone, cheap methods first, and keeps each result for bench.accuracy.
STAFFA_BENCH_ONLY and STAFFA_BENCH_DATA are as there.
"""

import hashlib
import json
import math
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager, redirect_stdout
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import onnxscript.optimizer
from onnxruntime.quantization import QuantFormat, QuantType, quantize_static

from bench import accuracy_aimet as aimet
from bench.accuracy_models import NETWORKS, Network
from bench.accuracy_samples import (
    Results,
    open_session,
    read_samples,
    run_session,
    worst_decibels,
    write_network,
)
from bench.command import is_wanted
from bench.cpu_models import Feeds, Samples
from bench.downloads import DOWNLOADS, kept

LIMIT_SECONDS = 600
# Part of each result's key. Raise it when a change to this file or accuracy_aimet.py can move a figure.
REVISION = 1
AIMET_STAGES = ("ranges", "equalisation", "sequential MSE", "AdaRound")


@dataclass(frozen=True)
class Outcome:
    """A method's worst output on the test samples, or the reason that it has none."""

    method: str
    decibels: float | None = None
    seconds: float = 0
    reason: str = ""

    def __str__(self) -> str:
        figures = self.reason or f"{self.decibels:.1f} dB in {self.seconds:.0f} s"
        return f"{self.method}: {figures}"


def score(outcome: Outcome) -> float:
    return -math.inf if outcome.decibels is None else outcome.decibels


class OutOfTime(BaseException):
    """Not an Exception, so that a peer's own handlers let it pass."""


@contextmanager
def time_limit() -> Iterator[None]:
    """In CPU time, so that a busy machine does not count against a peer."""

    def stop(*_: object) -> None:
        raise OutOfTime(f"stopped after {LIMIT_SECONDS} s")

    signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, LIMIT_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def peer_samples(folder: str) -> list[Feeds]:
    """Without the scalars, which `simplified` makes constant."""
    return [{name: array for name, array in feeds.items() if array.ndim} for feeds in read_samples(folder)]


def simplified(folds_batch_norm: bool = True) -> onnx.ModelProto:
    """model.onnx as both peers ask for it: opset 13 or later, with fixed shapes and its constants folded."""
    model = onnx.load("model.onnx")
    if model.opset_import[0].version < 13:
        model = onnx.version_converter.convert_version(model, 13)
    model.ir_version = max(model.ir_version, 7)
    model.graph.ClearField("input")
    for name, array in next(iter(read_samples("calibration"))).items():
        if array.ndim:
            kind = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
            model.graph.input.append(onnx.helper.make_tensor_value_info(name, kind, array.shape))
        else:
            model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    if any(node.op_type == "If" for node in model.graph.node):
        # Neither peer quantises inside a branch, and ONNX Runtime fails when it inlines Silero VAD's.
        model = onnxscript.optimizer.optimize(model, input_size_limit=1 << 20, output_size_limit=1 << 20)
    folding = onnxruntime.SessionOptions()
    folding.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    folding.optimized_model_filepath = "folded.onnx"
    left_out = [] if folds_batch_norm else ["ConvBNFusion"]
    onnxruntime.InferenceSession(model.SerializeToString(), folding, disabled_optimizers=left_out)
    return onnx.load("folded.onnx")


def quantize_with_onnx_runtime() -> Any:
    """A session of the quantised model."""
    quantize_static(
        simplified(),
        "peer.onnx",
        Samples(peer_samples("calibration")),
        QuantFormat.QDQ,
        per_channel=True,
        activation_type=QuantType.QUInt8,
    )
    return open_session("peer.onnx", threads=1)


class Peers:
    """For the network and the samples in the current folder."""

    def __init__(self, network: Network, only_kept: bool = False) -> None:
        self.network = network
        self.only_kept = only_kept

    @cached_property
    def digests(self) -> dict[str, str]:
        digests = {"model": hashlib.sha256(Path("model.onnx").read_bytes()).hexdigest()}
        for folder in ("calibration", "test"):
            digest = hashlib.sha256()
            for feeds in read_samples(folder):
                for name, array in feeds.items():
                    digest.update(f"{name} {array.dtype} {array.shape}".encode() + array.tobytes())
            digests[folder] = digest.hexdigest()
        return digests

    @cached_property
    def due(self) -> Results:
        return run_session(open_session("model.onnx", threads=1), read_samples("test"))

    def measure(self, method: str, quantize: Callable[[], Any]) -> Outcome:
        start = time.process_time()
        try:
            with time_limit():
                session = quantize()
            seconds = time.process_time() - start
            # AIMET renames the outputs, and keeps their order.
            got = dict(zip(self.due, run_session(session, peer_samples("test")).values(), strict=True))
        except (ImportError, MemoryError, OSError):
            raise  # These are faults of the machine, and must not be kept as the peer's.
        except (Exception, OutOfTime) as error:
            return Outcome(method, reason=f"{type(error).__name__}: {' '.join(str(error).split())[:300]}")
        decibels = worst_decibels(got, self.due, self.network.parts)
        if np.isnan(decibels):
            return Outcome(method, reason="its outputs hold NaN")
        return Outcome(method, decibels, seconds)

    def outcome(self, method: str, settings: dict[str, Any], measure: Callable[[], Outcome]) -> Outcome:
        key = self.digests | settings | {"onnxruntime": onnxruntime.__version__, "revision": REVISION}
        key |= {"parts": str(self.network.parts), "limit": LIMIT_SECONDS}
        name = f"accuracy-peers/{hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest()}.json"
        if self.only_kept and not (DOWNLOADS / name).exists():
            return Outcome(method, reason="not run")
        with redirect_stdout(sys.stderr):
            path = kept(
                name, lambda file: file.write_text(json.dumps({"key": key, "outcome": asdict(measure())}))
            )
        return Outcome(**json.loads(path.read_text())["outcome"])

    def onnx_runtime(self) -> Outcome:
        method = "ONNX Runtime, min-max"
        return self.outcome(
            method, {"method": method}, lambda: self.measure(method, quantize_with_onnx_runtime)
        )

    def measure_aimet(self, method: aimet.Method) -> Outcome:
        aimet.load()
        model = simplified(folds_batch_norm=not method.equalises)
        samples = peer_samples("calibration")
        try:
            with time_limit():
                method, estimate = aimet.fit_into(LIMIT_SECONDS, method, model, samples)
        except OutOfTime:
            return Outcome(str(method), reason=f"skipped, as its trial alone took {LIMIT_SECONDS} s")
        except Exception:
            estimate = 0  # The run itself then gives the reason.
        if estimate > LIMIT_SECONDS:
            return Outcome(str(method), reason=f"skipped, as a trial shows that it needs {estimate:.0f} s")
        return self.measure(str(method), lambda: aimet.quantize(method, model, samples))

    def aimet_outcome(self, method: aimet.Method) -> Outcome:
        settings = {"aimet": aimet.VERSION, "config": aimet.CONFIG, "ladder": aimet.ITERATIONS} | asdict(
            method
        )
        return self.outcome(str(method), settings, lambda: self.measure_aimet(method))

    def aimet(self, stages: tuple[str, ...] = AIMET_STAGES) -> list[Outcome]:
        """Equalisation has the best ranges, and the methods for weights have the best of all those."""
        tried = {method: self.aimet_outcome(method) for method in map(aimet.Method, aimet.RANGES)}

        def best() -> aimet.Method:
            return max(tried, key=lambda method: score(tried[method]))

        if "equalisation" in stages:
            equalised = replace(best(), equalises=True)
            tried[equalised] = self.aimet_outcome(equalised)
        slow = [replace(best(), weights=weights) for weights in aimet.WEIGHTS if weights in stages]
        return [*tried.values(), *map(self.aimet_outcome, slow)]


def main(root: Path) -> None:
    onnxruntime.set_default_logger_severity(3)
    peers = {name: Peers(network) for name, network in NETWORKS.items() if is_wanted(name)}
    for name in peers:
        (root / name).mkdir()
        with chdir(root / name):
            write_network(NETWORKS[name])
            print(f"{name}: {peers[name].onnx_runtime()}", flush=True)
    said: set[str] = set()
    for stage in range(2, len(AIMET_STAGES) + 1):
        for name in sorted(peers, key=lambda name: (root / name / "model.onnx").stat().st_size):
            with chdir(root / name):
                lines = [f"{name}: {outcome}" for outcome in peers[name].aimet(AIMET_STAGES[:stage])]
            print(*(line for line in lines if line not in said), sep="\n", flush=True)
            said.update(lines)


if __name__ == "__main__":
    if len(sys.argv) != 1:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))

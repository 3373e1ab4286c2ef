"""AIMET's post-training methods, on one thread, in the order of calls that its documentation gives."""

# The linters run without AIMET, and it has no annotations.
# mypy: disable-error-code="import-not-found, import-untyped"

import copy
import logging
import sys
import time
from dataclasses import dataclass, replace
from functools import cache
from importlib import metadata, resources, util
from typing import Any

import onnx
import onnxruntime

from bench.cpu_models import Feeds

VERSION = "2.42.0"
# Its description of a Hexagon DSP, with a scale for each channel in Gemm and MatMul as well as in Conv.
CONFIG = "htp_quantsim_config_v73_per_channel_linear.json"
# The second rule sets the ranges of weights too. The third leaves those to min-max.
RANGES = ("min-max", "tf_enhanced", "tf_enhanced activations")
WEIGHTS = ("sequential MSE", "AdaRound")
# AIMET recommends the first for AdaRound. Where that cannot finish in time, fewer are tried.
ITERATIONS = (10000, 3000, 1000)


@dataclass(frozen=True)
class Method:
    ranges: str
    equalises: bool = False
    weights: str = ""
    iterations: int = ITERATIONS[0]

    def __str__(self) -> str:
        weights = f"AdaRound of {self.iterations} iterations" if self.weights == "AdaRound" else self.weights
        return ", ".join(
            filter(None, ["AIMET", self.ranges, "equalisation" if self.equalises else "", weights])
        )


@cache
def load() -> None:
    """Only a method that has no kept result needs AIMET to be installed."""
    if not util.find_spec("aimet_onnx") or metadata.version("aimet-onnx") != VERSION:
        sys.exit(
            f"This needs aimet-onnx {VERSION}, which `./dev bench accuracy` installs. "
            "With STAFFA_BENCH_PEERS=kept, only the results of earlier runs are used."
        )

    # AIMET opens some sessions with default options, whose idle threads spin and would count as its time.
    class OneThread(onnxruntime.SessionOptions):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.intra_op_num_threads = 1

    onnxruntime.SessionOptions = OneThread
    import aimet_onnx  # noqa: F401
    import torch

    torch.set_num_threads(1)
    logging.disable(logging.INFO)


def with_weights_set(method: Method, model: onnx.ModelProto, samples: list[Feeds]) -> Any:
    import aimet_onnx
    import torch
    from aimet_onnx.cross_layer_equalization import equalize_model

    torch.manual_seed(0)
    model = copy.deepcopy(model)
    if method.equalises:
        equalize_model(model)
    # Sequential MSE refuses any start but min-max.
    enhances_weights = method.ranges == "tf_enhanced" and method.weights != "sequential MSE"
    simulation = aimet_onnx.QuantizationSimModel(
        model,
        param_type=aimet_onnx.int8,
        activation_type=aimet_onnx.int8,
        quant_scheme="tf_enhanced" if enhances_weights else "min_max",
        config_file=str(resources.files("aimet_onnx.common.quantsim_config") / CONFIG),
        dummy_input=samples[0],
    )
    if method.weights == "sequential MSE":
        aimet_onnx.apply_seq_mse(simulation, samples)
    elif method.weights == "AdaRound":
        aimet_onnx.apply_adaround(simulation, samples, method.iterations)
    return simulation


def quantize(method: Method, model: onnx.ModelProto, samples: list[Feeds]) -> Any:
    """A session that simulates the quantised model."""
    from aimet_onnx.common.defs import QuantScheme

    simulation = with_weights_set(method, model, samples)
    if method.ranges != "min-max":
        for name in simulation.activation_names:
            simulation.qc_quantize_op_dict[name].set_quant_scheme(QuantScheme.post_training_tf_enhanced)
    simulation.compute_encodings(samples)
    # The session points into the simulation's quantisers, which must live as long.
    simulation.session.simulation = simulation
    return simulation.session


def fit_into(
    seconds: float, method: Method, model: onnx.ModelProto, samples: list[Feeds]
) -> tuple[Method, float]:
    """The method with the most iterations that fit, or else the fewest, and the CPU seconds that it needs.

    Its time grows in a straight line with samples and with iterations, so short trials give both slopes.
    """
    if not method.weights:
        return method, 0

    def trial(sample_count: int, iterations: int) -> float:
        start = time.process_time()
        with_weights_set(replace(method, iterations=iterations), model, samples[:sample_count])
        return time.process_time() - start

    # The first call in a process also pays for imports.
    least, more = min(trial(1, 2), trial(1, 2)), 1 + len(samples) // 16
    needed = least + (trial(more, 2) - least) * (len(samples) - 1) / (more - 1)
    if method.weights != "AdaRound":
        return method, needed
    each_iteration = (trial(1, 52) - least) / 50
    fitting = (count for count in ITERATIONS if needed + count * each_iteration <= seconds)
    iterations = next(fitting, ITERATIONS[-1])
    return replace(method, iterations=iterations), needed + iterations * each_iteration

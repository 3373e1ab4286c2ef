"""The suite of layers on a simulator that checks accesses, and on a device with half arithmetic."""

import os
import re
import subprocess

import numpy as np
import pytest
from support import models
from support.command import Staffa
from support.models import decibels, normal, oracle, single

pytestmark = [pytest.mark.opencl, pytest.mark.large]
OCLGRIND = ["oclgrind", "--check-api", "--data-races", "--uniform-writes"]
# Oclgrind puts its library's folder on the path.
SIMULATOR = {"STAFFA_OPENCL_LIBRARY": "liboclgrind-rt.so"}


def run_layers(build, name, *launcher, **environment):
    """Gives what the driver printed. WinogradConv's cases are large, and few suit the GPU's method."""
    chosen = f"--gtest_filter=Gpu.DISABLED_{name}/*-*/WinogradConv"
    command = [*launcher, build / "bin" / "unit_tests", "--gtest_also_run_disabled_tests", chosen]
    result = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-5000:] + result.stderr[-5000:]
    assert result.stdout.count("[       OK ]") >= 30
    return result.stderr


def test_oclgrind_finds_no_bad_access_or_race(staffa, build, classifier):
    simulated = Staffa([*OCLGRIND, *staffa.command])
    simulated.environment |= SIMULATOR
    # The note that leaves out gpu-fp16 names the device.
    printed = simulated("run", "model.onnx", "x.npy", "--runtime", "gpu,gpu-fp16").stderr
    assert "Oclgrind" in printed
    assert [line for line in printed.splitlines() if not line.startswith("staffa: note:")] == []
    assert run_layers(build, "OnSmallCases", *OCLGRIND, **SIMULATOR) == ""


@pytest.mark.parametrize("channels", [4, 3])
def test_the_counts_are_oclgrinds_and_no_array_is_left_in_private_memory(staffa, channels):
    rng = np.random.default_rng(0)
    graph = models.Graph()
    np.savez("x.npz", **graph.feed(x=normal(rng, 1, 9, 8, channels)))
    x = graph.node("Conv", graph.node("Transpose", "x", perm=[0, 3, 1, 2]), normal(rng, 8, channels, 3, 3))
    x = graph.node("Conv", x, normal(rng, 8, 1, 1, 3), group=8)
    x = graph.node("MaxPool", x, kernel_shape=[3, 3], pads=[1] * 4)
    x = graph.node("Transpose", graph.node("Conv", x, normal(rng, 7, 8, 1, 1)), perm=[0, 2, 3, 1])
    x = graph.node("Softmax", graph.node("Reshape", x, np.array([1, 196])))
    graph.node("MatMul", x, normal(rng, 196, 12))
    graph.save()
    simulated = Staffa([*OCLGRIND, "--inst-counts", *staffa.command])
    simulated.environment |= SIMULATOR | {"STAFFA_GPU_KERNELS": "buffers"}
    work = simulated.json("info", "model.onnx", "--runtime", "gpu-fp32")["gpu"]
    seen = simulated("run", "model.onnx", "x.npz", "--runtime", "gpu-fp32").stdout

    def moved(access):
        return sum(map(int, re.findall(rf"{access} global \((\d+) bytes", seen)))

    assert (work["launches"], work["bytes_read"]) == (seen.count("Instructions executed"), moved("load"))
    # Oclgrind's compiler stores twice in the copy that pads three channels.
    assert work["bytes_written"] == moved("store") - (9 * 8 * 16 if channels == 3 else 0)

    simulated.environment |= {"STAFFA_GPU_KERNELS": "images", "STAFFA_GPU_HALVES": "all"}
    with_halves = simulated("run", "model.onnx", "x.npz", "--runtime", "gpu")
    assert "vstorea_half" in with_halves.stdout
    assert re.findall("alloca|private", seen + with_halves.stdout) == []
    assert with_halves.stderr == ""


@pytest.mark.download
def test_layers_in_half_arithmetic(build, with_halves):
    run_layers(build, "InHalfArithmetic", **with_halves)


@pytest.mark.download
def test_only_gpu_fp16_sums_products_in_halves(staffa, with_halves):
    model = single("MatMul", [1, 5], np.ones((5, 1), np.float32))
    feeds = {"x": np.float32([[2048, 1, 1, 1, 1]])}
    assert staffa.output(model, feeds, "--runtime", "gpu") == 2052
    assert staffa.output(model, feeds, "--runtime", "gpu-fp16") == 2048


@pytest.mark.download
def test_gpu_fp16_squares_a_layer_norm_in_float32(staffa, with_halves):
    model, feeds = models.wide_layer_norm()
    assert decibels(staffa.output(model, feeds, "--runtime", "gpu-fp16"), oracle(model, feeds)["y"]) > 60


@pytest.mark.download
@pytest.mark.parametrize(
    ("x", "weight", "words"),
    [(1e5, 1, "overflows a half"), (200, 100, "overflows a half"), (1e-3, 1e5, "reaches 100000")],
    ids=["an input", "a sum that Tanh would hide", "a weight"],
)
def test_an_overflow_on_gpu_fp16_is_an_error(staffa, with_halves, x, weight, words):
    graph = models.Graph(x=[1, 8])
    graph.node("Tanh", graph.node("MatMul", "x", np.full((8, 4), weight, np.float32), name="layer"))
    np.save("x.npy", np.full((1, 8), x, np.float32))
    message = staffa.error("run", graph.save(), "x.npy", "--runtime", "gpu-fp16")
    assert [part for part in ("node 'layer'", words, "Use gpu") if part not in message] == []

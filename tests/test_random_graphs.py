"""Seeded random graphs on every backend. STAFFA_TEST_GRAPHS sets how many."""

import os

import numpy as np
import pytest
from support.matrix_unit import report_of
from support.models import decibels, oracle
from support.random_graph import RandomGraph

pytestmark = [
    pytest.mark.sweep,
    pytest.mark.parametrize("seed", range(int(os.environ.get("STAFFA_TEST_GRAPHS", "12")))),
]


def expect_in_float32(staffa, seed, *runtimes):
    graph = RandomGraph(seed)
    due = oracle(graph.save(), graph.feeds)
    for runtime in runtimes:
        for name, got in staffa.outputs("model.onnx", graph.feeds, "--runtime", runtime).items():
            assert decibels(got, due[name]) > 80, f"{name} on {runtime}"


def test_the_cpu_agrees_with_onnx_runtime(staffa, seed):
    expect_in_float32(staffa, seed, "reference", "cpu")


@pytest.mark.opencl
def test_the_gpu_agrees_with_onnx_runtime(staffa, seed):
    expect_in_float32(staffa, seed, "gpu-fp32")


@pytest.mark.parametrize("bits", [8, 16])
def test_the_dsp_and_the_cpu_give_the_same_bytes(staffa, seed, bits):
    graph = RandomGraph(seed)
    model = staffa.quantize(graph.save(), graph.feeds, bits=bits)
    # A choice by cost would leave nearly all of so small a graph to HVX.
    fixed = staffa.same_bytes_everywhere(model, graph.feeds, "dsp-hvx,cpu")
    staffa.environment |= {"STAFFA_DSP_TILES": "always", "STAFFA_DSP_PLANES": "always"}
    np.testing.assert_equal(staffa.outputs(model, graph.feeds, "--runtime", "dsp-hvx,cpu"), fixed)
    np.testing.assert_equal(staffa.outputs(model, graph.feeds, "--runtime", "dsp,cpu"), fixed)
    report = report_of(staffa, model, "calibration.npz", runtime="dsp,cpu")
    on_dsp = [node for node in report["nodes"] if node["runtime"] == "dsp"]
    assert on_dsp
    if any(node["op"].startswith("Conv") for node in on_dsp):
        assert report["dsp"]["matrix_multiplies"] > 0, on_dsp
    due = oracle("model.onnx", graph.feeds)
    # Weights have 8 bits either way. This finds a wrong layer, and is no measure of accuracy.
    assert bits == 8 or min(decibels(fixed[name], due[name]) for name in due) > 15

"""Recurrent layers, states and attention over caches on the OpenCL backend."""

import numpy as np
import pytest
from support import streams
from support.decoders import Decoder, joined, run_steps
from support.models import Graph, decibels, normal
from support.streams import oracle_stream, run_stream, sequence_model, spectra, state_flags, write_steps

pytestmark = pytest.mark.opencl


def methods(staffa, model, sample, runtime, *flags):
    return {
        node["method"]
        for node in staffa.json("bench", model, sample, "--runtime", runtime, "--runs", 1, *flags)["nodes"]
        if "method" in node and node["runtime"].startswith("gpu")
    }


@pytest.mark.parametrize(
    ("op", "kernels", "settings"),
    [
        ("LSTM", "buffers", {"clip": 2.0}),
        pytest.param("LSTM", "wide", {"input_forget": 1}, marks=pytest.mark.slow),
        pytest.param(
            "GRU", "images", {"activations": ["HardSigmoid", "Softsign"] * 2}, marks=pytest.mark.slow
        ),
        pytest.param("GRU", "wide", {"linear_before_reset": 1}, marks=pytest.mark.slow),
        pytest.param("RNN", "buffers", {}, marks=pytest.mark.slow),
    ],
)
def test_a_sequence_in_both_directions(staffa, op, kernels, settings):
    staffa.environment["STAFFA_GPU_KERNELS"] = kernels
    feeds = sequence_model(np.random.default_rng(0), op, "bidirectional", op != "RNN", size=45, **settings)(9)
    due = staffa.outputs("model.onnx", feeds, "--runtime", "reference")
    for name, got in staffa.outputs("model.onnx", feeds, "--runtime", "gpu").items():
        assert decibels(got, due[name]) > 60, name
    np.savez("sample.npz", **feeds)
    assert "recurrent" in methods(staffa, "model.onnx", "sample.npz", "gpu")
    np.savez("long.npz", x=feeds["x"], lengths=np.int32([1, 10, 2]))
    assert "the sequence length 10 is out of range" in staffa.error(
        "run", "model.onnx", "long.npz", "--runtime", "gpu", status=[1, 2]
    )


@pytest.mark.parametrize("kind", ["GRU", pytest.param("convolutions", marks=pytest.mark.slow)])
def test_a_stream_keeps_its_state(staffa, kind):
    rng = np.random.default_rng(0)
    states = streams.causal_convolutions(rng) if kind == "convolutions" else streams.denoiser(rng, kind)
    staffa("convert", "model.onnx", *state_flags(states), "-o", "model.stf")
    steps = spectra(rng, 12)
    got = run_stream(staffa, "model.stf", write_steps("steps", steps), "gpu-fp32")
    assert decibels(got, oracle_stream(states, steps)) > 100


@pytest.mark.parametrize(
    ("style", "kernels", "runtime"),
    [
        ("shared heads", "buffers", "gpu"),
        pytest.param("Attention", "wide", "gpu", marks=pytest.mark.slow),
        pytest.param("packed and rotated", "images", "gpu-fp32,cpu", marks=pytest.mark.slow),
        pytest.param("packed and rotated", "buffers", "gpu", marks=pytest.mark.slow),
        # The DSP then has the state's memory, so the caches are the host's.
        pytest.param("shared heads", "buffers", "dsp,gpu", marks=pytest.mark.slow),
    ],
)
def test_a_decoder_extends_its_caches(staffa, style, kernels, runtime):
    staffa.environment["STAFFA_GPU_KERNELS"] = kernels
    decoder = Decoder(style)
    steps = decoder.steps([3, 1, 1, 1])
    got, _ = run_steps(staffa, "model.onnx", steps, *decoder.flags, "--runtime", runtime)
    assert decibels(joined(got), joined(decoder.expected(steps))) > (100 if "fp32" in runtime else 50)
    assert "attention" in methods(staffa, "model.onnx", "steps/step0.npz", runtime, *decoder.flags)


@pytest.mark.slow
@pytest.mark.parametrize("kernels", ["buffers", "wide"])
def test_attention_over_a_written_cache_and_held_keys(staffa, kernels):
    """There are more keys, and more columns of values, than a team has members."""
    staffa.environment["STAFFA_GPU_KERNELS"] = kernels
    rng = np.random.default_rng(0)
    graph = Graph(23, x=[1, 2, 3, 37], keys=[1, 2, "past", 37], values=[1, 2, "past", 37])
    held = graph.feed(held=normal(rng, 1, 2, 45, 37), seen=rng.random((3, 45)) > np.linspace(1.4, 0, 45))
    own, *presents = graph.node("Attention", "x", "x", "x", "", "keys", "values", is_causal=1, outputs=3)
    graph.save(outputs=[graph.node("Attention", own, "held", "held", "seen"), *presents])
    states = dict(zip(presents, ["keys", "values"], strict=True))
    start = {name: normal(rng, 1, 2, 70, 37) for name in states.values()} | held
    steps = [{"x": normal(rng, 1, 2, 3, 37), "seen": held["seen"]} for _ in range(3)]
    flags = [*state_flags(states), "--state", "held=held"]
    due, _ = run_steps(staffa, "model.onnx", [start | steps[0], *steps[1:]], *flags, "--runtime", "reference")
    got, _ = run_steps(staffa, "model.onnx", [start | steps[0], *steps[1:]], *flags, "--runtime", "gpu-fp32")
    assert decibels(joined(got), joined(due)) > 100


@pytest.mark.slow
def test_a_quantised_attention_runs_in_float32(staffa):
    rng = np.random.default_rng(0)
    graph = Graph(23)
    feeds = graph.feed(x=normal(rng, 2, 9, 48))
    graph.node("Attention", "x", "x", "x", q_num_heads=4, kv_num_heads=4, is_causal=1)
    model = staffa.quantize(graph.save(), feeds)
    due = staffa.output("model.onnx", feeds)
    assert decibels(staffa.output(model, feeds, "--runtime", "gpu"), due) > 35
    assert "attention" in methods(staffa, model, "calibration.npz", "gpu")

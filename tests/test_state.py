"""States that keep their shape: `--state`, on every runtime and in stored models."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper
from support.decoders import ints, joined, loop_in_onnxruntime, run_steps, write_steps
from support.models import Graph, decibels, normal

STATES = {"new_cache": "cache", "h_out": "h_in"}
FLAGS = ["--state", "new_cache=cache", "--state", "h_out=h_in"]
ZEROS = {"cache": np.zeros((1, 8, 4), np.float32), "h_in": np.zeros((1, 16, 1), np.float32)}


def write_filter():
    """A causal convolution with a cache of its input, and a leaky sum of what that gives."""
    rng, graph = np.random.default_rng(0), Graph(cache=["batch", 8, 4], x=[1, 8, 2], h_in=[1, 16, 1])
    window = graph.node("Concat", "cache", "x", axis=2)
    graph.node("Slice", window, ints(2), ints(6), ints(2), name="new_cache")
    mixed = graph.node("Conv", window, normal(rng, 16, 8, 6, deviation=0.1), name="mixed")
    graph.node("Tanh", graph.node("Add", mixed, graph.node("Mul", "h_in", np.float32(0.7))), name="h_out")
    graph.node("Conv", "h_out", normal(rng, 3, 16, 1), name="y")
    return graph.save(outputs=["y", *STATES])


def sound(count, seed=0):
    rng = np.random.default_rng(seed)
    return [{"x": normal(rng, 1, 8, 2)} for _ in range(count)]


@pytest.mark.parametrize("runtime", ["reference", "cpu", pytest.param("gpu-fp32", marks=pytest.mark.opencl)])
def test_each_run_takes_the_last_ones_outputs(staffa, runtime):
    steps = sound(6)
    got, report = run_steps(staffa, write_filter(), steps, *FLAGS, "--runtime", runtime)
    assert decibels(joined(got), joined(loop_in_onnxruntime("model.onnx", steps, STATES, ZEROS))) > 100
    assert report["plans"] == 1


def test_a_quantised_stream_stays_on_the_dsp(staffa):
    write_steps("calibration", sound(120, 1))
    staffa("quantize", write_filter(), *FLAGS, "--calibration", "calibration", "-o", "model.stf")
    steps = sound(12)
    steps[6] |= {"h_in": np.full((1, 16, 1), 0.5, np.float32)}
    due, _ = run_steps(staffa, "model.stf", steps, "--runtime", "reference")
    assert decibels(joined(due), joined(loop_in_onnxruntime("model.onnx", steps, STATES, ZEROS))) > 23
    staffa.environment["STAFFA_EMULATOR_INCOHERENT"] = "1"
    for runtime in ("cpu", "dsp-hvx", "dsp"):
        got, report = run_steps(staffa, "model.stf", steps, "--runtime", runtime)
        np.testing.assert_array_equal(joined(got), joined(due))
    info = staffa.json("info", "model.stf")
    ports = sum(
        np.prod(port["shape"]) * port["encoding"]["bits"] // 8 for port in info["inputs"] + info["outputs"]
    )
    assert {(step["dsp_calls"], step["dsp_copied_bytes"]) for step in report["samples"]} == {(1, ports)}

    # A caller's form of the ports changes nothing of a state.
    got, _ = run_steps(staffa, "model.stf", steps, "--runtime", "dsp", "--buffer-type", "TF16")
    codes = info["outputs"][0]["encoding"]
    factor = 257 if codes["bits"] == 8 else 1
    assert decibels((joined(got) / factor - codes["zero_points"][0]) * codes["scales"][0], joined(due)) > 80

    comparison = staffa.json("compare", "model.onnx", "model.stf", "steps")
    assert [output["name"] for output in comparison["outputs"]] == ["y"]
    assert comparison["outputs"][0]["sqnr_db"] > 23


def test_a_sum_that_outgrows_its_encoding_is_an_error(staffa):
    graph = Graph(x=[1, 4], total=[1, 4])
    graph.node("Mul", graph.node("Add", "x", "total", name="later"), np.float32(2), name="y")
    graph.save(outputs=["y", "later"])
    step = {"x": np.float32([[1, 0.5, 0, 0.25]])}
    for stream in "abcd":
        write_steps(f"calibration/{stream}", [step] * 8)
    flags = ["--state", "later=total", "--calibration", "calibration"]
    staffa("quantize", "model.onnx", *flags, "-o", "model.stf")
    for runtime in ("cpu", "dsp"):
        got, _ = run_steps(staffa, "model.stf", [step] * 8, "--runtime", runtime)
        assert decibels(got[-1], 16 * step["x"]) > 50
        message = staffa.error("run", "model.stf", *write_steps("steps", [step] * 99), "--runtime", runtime)
        assert "state 'total' is a sum, and has reached" in message
    assert run_steps(staffa, "model.stf", [step] * 99, "--no-input-check")[0][-1].max() < 198
    flags += ["--precision", "total=float", "--precision", "y=float"]
    staffa("quantize", "model.onnx", *flags, "-o", "model.stf")
    assert decibels(run_steps(staffa, "model.stf", [step] * 99)[0][-1], 198 * step["x"]) > 50


def test_a_stored_model_remembers_its_states(staffa):
    suggested = staffa.json("info", write_filter())["suggested_states"]
    assert {pair["output"]: pair["input"] for pair in suggested} == STATES
    assert "--state h_out=h_in" in staffa("info", "model.onnx").stdout
    staffa("convert", "model.onnx", *FLAGS, "-o", "model.stf")
    assert Path("model.stf").read_bytes()[8:12] == (2).to_bytes(4, "little")
    info = staffa.json("info", "model.stf")
    assert [port["name"] for port in info["inputs"] + info["outputs"]] == ["x", "y"]
    assert [(state["name"], state["output"], state["shape"]) for state in info["states"]] == [
        ("cache", "new_cache", [1, 8, 4]),
        ("h_in", "h_out", [1, 16, 1]),
    ]
    due, _ = run_steps(staffa, "model.onnx", sound(3), *FLAGS)
    for flags in ([], FLAGS):
        np.testing.assert_array_equal(run_steps(staffa, "model.stf", sound(3), *flags)[0], due)


def test_a_pair_whose_names_say_nothing_is_suggested_by_its_shape(staffa):
    graph = Graph(input_1=[1, 4], input_2=[1, 4], input_3=[2, 4])
    graph.node("Add", graph.node("Mul", "input_1", "input_2", name="a"), "input_3", name="b")
    suggested = staffa.json("info", graph.save(outputs=["a", "b"]))["suggested_states"]
    assert suggested == [{"output": "b", "input": "input_3"}]


def test_other_outputs_can_be_chosen_and_the_stream_goes_on(staffa):
    staffa("convert", write_filter(), *FLAGS, "-o", "model.stf")
    due, _ = run_steps(staffa, "model.onnx", sound(4), *FLAGS, "--outputs", "mixed")
    np.testing.assert_array_equal(run_steps(staffa, "model.stf", sound(4), "--outputs", "mixed")[0], due)
    assert run_steps(staffa, "model.stf", sound(2), "--outputs", "h_out")[0][1].shape == (1, 16, 1)
    alone, _ = run_steps(staffa, "model.stf", sound(4)[3:], "--outputs", "mixed")
    assert decibels(alone[0], due[3]) < 10


def test_a_state_may_pass_through_a_branch_that_depends_on_data_or_be_another_input(staffa):
    def branch(op):
        inner = Graph(prefix=op)
        inner.node(op, "sum", "x")
        return inner.graph()

    graph = Graph(x=[2], sum=[2], last=[2])
    rises = graph.node("Greater", graph.node("ReduceSum", "x", keepdims=0), np.float32(0))
    graph.node("If", rises, then_branch=branch("Add"), else_branch=branch("Sub"), name="next")
    graph.node("Identity", "x", name="this")
    graph.node("Add", "next", "last", name="y")
    model = graph.model(["y", "next", "this"])
    for port in model.graph.output:
        port.type.CopyFrom(helper.make_tensor_type_proto(1, [2]))
    onnx.save(model, "model.onnx")
    steps = [{"x": np.float32(x)} for x in ([1, 2], [-4, 1], [1, 0])]
    got, _ = run_steps(staffa, "model.onnx", steps, "--state", "next=sum", "--state", "this=last")
    np.testing.assert_array_equal(got, [[1, 2], [6, 3], [2, 2]])


def test_a_held_state_keeps_what_was_written_and_takes_its_shape(staffa):
    graph = Graph(x=[1, 2], table=["rows", 2])
    graph.node("Add", "x", "table")
    graph.save()
    x, flags = np.float32([[1, 2]]), ["--state", "table=table"]
    steps = [{"x": x, "table": np.ones((2, 2), np.float32)}, {"x": 2 * x}, {"x": x, "table": 3 * x}]
    got, _ = run_steps(staffa, "model.onnx", steps, *flags)
    assert [array.tolist() for array in got] == [[[2, 3]] * 2, [[3, 5]] * 2, [[4, 8]]]
    assert "state 'table' has the open shape ['rows', 2]; write it first" in staffa.error(
        "run", "model.onnx", "steps/step1.npz", *flags
    )


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--state", "h_out"], "--state takes OUTPUT=INPUT, not 'h_out'"),
        (["--state", "h_in=h_out"], "the model has no input 'h_out'; it has 'cache', 'x', 'h_in'"),
        (["--state", "nothing=h_in"], "the model has no output 'nothing'"),
        (
            ["--state", "y=h_in", "--input-shape", "cache=1,8,4"],
            "'y' is float32 [1, 3, 1], so it cannot become input 'h_in'",
        ),
        (
            ["--state", "y=h_in", "--state", "new_cache=cache"],
            "state 'h_in' has shape [1, 16, 1], but output 'y' has [1, 3, 1]",
        ),
        (["--state", "h_out=h_in", "--state", "y=h_in"], "input 'h_in' is a state already"),
        ([*FLAGS, "--capacity", 9], "no state of the model grows"),
        ([*FLAGS, "--outputs", "h_out"], "the model would have no output"),
    ],
)
def test_a_pair_that_makes_no_state_is_refused(staffa, flags, message):
    (step,) = write_steps("steps", sound(1))
    assert message in staffa.error("run", write_filter(), step, *flags, status=[1, 2])

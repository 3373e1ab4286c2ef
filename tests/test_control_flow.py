"""If, Loop, Scan and model-local functions."""

import numpy as np
import onnx
import pytest
from onnx import helper, parser
from support.models import Graph, decibels, expect_like_oracle, layers, normal, oracle


def save(text):
    onnx.save(parser.parse_model('<ir_version: 10, opset_import: ["": 18, "local": 1]>' + text), "model.onnx")
    return "model.onnx"


@pytest.mark.parametrize("x", [[1, 2, 3], [-1, -2, 1], [-9, 1, 1]])
def test_nested_branches_capture_from_any_depth_and_differ_in_shape(staffa, x):
    model = save("""
        main (float[3] x) => (float[?] y) <float zero = {0}, float limit = {-5}, float[3] w = {2, 3, 4}> {
            sum = ReduceSum <keepdims = 0> (x)
            is_positive = Greater (sum, zero)
            y = If (is_positive) <
                then_branch = a () => (float[?] twice) { twice = Concat <axis = 0> (x, x) },
                else_branch = b () => (float[?] inner) {
                    scaled = Mul (x, w)
                    is_small = Less (sum, limit)
                    inner = If (is_small) <
                        then_branch = c () => (float[?] same) { same = Identity (scaled) },
                        else_branch = d () => (float[?] more) { more = Add (scaled, sum) }>
                }>
        }""")
    expect_like_oracle(staffa, model, {"x": np.float32(x)})


def test_a_branch_that_shapes_decide_is_planned_ahead(staffa):
    model = save("""
        main (float[1, 4] x) => (float[4] y) <int64[1] one = {1}, int64[1] zero = {0}> {
            rows = Shape <end = 1> (x)
            is_one = Equal (rows, one)
            y = If (is_one) <
                then_branch = a () => (float[4] flat) { flat = Squeeze (x, zero) },
                else_branch = b () => (float[4] sum) { sum = ReduceSum <keepdims = 0> (x, zero) }>
        }""")
    assert [(node["op"], node["runtime"]) for node in layers(staffa, model)] == [("Squeeze", "cpu")]


@pytest.mark.parametrize("trips", [0, 2, 100])
def test_a_loop_grows_what_it_carries_and_stops_on_its_data(staffa, trips):
    model = save("""
        main (float[2] x, int64 trips) => (float[?] all, float[?] sums) <bool yes = {1}, float limit = {50}> {
            grown, sums = Loop (trips, yes, x) <
                body = b (int64 i, bool go, float[?] old) => (bool again, float[?] new, float sum) {
                    step = Cast <to = 1> (i)
                    next = Add (x, step)
                    new = Concat <axis = 0> (old, next)
                    sum = ReduceSum <keepdims = 0> (new)
                    again = Less (sum, limit)
                }>
            all = Neg (grown)
        }""")
    due = expect_like_oracle(staffa, model, {"x": np.float32([1, 2]), "trips": np.array(trips)})
    assert len(due["sums"]) == min(trips, 6)


def test_a_scan_takes_its_axes_and_directions(staffa):
    model = save("""
        main (float[2] start, float[2, 5] a, float[5, 2] b) => (float[2] end, float[2, 5] all) {
            end, all = Scan (start, a, b) <num_scan_inputs = 2, scan_input_axes = [-1, 0],
                scan_input_directions = [1, 0], scan_output_axes = [1], scan_output_directions = [1],
                body = b (float[2] old, float[2] p, float[2] q) => (float[2] new, float[2] shown) {
                    scaled = Mul (old, p)
                    new = Add (scaled, q)
                    shown = Sub (new, start)
                }>
        }""")
    rng = np.random.default_rng(0)
    expect_like_oracle(
        staffa, model, {"start": normal(rng, 2), "a": normal(rng, 2, 5), "b": normal(rng, 5, 2)}
    )


def test_functions_nest_and_take_attributes_defaults_and_optional_inputs(staffa):
    model = save("""
        main (float[4] x) => (float[4] y) <float top = {0.5}> {
            t = local.Outer <slope = 0.25> (x, top)
            u = local.Outer (t)
            y = local.Inner (u)
        }
        <domain: "local", opset_import: ["": 18, "local": 1]>
        Outer <slope: float = 0.5> (a, high) => (b) {
            t = local.Inner <leak: float = @slope> (a)
            b = Clip (t, , high)
        }
        <domain: "local", opset_import: ["": 18]>
        Inner <leak> (a) => (t) { t = LeakyRelu <alpha: float = @leak> (a) }""")
    got = staffa.output(model, {"x": np.float32([-800, -8, 0.25, 3])})
    np.testing.assert_allclose(got, [-1, -0.01, 0.25, 0.5], rtol=1e-6)


def test_a_function_that_calls_itself_is_an_error(staffa):
    model = save("""
        main (float[1] x) => (float[1] y) { y = local.F (x) }
        <domain: "local", opset_import: ["local": 1]>
        F (a) => (b) { b = local.F (a) }""")
    assert "lie more than 24 deep" in staffa.error("info", model)


def test_unsupported_nodes_inside_subgraphs_are_listed_too(staffa):
    model = save("""
        main (bool c, float[2, 2] x) => (float y) {
            z = If (c) <
                then_branch = a () => (float p) { p = Det (x) },
                else_branch = b () => (float q) { q = local.Odd (x) }>
            y = local.Last (z)
        }""")
    message = staffa.error("info", model)
    assert all(
        part in message for part in ("3 nodes are", "'p' (Det)", "'q' (local.Odd)", "'y' (local.Last)")
    )


def test_a_loops_layers_are_profiled(staffa):
    rng = np.random.default_rng(0)
    body = Graph(prefix="body_")
    body.input("turn", [], np.int64)
    body.input("go", [], bool)
    body.input("old", [2, 8])
    state = body.node("Tanh", body.node("MatMul", "old", "constant0", name="layer"))
    graph = Graph(x=[2, 8])
    graph.constant(normal(rng, 8, 8, deviation=0.4))
    graph.node(
        "Loop", np.array(4), np.array(True), "x", body=body.graph([body.node("Identity", "go"), state])
    )
    expect_like_oracle(staffa, graph.save(), {"x": normal(rng, 2, 8)})
    (layer,) = (node for node in staffa.json("bench", "model.onnx")["nodes"] if node["name"] == "layer")
    assert (layer["runtime"], layer["macs"]) == ("cpu", 128)
    assert layer["ms"] > 0


def test_layers_on_both_sides_of_a_data_dependent_size_run_on_the_dsp(staffa):
    rng = np.random.default_rng(0)
    graph = Graph(x=[6, 8])
    graph.input("rows", [1], np.int64)
    x = graph.node(
        "Slice", graph.node("MatMul", "x", normal(rng, 8, 8)), np.array([0]), graph.node("Abs", "rows")
    )
    graph.node("MatMul", x, normal(rng, 8, 3), name="y")
    feeds = {"x": normal(rng, 6, 8), "rows": np.array([6])}
    model = staffa.quantize(graph.save(), feeds)
    assert [node["runtime"] for node in layers(staffa, model, "--runtime", "dsp")] == ["dsp", None, None]
    feeds["rows"] = np.array([4])
    assert decibels(staffa.same_bytes_everywhere(model, feeds)["y"], oracle("model.onnx", feeds)["y"]) > 25
    report = staffa.json("bench", model, "calibration.npz", "--runtime", "dsp")
    assert ({node["runtime"] for node in report["nodes"]}, report["dsp"]["calls"]) == ({"dsp"}, 2)


def test_sizes_computed_in_floats_are_never_quantised(staffa):
    graph = Graph(x=[1, 1, "H", "W"])
    sides = graph.node("Cast", graph.node("Shape", "x", start=2), to=helper.TensorProto.FLOAT)
    sizes = graph.node("Cast", graph.node("Mul", sides, np.float32(2)), to=helper.TensorProto.INT64)
    graph.node(
        "Resize",
        graph.node("Relu", "x"),
        "",
        "",
        graph.node("Concat", np.array([1, 1]), sizes, axis=0),
        name="y",
    )
    model = staffa.quantize(graph.save(), {"x": np.ones((1, 1, 2, 2), np.float32)})
    assert staffa.same_bytes_everywhere(model, {"x": np.ones((1, 1, 3, 301), np.float32)})["y"].shape == (
        1,
        1,
        6,
        602,
    )

"""What the quantiser takes for data, for a mask, and for a number that must stay exact."""

import numpy as np
import pytest
from support.models import Graph, normal, write_samples
from support.quantizing import accuracy_on, bits_of, dense, quantize

pytestmark = pytest.mark.sweep

LOWEST = np.finfo(np.float32).min


def hidden(graph, level):
    return graph.node(
        "Mul", graph.node("Sub", np.float32(1), graph.node("Cast", "mask", to=1)), np.float32(level)
    )


def added(graph, scores, level=LOWEST):
    return graph.node("Add", scores, hidden(graph, level))


def filled(graph, scores):
    return graph.node("Where", graph.node("Cast", "mask", to=9), scores, np.float32(-np.inf))


def biased(graph, scores):
    return graph.node("Add", scores, normal(np.random.default_rng(1), 12, 12, deviation=4))


def reshaped(graph, scores):
    return graph.node("Reshape", scores, np.array([1, 1, 12, 12]))


MASKINGS = {
    "then a bias": lambda graph, scores: biased(graph, added(graph, scores)),
    "then a floor": lambda graph, scores: graph.node("Max", added(graph, scores), np.float32(LOWEST)),
    "then a scale": lambda graph, scores: graph.node("Div", added(graph, scores, -1e4), np.float32(16)),
    "then a reshape and a bias": lambda graph, scores: biased(graph, reshaped(graph, added(graph, scores))),
    "then a causal mask": lambda graph, scores: graph.node(
        "Add", added(graph, scores, -1e9), np.triu(np.full((12, 12), -1e9, np.float32), 1)
    ),
    "filled in, then a bias": lambda graph, scores: biased(graph, filled(graph, scores)),
    "subtracted": lambda graph, scores: graph.node("Sub", scores, hidden(graph, 1e4)),
}


@pytest.mark.parametrize("is_padded", [False, True])
@pytest.mark.parametrize("masking", MASKINGS)
def test_a_mask_hides_wherever_it_enters(staffa, masking, is_padded):
    rng = np.random.default_rng(0)

    def sample(length):
        return {"x": normal(rng, 1, 12, 8), "mask": (np.arange(12) < length).astype(np.int64)[None, None]}

    graph = Graph()
    graph.feed(**sample(12))
    queries, keys, values = (dense(graph, rng, "x", 8, 8) for _ in range(3))
    scores = graph.node("MatMul", queries, graph.node("Transpose", keys, perm=[0, 2, 1]))
    graph.node("MatMul", graph.node("Softmax", MASKINGS[masking](graph, scores)), values, name="y")
    graph.save()
    write_samples(sample(rng.integers(3, 13) if is_padded else 12) for _ in range(24))
    assert quantize(staffa)["float_stretches"] == []
    assert accuracy_on(staffa, [sample(5) for _ in range(2)], "dsp") > 22


@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.uint16, np.int32, np.int64])
def test_integers_that_are_data_are_quantised(staffa, dtype):
    rng = np.random.default_rng(0)
    graph = Graph()
    graph.input("x", [6, 8], dtype)
    x = graph.node("Cast", graph.node("Reshape", "x", np.array([3, 16])), to=1)
    dense(graph, rng, graph.node("Mul", x, np.float32(0.01)), 16, 4, name="y")
    graph.save()
    *tests, _ = write_samples({"x": rng.integers(0, 120, (6, 8)).astype(dtype)} for _ in range(8))
    quantize(staffa)
    assert accuracy_on(staffa, tests[:2], "dsp") > 30


def test_positions_stay_exact_beyond_those_of_calibration(staffa):
    rng = np.random.default_rng(0)
    graph = Graph(x=[1, 8])
    graph.input("position", [1, 1], np.int64)
    angles = graph.node("Mul", graph.node("Cast", "position", to=1), normal(rng, 8), name="angles")
    dense(graph, rng, graph.node("Add", "x", graph.node("Sin", angles)), 8, 8, name="y")
    graph.save()
    write_samples({"x": normal(rng, 1, 8), "position": np.array([[index]])} for index in range(32))
    quantize(staffa)
    assert bits_of(staffa, "angles") == [32]
    assert accuracy_on(staffa, [{"x": normal(rng, 1, 8) / 2, "position": np.array([[900]])}]) > 25


def test_a_layer_on_positions_is_no_hidden_fallback(staffa):
    rng = np.random.default_rng(0)
    graph = Graph()
    feeds = graph.feed(x=normal(rng, 3, 4), positions=rng.integers(0, 9, (3, 4)))
    angles = graph.node("MatMul", graph.node("Cast", "positions", to=1), normal(rng, 4, 4), name="layer")
    graph.node("Add", graph.node("Tanh", "x"), graph.node("Cos", angles))
    model = staffa.quantize(graph.save(), feeds)
    assert "node 'layer' (MatMul): not on dsp" in staffa.error(
        "run", model, "calibration.npz", "--runtime", "dsp"
    )


@pytest.mark.parametrize("rows", [5, None])
def test_a_filled_tensor_is_quantised(staffa, rows):
    rng = np.random.default_rng(0)
    graph = Graph(x=[rows, 8])
    x = dense(graph, rng, "x", 8, 8)
    fill = graph.node("Expand", np.float32(1.5), graph.node("Shape", x))
    dense(graph, rng, graph.node("Concat", graph.node("Sub", fill, x), fill, axis=1), 16, 4, name="y")
    graph.save()
    write_samples({"x": normal(rng, 5, 8)} for _ in range(16))
    quantize(staffa)
    assert accuracy_on(staffa, [{"x": normal(rng, rows or 9, 8)}], "dsp") > 28


def test_a_grid_that_grows_with_the_input_gets_no_range_of_its_own(staffa):
    rng = np.random.default_rng(0)
    graph = Graph(x=[None])
    length = graph.node("Squeeze", graph.node("Shape", "x"))
    grid = graph.node("Cast", graph.node("Range", np.array(0), length, np.array(1)), to=1, name="grid")
    graph.node("Add", graph.node("Tanh", "x"), grid, name="y")
    graph.save()
    write_samples({"x": normal(rng, 6)} for _ in range(8))
    quantize(staffa)
    assert accuracy_on(staffa, [{"x": normal(rng, 200)}]) > 60

"""The default file meets its target on samples that did not shape it, or nothing is written."""

import re
from pathlib import Path

import numpy as np
import pytest
from support.models import Graph, normal, oracle, single, write_samples
from support.quantizing import COMMAND, accuracy_on, bits_of, dense, encoding_of, quantize


def three_layers(rng, count=32):
    graph = Graph(x=[20, 16])
    x = dense(graph, rng, "x", 16, 16, name="block/first")
    x = dense(graph, rng, graph.node("Tanh", x, name="block/tanh"), 16, 16, name="second")
    graph.node("Sigmoid", dense(graph, rng, graph.node("Tanh", x), 16, 4, name="logits"), name="y")
    graph.save()
    return write_samples({"x": normal(rng, 20, 16)} for _ in range(count))


def test_a_quarter_of_the_samples_set_no_range(staffa):
    single("MatMul", [1, 2], np.eye(2, dtype=np.float32))
    unseen = 0
    for loud in range(8):
        write_samples({"x": np.float32([[1, 1.1 if index == loud else 0.5]])} for index in range(8))
        report = quantize(staffa, "--target-sqnr", 10)
        unseen += encoding_of(staffa, "x")[1] * 255 < 1.05
    assert unseen == report["held_out_samples"] == 2


def test_the_figure_is_that_of_other_data_where_the_samples_are_too_few_to_know_the_range(staffa):
    """With heavy tails, the samples that set a range hide what it clips."""
    rng = np.random.default_rng(0)
    single("MatMul", [1, 8], normal(rng, 8, 8))
    samples = [{"x": normal(rng, 1, 8) * 2**index} for index in range(8)]
    figures = []
    for turn in range(4):
        write_samples(samples[turn:] + samples[:turn])
        figures.append(quantize(staffa, "--precision", "x=8", "--target-sqnr", 1)["results"][0]["sqnr_db"])
    assert min(figures) < 15 < max(figures)


def test_the_report_opens_with_the_verdict(staffa):
    three_layers(np.random.default_rng(0))
    told = staffa(*COMMAND)
    assert re.match(r"Meets the target on 8 held-out samples: output 'y' reaches \d\d", told.stdout)
    assert told.stderr == ""
    assert staffa(*COMMAND, "--activations", 8, "--target-sqnr", 80).stdout.startswith(
        "Misses the target on 32 of"
    )


def test_too_few_samples_are_said_to_be(staffa):
    three_layers(np.random.default_rng(0), 7)
    report = quantize(staffa)
    assert report["held_out_samples"] == 0
    assert "too few samples to hold any out" in report["warnings"][0]


def test_what_follows_the_last_layer_has_16_bits_and_room_to_spare(staffa):
    rng = np.random.default_rng(0)
    three_layers(rng)
    quantize(staffa)
    assert bits_of(staffa, "x", "block/tanh", "second", "logits", "y") == [8, 8, 8, 16, 16]
    single("MatMul", [20, 16], normal(rng, 16, 16))
    quantize(staffa, "--activations", 16)
    assert accuracy_on(staffa, [{"x": np.float32(1.5 * np.sign(normal(rng, 20, 16)) * 2)}]) > 40


@pytest.mark.parametrize(("spare", "is_clipped"), [(4.5, False), (12, True)])
def test_with_little_accuracy_to_spare_an_8_bit_tensor_has_headroom(staffa, spare, is_clipped):
    graph = Graph(x=[200, 2])
    total = graph.node("Abs", graph.node("MatMul", "x", np.ones((2, 2), np.float32)), name="total")
    graph.node("MatMul", total, np.float32([[0.5], [0.5]]), name="y")
    graph.save()
    rng = np.random.default_rng(0)
    # Either feature is seldom large, and the two never show together.
    sizes = rng.normal(0, 0.2, (32, 200, 1))
    sizes[::8, 0] = 1
    write_samples({"x": np.float32(size * np.eye(2)[index // 8 % 2])} for index, size in enumerate(sizes))
    narrow = quantize(staffa, "--precision", "x=16")["results"][0]["sqnr_db"]
    quantize(staffa, "--precision", "x=16", "--target-sqnr", narrow - spare - 1)
    assert bits_of(staffa, "total") == [8]
    both = staffa.output("model.stf", {"x": np.full((200, 2), 0.59, np.float32)})[0, 0]
    assert (both != pytest.approx(1.18, abs=0.01)) == is_clipped


def test_a_score_that_was_always_negative_may_turn_positive(staffa):
    graph = Graph(x=[1, 2])
    graph.node("Sigmoid", graph.node("MatMul", "x", np.float32([[4], [4]])), name="y")
    graph.save()
    write_samples(
        {"x": np.float32([[sign * size, -sign * size - 0.5]])}
        for sign in (1, -1)
        for size in np.linspace(0, 1, 8)
    )
    quantize(staffa, "--precision", "x=16")
    assert staffa.output("model.stf", {"x": np.float32([[0.2, 0.2]])}) == pytest.approx(0.832, abs=0.01)


def test_one_layers_weights_are_widened_where_activations_cannot_help(staffa):
    rng = np.random.default_rng(0)
    sizes = np.float32([1000] + [1] * 15)
    graph = Graph(x=[30, 16])
    x = graph.node("MatMul", "x", normal(rng, 16, 16) / sizes[:, None], name="uneven")
    dense(graph, rng, graph.node("Tanh", graph.node("Mul", x, np.float32(0.2))), 16, 16, name="y")
    graph.save()
    *_, test = write_samples({"x": normal(rng, 30, 16) * sizes} for _ in range(16))
    assert not quantize(staffa, "--activations", 16)["target_met"]
    report = quantize(staffa)
    assert [entry["tensor"] for entry in report["widened_weights"]] == ["uneven.weight"]
    assert report["float_stretches"] == []
    assert accuracy_on(staffa, [{"x": normal(rng, 30, 16) * sizes}]) > 23
    staffa.same_bytes_everywhere("model.stf", test)


def logarithm_of_power(rng, layers):
    """Its squares span 160 decibels."""
    graph = Graph(x=[8, 32])
    x = graph.node("Log", graph.node("Mul", "x", "x", name="power"), name="level")
    for index in range(layers):
        x = dense(graph, rng, graph.node("Abs", x) if index else x, 32, 32, name=f"dense{index}")
    graph.node("Identity", x, name="y")
    graph.save()
    return [{"x": np.float32(10 ** rng.uniform(-4, 4, (8, 32)))} for _ in range(20)]


def test_a_stretch_that_16_bits_cannot_hold_stays_in_float32(staffa):
    samples = logarithm_of_power(np.random.default_rng(0), 2)
    write_samples(samples[:16])
    (stretch,) = quantize(staffa)["float_stretches"]
    assert (stretch["first_node"], stretch["last_node"], stretch["nodes"]) == ("power", "level", 2)
    assert accuracy_on(staffa, samples[16:], "dsp,cpu") > 23
    nodes = staffa.json("info", "model.stf", "--runtime", "dsp,cpu")["nodes"]
    assert [node["name"] for node in nodes if not node["fixed_point"]] == ["power", "level"]
    assert (
        "2 nodes from 'power' to 'level': with 16 bits there, output 'y' reaches" in staffa(*COMMAND).stdout
    )
    # The reason is a measurement.
    stated = float(re.search(r"reaches (\S+) dB", stretch["reason"])[1])
    quantize(staffa, "--activations", 16)
    assert accuracy_on(staffa, samples[16:]) == pytest.approx(stated, abs=3)


def test_a_target_out_of_reach_writes_nothing_and_names_a_flag_that_works(staffa):
    three_layers(np.random.default_rng(0))
    Path("model.stf").write_text("earlier work")
    message = staffa.error(*COMMAND, "--target-sqnr", 130)
    assert Path("model.stf").read_text() == "earlier work"
    assert "short of the target of 130, on 8 held-out samples, with 16-bit weights and activations" in message
    less = re.search(r"--target-sqnr (\d+) accepts less", message)[1]
    assert 60 < int(less) <= quantize(staffa, "--target-sqnr", less)["results"][0]["sqnr_db"]


def test_a_stated_precision_that_rules_the_target_out_is_the_cause(staffa):
    three_layers(np.random.default_rng(0))
    message = staffa.error(*COMMAND, "--target-sqnr", 60, "--precision", "x=8")
    assert "Rounding 'x' alone to 8 bits leaves" in message


def test_precisions_go_by_pattern_and_the_last_holds(staffa):
    three_layers(np.random.default_rng(0))
    names = ["x", "block/first", "block/tanh", "second", "logits", "y"]
    quantize(staffa, "--precision", "block/*=16", "--precision", "y=8")
    assert bits_of(staffa, *names) == [8, 16, 16, 8, 16, 8]
    report = quantize(staffa, "--activations", 16, "--precision", "*=8", "--precision", "block/f?rst=float")
    assert bits_of(staffa, *names) == [8, 32, 8, 8, 8, 8]
    assert report["float_stretches"] == [
        {
            "first_node": "block/first",
            "last_node": "block/tanh",
            "nodes": 2,
            "reason": "--precision asks for it",
        }
    ]
    report = quantize(staffa, "--precision", "second.weight=16")
    assert [entry["tensor"] for entry in report["widened_weights"]] == ["second.weight"]
    assert "'sekond' matches no tensor" in staffa.error(*COMMAND, "--precision", "sekond=16")


def test_each_output_may_have_its_own_target(staffa):
    rng = np.random.default_rng(0)
    graph = Graph(a=[20, 16], b=[20, 16])
    for name in "ab":
        dense(graph, rng, name, 16, 16, name=f"from_{name}")
    graph.save(outputs=["from_a", "from_b"])
    write_samples({name: normal(rng, 20, 16) for name in "ab"} for _ in range(16))
    a, b = quantize(staffa, "--target-sqnr", "from_b=55", "--target-sqnr", 20)["results"]
    assert (a["target_db"], b["target_db"]) == pytest.approx((20, 55))
    assert 20 < a["sqnr_db"] < 45 < 55 < b["sqnr_db"]
    assert "no output 'c'; it has 'from_a', 'from_b'" in staffa.error(*COMMAND, "--target-sqnr", "c=30")


def test_each_branch_of_an_output_has_its_own_result(staffa):
    rng = np.random.default_rng(0)
    graph = Graph(x=[1, 4, 6, 6])
    branches = [graph.node("Conv", "x", normal(rng, 2, 4, 1, 1), name=f"branch{index}") for index in range(3)]
    graph.node("Concat", *branches, axis=1, name="y")
    graph.save()
    write_samples({"x": normal(rng, 1, 4, 6, 6)} for _ in range(8))
    results = quantize(staffa)["results"]
    assert [(result["tensor"], result["part"]) for result in results] == [
        (name, "branch") for name in branches
    ]


def selection_by_score(rng, op):
    sizes = np.float32([300] + [1] * 15)
    graph = Graph(x=[256, 16])
    scores = graph.node("MatMul", "x", normal(rng, 16, 16) / sizes[:, None])
    scores = graph.node("Reshape", scores, np.array([-1]), name="scores")
    chosen = graph.node("Greater", scores, np.float32(0.5))
    graph.node(op, *([scores] if op == "Compress" else []), chosen, name="y")
    graph.save()
    return write_samples({"x": normal(rng, 256, 16) * sizes} for _ in range(16))[0]


@pytest.mark.parametrize("op", ["Compress", "NonZero"])
def test_an_output_of_another_size_counts_as_an_error(staffa, op):
    feeds = selection_by_score(np.random.default_rng(0), op)
    due = oracle("model.onnx", feeds)["y"].size
    narrow = {
        result["tensor"]: result["sqnr_db"] for result in quantize(staffa, "--activations", 8)["results"]
    }
    assert staffa.output("model.stf", feeds).size < 0.8 * due
    assert max(narrow["y"], narrow["scores"]) < 12
    assert quantize(staffa)["target_met"]
    assert staffa.output("model.stf", feeds).size == pytest.approx(due, rel=0.03)


def test_rows_that_change_places_are_no_error(staffa):
    rng = np.random.default_rng(0)
    graph = Graph(x=[200, 16])
    scores = graph.node("Reshape", dense(graph, rng, "x", 16, 1), np.array([-1]))
    _, best = graph.node("TopK", scores, np.array([200]), outputs=2)
    graph.node("Gather", dense(graph, rng, "x", 16, 4), best, name="y")
    graph.save()
    tests = write_samples({"x": normal(rng, 200, 16)} for _ in range(8))
    report = quantize(staffa)
    assert (report["target_met"], report["float_stretches"]) == (True, [])
    assert accuracy_on(staffa, tests) < 15


def test_an_output_that_is_always_zero_is_not_passed_in_silence(staffa):
    graph = Graph(x=[4, 4])
    graph.node("Relu", graph.node("Sub", graph.node("Abs", "x"), np.float32(100)), name="y")
    graph.save()
    write_samples({"x": normal(np.random.default_rng(seed), 4, 4)} for seed in range(8))
    assert "output 'y' is zero or empty on every judged sample" in quantize(staffa)["warnings"][0]


def test_a_model_that_draws_random_numbers_is_judged_before_them(staffa):
    rng = np.random.default_rng(0)
    graph = Graph(x=[4, 4])
    mean = dense(graph, rng, "x", 4, 4, name="mean")
    graph.node("Add", mean, graph.node("RandomNormalLike", mean), name="y")
    graph.save()
    write_samples({"x": normal(rng, 4, 4)} for _ in range(8))
    report = quantize(staffa)
    assert [result["tensor"] for result in report["results"]] == ["mean"]
    assert "draws random numbers" in report["warnings"][0]


def test_a_state_that_was_always_zero_is_refused_by_name(staffa):
    rng = np.random.default_rng(0)
    graph = Graph(x=[1, 8], memory=[1, 8])
    graph.node("Add", dense(graph, rng, "x", 8, 8), dense(graph, rng, "memory", 8, 8), name="y")
    graph.save()
    write_samples({"x": normal(rng, 1, 8), "memory": np.zeros((1, 8), np.float32)} for _ in range(16))
    message = staffa.error(*COMMAND)
    assert "input 'memory' is 0 throughout calibration" in message
    assert not Path("model.stf").exists()
    assert "--precision 'memory=16'" in message
    assert quantize(staffa, "--precision", "memory=16")["target_met"]
    assert "input 'memory' is 0 throughout" in quantize(staffa, "--activations", 8)["warnings"][0]


def test_a_constant_factor_after_the_last_layer_stays_in_float32(staffa):
    rng = np.random.default_rng(0)
    graph = Graph(x=[5, 8], zoom=[1])
    graph.node("Mul", dense(graph, rng, "x", 8, 4), "zoom", name="y")
    graph.save()
    write_samples({"x": normal(rng, 5, 8), "zoom": np.float32([1])} for _ in range(16))
    (stretch,) = quantize(staffa)["float_stretches"]
    assert "input 'zoom' is 1 throughout calibration" in stretch["reason"]
    assert accuracy_on(staffa, [{"x": normal(rng, 5, 8), "zoom": np.float32([40])}]) > 30

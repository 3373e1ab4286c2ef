"""States that grow: one plan for every length, with attention fused over a cache that stays in place."""

import numpy as np
import onnx
import pytest
from support.decoders import POSITIONS, STYLES, Decoder, ints, joined, run_steps, write_steps
from support.models import Graph, decibels, normal, oracle

COUNTS = [3, 1, 1, 1, 1, 1, 1]


@pytest.mark.parametrize("style", STYLES)
def test_a_decoder_gives_onnx_runtimes_logits_with_one_plan_for_each_number_of_tokens(staffa, style):
    decoder = Decoder(style, batch=2)
    steps = decoder.steps(COUNTS)
    due = joined(decoder.expected(steps))
    for runtime in ("reference", "cpu"):
        got, report = run_steps(staffa, "model.onnx", steps, *decoder.flags, "--runtime", runtime)
        assert decibels(joined(got), due) > 100
        assert report["plans"] == 2


@pytest.mark.sweep
@pytest.mark.parametrize("style", STYLES)
def test_a_quantised_decoder_keeps_its_caches_on_the_dsp(staffa, style):
    decoder = Decoder(style)
    for seed in range(6):
        write_steps(f"calibration/{seed}", decoder.steps([4, 1, 1, 1, 1, 1], seed + 1))
    staffa(
        "quantize",
        "model.onnx",
        *decoder.flags,
        "--capacity",
        16,
        "--calibration",
        "calibration",
        "-o",
        "model.stf",
    )
    steps = decoder.steps(COUNTS)
    due, _ = run_steps(staffa, "model.stf", steps, "--runtime", "reference")
    assert decibels(joined(due), joined(decoder.expected(steps))) > 20
    for runtime in ("cpu", "dsp"):
        got, report = run_steps(staffa, "model.stf", steps, "--runtime", runtime)
        np.testing.assert_array_equal(joined(got), joined(due))
    assert report["plans"] == 2
    assert {sample["dsp_calls"] for sample in report["samples"]} == {1}
    # A layer's two caches alone have 1,024 codes or more.
    (copied,) = {sample["dsp_copied_bytes"] for sample in report["samples"][1:]}
    assert copied < 512


@pytest.mark.parametrize("held", [[], ["--state", "heard=heard"]], ids=["input", "held"])
def test_attention_over_an_encoders_keys_is_fused_too(staffa, held):
    decoder = Decoder("added mask", heard=7)
    heard = {"heard": normal(np.random.default_rng(0), 1, 4, 7, 16)}
    steps = [step | heard for step in decoder.steps(COUNTS)]
    given = [steps[0], *decoder.steps(COUNTS)[1:]] if held else steps
    got, _ = run_steps(staffa, "model.onnx", given, *decoder.flags, *held)
    assert decibels(joined(got), joined(decoder.expected(steps))) > 100
    nodes = staffa.json("bench", "model.onnx", "steps/step0.npz", *decoder.flags, *held, "--runs", 1)["nodes"]
    assert [node.get("method") for node in nodes].count("fused attention") == 3


def test_a_cache_can_be_written_and_a_stored_model_remembers_its_capacity(staffa):
    decoder = Decoder("tokens first")
    staffa("convert", "model.onnx", *decoder.flags, "--capacity", 9, "-o", "model.stf")
    info = staffa.json("info", "model.stf")
    assert [port["name"] for port in info["inputs"] + info["outputs"]] == ["ids", "mask", "logits"]
    assert {(state["kind"], state["axis"], state["capacity"]) for state in info["states"]} == {
        ("growing", 0, 9)
    }
    rng = np.random.default_rng(0)
    decoder.empty = {name: normal(rng, 5, *empty.shape[1:]) for name, empty in decoder.empty.items()}
    steps = decoder.steps([5, 2, 1, 1, 1])[1:]
    got, _ = run_steps(staffa, "model.stf", [steps[0] | decoder.empty, *steps[1:3]])
    assert decibels(joined(got), joined(decoder.expected(steps[:3]))) > 100
    paths = write_steps("steps", [steps[0] | decoder.empty, *steps[1:]])
    assert "is full: it holds 9 of its 9 rows, and this run adds 1" in staffa.error(
        "run", "model.stf", *paths
    )


def test_info_suggests_the_pairs_and_bench_never_fills_a_cache(staffa):
    decoder = Decoder("added mask")
    suggested = staffa.json("info", "model.onnx")["suggested_states"]
    assert {pair["output"]: pair["input"] for pair in suggested} == decoder.states
    (step,) = write_steps("steps", decoder.steps([2]))
    assert staffa.json("bench", "model.onnx", step, *decoder.flags, "--capacity", 3, "--runs", 5)["runs"] == 5


def test_a_mask_of_the_wrong_length_is_refused(staffa):
    decoder = Decoder("Attention")
    paths = write_steps("steps", decoder.steps([3, 2, 2])[::2])
    assert "the inputs do not fit caches of length 3" in staffa.error(
        "run", "model.onnx", *paths, *decoder.flags
    )


def test_inputs_that_do_not_fit_the_caches_are_refused(staffa):
    decoder = Decoder("GroupQueryAttention")

    def refusal(steps):
        return staffa.error("run", "model.onnx", *write_steps("steps", steps), *decoder.flags)

    padded = decoder.steps([3, 1])
    padded[1]["mask"][0, 0] = 0
    assert "seqlens_k must be one less than the caches' length" in refusal(padded)
    assert "seqlens_k must be one less" in refusal(decoder.steps([3, 1, 1])[::2])
    assert f"with {POSITIONS} rows in the caches" in refusal(decoder.steps([POSITIONS // 2] * 2 + [1]))


def test_a_cache_that_cannot_stay_in_place_is_copied_and_a_note_says_why(staffa):
    decoder = Decoder("added mask")
    steps = decoder.steps([2, 1, 1])
    result = staffa(
        "run",
        "model.onnx",
        *write_steps("steps", steps),
        *decoder.flags,
        "--outputs",
        "logits,weights0",
        "-o",
        "out",
    )
    assert result.stderr.count("each length has its own plan, since output 'weights0' grows") == 1
    last = np.load("out/step2.npz")
    assert last["weights0"].shape == (1, 4, 1, 4)
    assert decibels(last["logits"], decoder.expected(steps)[2]) > 100

    whole = decoder.steps([POSITIONS])
    got, _ = run_steps(staffa, "model.onnx", whole, *decoder.flags)
    assert decibels(got[0], decoder.expected(whole)[0]) > 100


@pytest.mark.parametrize("kept", [9, 2], ids=["all rows", "the last rows"])
def test_a_cache_need_not_be_for_attention(staffa, kept):
    graph = Graph(x=[1, 2], past=[None, 2])
    rows = graph.node("Concat", "past", "x", axis=0)
    graph.node("Slice", rows, ints(-kept), ints(99), name="present")
    graph.node("ReduceSum", rows, ints(0), name="y")
    graph.save(outputs=["y", "present"])
    steps = [{"x": np.float32([[number, 1]])} for number in (1, 2, 4, 8)]
    flags = ["--state", "present=past", "--capacity", 3]
    got, _ = run_steps(staffa, "model.onnx", steps[: 3 if kept > 3 else 4], *flags)
    assert joined(got).tolist() == [1, 1, 3, 2, 7, 3, *([] if kept > 3 else [14, 3])]
    if kept > 3:
        assert "is full: it holds 3 of its 3 rows" in staffa.error(
            "run", "model.onnx", *write_steps("steps", steps), *flags
        )


@pytest.mark.parametrize(
    ("tokens", "room", "lengths", "total"),
    [(1, 5, [6, 6], 6), (1, 9, [4, 7], 7), (3, 0, [3, 3], 3), (3, 8, [3, 3], 3)],
    ids=["full past", "shared buffer", "first prompt", "first prompt in a buffer"],
)
def test_group_query_attention_without_states_is_onnx_runtimes(staffa, tokens, room, lengths, total):
    rng, graph = np.random.default_rng(0), Graph()
    feeds = graph.feed(
        query=normal(rng, 2, tokens, 64),
        key=normal(rng, 2, tokens, 32),
        value=normal(rng, 2, tokens, 32),
        past_key=normal(rng, 2, 2, room, 16),
        past_value=normal(rng, 2, 2, room, 16),
        last=np.array(lengths, np.int32) - 1,
        total=np.array(total, np.int32),
    )
    tables = [normal(rng, 12, 8), normal(rng, 12, 8)]
    graph.node(
        "ms.GroupQueryAttention",
        *feeds,
        *tables,
        outputs=3,
        num_heads=4,
        kv_num_heads=2,
        do_rotary=1,
        softcap=3.0,
    )
    got, due = staffa.outputs(graph.save(), feeds), oracle("model.onnx", feeds)
    (result, *caches), (due_result, *due_caches) = got.values(), due.values()
    assert decibels(result, due_result) > 100
    for cache, due_cache in zip(caches, due_caches, strict=True):
        assert cache.shape == due_cache.shape
        for item, length in enumerate(lengths):
            assert decibels(cache[item, :, :length], due_cache[item, :, :length]) > 100


@pytest.mark.parametrize("mask", ["none", "causal", "bool", "added", "constant"])
def test_attention_without_a_cache_is_quantised_and_runs_on_the_dsp(staffa, mask):
    rng, graph = np.random.default_rng(0), Graph(23, x=[2, 9, 48])
    inputs = [graph.node("MatMul", "x", normal(rng, 48, size, deviation=0.15)) for size in (48, 24, 24)]
    masks = {
        "bool": lambda: rng.random((2, 1, 9, 9)) > 0.3 * (1 - np.eye(9)),
        "added": lambda: 90 + normal(rng, 1, 4, 9, 9),
    }
    if mask in masks:
        inputs.append(*graph.feed(mask=masks[mask]()))
    if mask == "constant":
        inputs.append(np.triu(np.full((9, 9), -np.inf, np.float32), 2))
    mixed = graph.node("Attention", *inputs, q_num_heads=4, kv_num_heads=2, is_causal=int(mask == "causal"))
    graph.node("Reshape", mixed, ints(18, 48))
    onnx.save(graph.model(), "model.onnx")
    samples = [
        {"x": normal(rng, 2, 9, 48)} | ({"mask": masks[mask]()} if mask in masks else {}) for _ in range(9)
    ]
    write_steps("calibration", samples[1:])
    staffa("quantize", "model.onnx", "--calibration", "calibration", "-o", "model.stf")
    (got,) = staffa.same_bytes_everywhere("model.stf", samples[0]).values()
    (due,) = oracle("model.onnx", samples[0]).values()
    assert decibels(got, due) > 23
    assert run_steps(staffa, "model.stf", samples[:1], "--runtime", "dsp")[1]["samples"][0]["dsp_calls"] == 1

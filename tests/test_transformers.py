"""Encoders in fixed point, on the DSP alone."""

import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from support.models import Graph, decibels, normal, oracle, write_samples

WIDTH, HEADS, WORDS = 32, 4, 50


def masked(graph, scores, style):
    mask = graph.node("Unsqueeze", "mask", np.array([1, 2]))
    if style == "filled":
        return graph.node("Where", graph.node("Equal", mask, np.int64(0)), np.float32(-np.inf), scores)
    if style == "causal":
        return graph.node("Add", scores, np.triu(np.full((12, 12), -np.inf, np.float32), 1))
    hidden = graph.node("Sub", np.float32(1), graph.node("Cast", mask, to=1))
    return graph.node(
        "Add", scores, graph.node("Mul", hidden, np.float32(-3.4e38 if style == "added" else -10000))
    )


def encoder(rng, style):
    """One block. A channel of its embeddings is forty times as large as the rest."""
    graph = Graph(23)
    graph.input("ids", ["batch", "tokens"], np.int64)
    graph.input("mask", ["batch", "tokens"], np.float32 if style == "given in float32" else np.int64)
    table = normal(rng, WORDS, WIDTH)
    table[:, 3] += 40
    x = graph.node("Gather", table, "ids")
    gains = np.where(np.arange(WIDTH) == 3, 0.1, 7).astype(np.float32)

    def dense(source, inputs, outputs):
        return graph.node(
            "Add",
            graph.node("MatMul", source, normal(rng, inputs, outputs, deviation=inputs**-0.5)),
            normal(rng, outputs),
        )

    normed = graph.node("LayerNormalization", x, gains, normal(rng, WIDTH))
    query, key, value = (
        graph.node(
            "Transpose",
            graph.node("Reshape", dense(normed, WIDTH, WIDTH), np.array([0, 0, HEADS, -1])),
            perm=order,
        )
        for order in ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3])
    )
    scores = graph.node("Div", graph.node("MatMul", query, key), np.float32(6))
    mixed = graph.node("MatMul", graph.node("Softmax", masked(graph, scores, style), name="attention"), value)
    merged = graph.node("Reshape", graph.node("Transpose", mixed, perm=[0, 2, 1, 3]), np.array([0, 0, -1]))
    x = graph.node("Add", x, dense(merged, WIDTH, WIDTH))
    hidden = graph.node("Gelu", dense(graph.node("RMSNormalization", x, gains), WIDTH, 70))
    graph.node("LayerNormalization", graph.node("Add", x, dense(hidden, 70, WIDTH)), gains, name="y")
    graph.save(outputs=["y", "attention"])


@pytest.mark.parametrize("style", ["added", "filled", "causal", "given in float32"])
def test_an_encoder_heeds_a_mask_that_calibration_never_saw(staffa, style):
    rng = np.random.default_rng(0)
    encoder(rng, style)

    def sample(lengths, tokens=12):
        mask = np.arange(tokens) < np.array(lengths)[:, None]
        return {
            "ids": rng.integers(0, WORDS, mask.shape),
            "mask": mask.astype(np.float32 if "float" in style else np.int64),
        }

    write_samples(sample([12, 12]) for _ in range(16))
    report = staffa.json(
        "quantize", "model.onnx", "--calibration", "samples", "-o", "model.stf", "--target-sqnr", 27
    )
    assert report["activation_bits"] == "mixed"
    feeds = sample([3, 12, 7], 12 if style == "causal" else 15)
    got, due = staffa.same_bytes_everywhere("model.stf", feeds), oracle("model.onnx", feeds)
    assert min(decibels(got[name], due[name]) for name in due) > 24
    assert np.all(got["attention"][due["attention"] == 0] < 1e-4)
    np.savez("feeds.npz", **feeds)
    assert staffa.json("bench", "model.stf", "feeds.npz", "--runtime", "dsp")["dsp"]["calls"] == 1


@pytest.mark.download
def test_minilm_keeps_its_embeddings(staffa):
    rng = np.random.default_rng(0)
    model = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")

    def sample():
        length = rng.integers(8, 32)
        ids = np.array([[101, *rng.integers(2000, 9000, length - 2), 102, *[0] * (32 - length)]])
        return {"input_ids": ids, "attention_mask": (ids > 0).astype(np.int64), "token_type_ids": 0 * ids}

    write_samples(sample() for _ in range(32))
    staffa("quantize", model, "--calibration", "samples", "-o", "model.stf")
    feeds = sample()
    got, due = (
        results["last_hidden_state"][feeds["attention_mask"] > 0].mean(axis=0)
        for results in (staffa.same_bytes_everywhere("model.stf", feeds), oracle(model, feeds))
    )
    assert got @ due / np.linalg.norm(got) / np.linalg.norm(due) > 0.99

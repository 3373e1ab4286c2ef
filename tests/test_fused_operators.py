"""The com.microsoft operators that ONNX Runtime leaves in models, against ONNX Runtime."""

import numpy as np
import pytest
from support.models import Graph, expect_like_oracle, normal

pytestmark = pytest.mark.sweep

rng = np.random.default_rng(0)
IMAGE, TOKENS, MATRIX = normal(rng, 1, 3, 6, 5), normal(rng, 2, 5, 8), normal(rng, 8, 6)
SCALE, BIAS = normal(rng, 2, 8)
MASK = np.array([[1, 1, 1, 1, 1], [1, 1, 1, 0, 0]], np.int32)
CODES = rng.integers(-60, 60, (8, 24), np.int8)
BYTES = rng.integers(0, 256, (2, 5, 8), np.uint8)
QKV = [normal(rng, 8, 24, deviation=0.3), normal(rng, 24)]
CONV = [IMAGE, normal(rng, 4, 3, 3, 3), normal(rng, 4)]
NBITS = [normal(rng, 3, 40), rng.integers(0, 256, (6, 3, 8), np.uint8), normal(rng, 18)]

CASES = [
    ("FusedConv", CONV, {"activation": "Relu"}),
    ("FusedConv", CONV, {"activation": "Clip", "activation_params": [-1.0, 2.0]}),
    (
        "FusedConv",
        [*CONV, normal(rng, 1, 4, 4, 3)],
        {"activation": "HardSigmoid", "activation_params": [0.3, 0.4]},
    ),
    (
        "FusedGemm",
        [TOKENS[0], MATRIX, normal(rng, 6)],
        {"activation": "LeakyRelu", "activation_alpha": 0.1, "alpha": 0.5},
    ),
    ("FusedMatMul", [TOKENS, normal(rng, 2, 4, 8)], {"transB": 1, "alpha": 0.25}),
    (
        "FusedMatMul",
        [normal(rng, 8, 2, 5), normal(rng, 8, 2, 4)],
        {"transA": 1, "transBatchA": 1, "transBatchB": 1},
    ),
    ("Gelu", [TOKENS], {}),
    ("BiasGelu", [TOKENS, BIAS], {}),
    ("FastGelu", [TOKENS, BIAS], {}),
    ("QuickGelu", [TOKENS], {}),
    ("SkipLayerNormalization", [TOKENS, normal(rng, 2, 5, 8), SCALE, BIAS, normal(rng, 8)], {}),
    ("SkipSimplifiedLayerNormalization", [TOKENS, normal(rng, 2, 5, 8), SCALE, BIAS], {"epsilon": 0.1}),
    (
        "EmbedLayerNormalization",
        [MASK * 3, MASK, normal(rng, 4, 8), normal(rng, 9, 8), normal(rng, 2, 8), SCALE, BIAS, MASK],
        {"outputs": 2},
    ),
    ("Attention", [TOKENS, *QKV, MASK], {"num_heads": 2}),
    ("Attention", [TOKENS, *QKV, MASK.sum(1, np.int32)], {"num_heads": 4, "scale": 0.3}),
    (
        "Attention",
        [TOKENS, *QKV, "", normal(rng, 2, 2, 2, 3, 4)],
        {"num_heads": 2, "unidirectional": 1, "outputs": 2},
    ),
    (
        "QAttention",
        [BYTES, CODES, QKV[1], np.float32(0.01), np.float32(0.01), MASK, np.uint8(120), np.int8(0)],
        {"num_heads": 2},
    ),
    (
        "MultiHeadAttention",
        [normal(rng, 2, 3, 8), TOKENS, normal(rng, 2, 5, 8), QKV[1], MASK, normal(rng, 1, 2, 3, 5)],
        {"num_heads": 2},
    ),
    ("DynamicQuantizeMatMul", [TOKENS, CODES, np.abs(normal(rng, 24)), np.zeros(24, np.int8), QKV[1]], {}),
    (
        "MatMulIntegerToFloat",
        [BYTES, CODES, np.float32([0.1]), np.float32([0.2]), np.uint8([9]), np.int8([2]), QKV[1]],
        {},
    ),
    (
        "QGemm",
        [
            BYTES[0],
            np.float32(0.1),
            np.uint8(9),
            CODES,
            np.float32(0.2),
            np.int8(0),
            CODES[0].astype(np.int32),
        ],
        {"alpha": 0.5},
    ),
    ("MatMulNBits", NBITS, {"K": 40, "N": 6, "bits": 4, "block_size": 16}),
    (
        "MatMulNBits",
        [*NBITS, rng.integers(0, 256, 12, np.uint8)],
        {"K": 40, "N": 6, "bits": 4, "block_size": 16},
    ),
]


@pytest.mark.parametrize(("op", "inputs", "attributes"), CASES, ids=[case[0] for case in CASES])
def test_fused_operator(staffa, op, inputs, attributes):
    graph = Graph()
    feeds = graph.feed(x=inputs[0])
    graph.node(f"ms.{op}", "x", *inputs[1:], **attributes)
    expect_like_oracle(staffa, graph.save(), feeds)

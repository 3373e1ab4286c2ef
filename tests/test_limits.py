"""Past each stated limit, the refusal is clear, and comes within 4 GiB and a minute of processor time."""

import resource
import struct
import zlib
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper
from support.models import Graph, single

# A sanitizer reserves terabytes of addresses.
pytestmark = pytest.mark.large


def cap():
    resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))


def refusal(staffa, model="model.onnx"):
    return staffa.error("bench", model, "--runs", 1, "--threads", 1, preexec_fn=cap)


def test_rank(staffa):
    staffa("bench", single("Relu", [1] * 12), preexec_fn=cap)
    assert "13 dimensions; the limit is 12" in refusal(staffa, single("Relu", [1] * 13))


@pytest.mark.parametrize("source", ["input", "constant", "run"])
def test_tensor_size(staffa, source):
    sizes = np.array([1 << 16, 1 << 16, 2])
    graph = Graph(x=sizes.tolist() if source == "input" else [1])
    if source == "constant":
        graph.node("Add", "x", graph.node("ConstantOfShape", sizes))
    elif source == "run":
        zero = graph.node("Cast", graph.node("Sub", "x", "x"), to=onnx.TensorProto.INT64)
        graph.node("Expand", "x", graph.node("Add", zero, sizes))
    else:
        graph.node("Relu", "x")
    assert "34359738368 bytes; the limit is 16 GiB" in refusal(staffa, graph.save())


def test_a_tensor_within_the_limit_but_beyond_memory(staffa):
    assert "cannot allocate 85899" in refusal(staffa, single("Expand", [1], np.array([1 << 31])))


def test_node_count(staffa):
    graph = Graph(x=[1])
    graph.nodes = [helper.make_node("Neg", [f"v{i}" if i else "x"], [f"v{i + 1}"]) for i in range(500_001)]
    assert "more nodes than the limit of 500000" in refusal(staffa, graph.save())


def calls(depth, times):
    """Each function calls the one below it this many times."""
    graph = Graph(x=[1])
    graph.node(f"own.F{depth}", "x")
    model = graph.model()
    for level in range(depth + 1):
        op, domain = (f"F{level - 1}", "own") if level else ("Neg", "")
        nodes = [helper.make_node(op, [f"v{i}"], [f"v{i + 1}"], domain=domain) for i in range(times)]
        model.functions.append(
            helper.make_function("own", f"F{level}", ["v0"], [f"v{times}"], nodes, model.opset_import)
        )
    onnx.save(model, "model.onnx")
    return "model.onnx"


def test_node_count_through_functions(staffa):
    assert "more nodes than the limit of 500000" in refusal(staffa, calls(20, 8))


def test_nesting(staffa):
    staffa("bench", calls(23, 1), preexec_fn=cap)
    assert "more than 24 deep" in refusal(staffa, calls(24, 1))


def endless_loop():
    body = Graph(prefix="body_")
    body.input("turn", [], np.int64), body.input("goes_on", [], bool), body.input("carried", [1])
    outputs = [body.node("Identity", "goes_on"), body.node("Neg", "carried")]
    graph = Graph(x=[1])
    graph.node("Loop", "", np.array(True), "x", body=body.graph(outputs))
    return graph.save()


def test_loop_turns(staffa):
    assert "passed the limit of 10000000 turns" in refusal(staffa, endless_loop())


def test_a_time_out_ends_a_run_on_the_cpu(staffa):
    assert "the time-out of 20 ms has passed" in staffa.error("bench", endless_loop(), "--timeout", 20)


def test_image_size(staffa):
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 60_000, 60_000, 8, 2, 0, 0, 0))
    Path("huge.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(b"")))
    message = staffa.error("run", single("Relu", [1, 3, 8, 8]), "huge.png", "--std", 255, preexec_fn=cap)
    assert "60000x60000 pixels; the limit is 268435456" in message

"""Runs SNPE's tools, on a small model of images."""

import os
import shlex
import subprocess
from pathlib import Path

import numpy as np

from support.command import Staffa
from support.models import Graph, normal, oracle

NHWC, NCHW = (0, 2, 3, 1), (0, 3, 1, 2)


def tool_runner(build):
    """Its function runs a command line and gives the result; with a status, the error."""

    def run(line, status=0):
        tool, *words = shlex.split(line)
        result = Staffa([build / "bin" / tool])(*words, status=status)
        return result.stderr if status else result

    return run


def run_script(text, build):
    Path("script.sh").write_text(text)
    environment = os.environ | {"PATH": f"{build / 'bin'}:/bin:/usr/bin"}
    ran = subprocess.run(["sh", "script.sh"], env=environment, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    return ran


def write_images(rng):
    """Writes model.onnx, five NHWC inputs and list.txt. Gives the inputs."""
    graph = Graph(x=["n", 3, 8, 6])
    x = graph.node(
        "Relu", graph.node("Conv", "x", normal(rng, 5, 3, 3, 3), pads=[1] * 4, name="conv"), name="relu"
    )
    x = graph.node("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2], name="map")
    graph.node("Gemm", graph.node("Flatten", x), normal(rng, 60, 4), name="prob:0")
    for node in graph.nodes:
        node.name += "_layer"
    graph.save(outputs=["map", "prob:0"])
    inputs = normal(rng, 5, 8, 6, 3)
    write_raw_files(inputs)
    return inputs


def write_raw_files(inputs):
    for index, item in enumerate(inputs):
        item.tofile(f"{index}.raw")
    Path("list.txt").write_text("".join(f"{index}.raw\n" for index in range(len(inputs))))


def results(name, folder="output", dtype=np.float32):
    count = len(list(Path(folder).glob("Result_*")))
    return np.stack([np.fromfile(f"{folder}/Result_{index}/{name}.raw", dtype) for index in range(count)])


def expected(inputs, order=NHWC):
    """The results of `write_images`' model, with the axes of its image in that order."""
    due = oracle("model.onnx", {"x": inputs.transpose(NCHW)})
    return {"map": due["map"].transpose(order).reshape(len(inputs), -1), "prob:0": due["prob:0"]}

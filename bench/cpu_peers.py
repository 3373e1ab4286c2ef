"""Converts a network for each runtime that Staffa's CPU backend is compared with."""

import subprocess
import sys
from pathlib import Path

import numpy as np

from bench.cpu_models import Feeds
from bench.turns import Entries


def succeeds(*command: str | Path) -> bool:
    return subprocess.run(command, capture_output=True).returncode == 0


def convert_for_mnn(model: str) -> bool:
    """Into model.mnn. MNN's converter is called directly, since its wrapper reports each use to a server."""
    source = "TFLITE" if model.endswith(".tflite") else "ONNX"
    arguments = ["mnn", "-f", source, "--modelFile", model, "--MNNModel", "model.mnn"]
    succeeds(sys.executable, "-c", f"import _tools; _tools.mnnconvert({arguments})")
    return Path("model.mnn").exists()


def peers_for(model: str, feeds: Feeds) -> Entries:
    """Those whose converters take it. LiteRT reads only TFLite files."""
    is_tflite = model.endswith(".tflite")
    entries = {"OpenVINO": ("openvino", model)}
    as_onnx = "converted.onnx" if is_tflite else model
    if is_tflite:
        entries["LiteRT"] = ("ai_edge_litert.interpreter", model)
        succeeds(sys.executable, "-c", f"import tflite2onnx; tflite2onnx.convert({model!r}, {as_onnx!r})")
        feeds = {name: np.ascontiguousarray(image.transpose(0, 3, 1, 2)) for name, image in feeds.items()}
        np.savez("converted.npz", **feeds)
    if Path(as_onnx).exists():
        entries = {"ONNX Runtime": ("onnxruntime", as_onnx)} | entries
        shapes = ",".join(
            f"{list(array.shape)}{'i64' if array.dtype == np.int64 else ''}" for array in feeds.values()
        )
        arguments = [as_onnx, "fp16=0", f"inputshape={shapes.replace(' ', '')}"]
        if succeeds(Path(sys.executable).with_name("pnnx"), *arguments):
            entries["ncnn"] = ("ncnn", as_onnx)
    if convert_for_mnn(model):
        entries["MNN"] = ("MNN", model)
    return entries

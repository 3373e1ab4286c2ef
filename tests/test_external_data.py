"""Weights in files beside the model."""

import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from support import models
from support.models import Graph


def stored_outside(name, shape, **entries):
    tensor = onnx.TensorProto(
        name=name, data_type=onnx.TensorProto.FLOAT, dims=shape, data_location=onnx.TensorProto.EXTERNAL
    )
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=str(value))
    return tensor


def model_of(path="folder/model.onnx", **entries):
    """Its output is its two external numbers."""
    graph = Graph(x=[2])
    graph.constants.append(stored_outside("w", [2], **entries))
    graph.node("Add", "x", "w")
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_bytes(graph.model().SerializeToString())
    return path


def numbers(staffa, model):
    return staffa.output(model, {"x": np.zeros(2, np.float32)}).tolist()


@pytest.mark.parametrize("one_file", [True, False])
def test_it_gives_what_the_single_file_gives_and_converts_into_one(staffa, classifier, one_file):
    Path("folder").mkdir()
    model = models.classifier().model()
    onnx.save(
        model,
        "folder/model.onnx",
        save_as_external_data=True,
        size_threshold=0,
        all_tensors_to_one_file=one_file,
    )
    staffa("convert", "folder/model.onnx", "-o", "whole.stf")
    due = staffa.output("model.onnx", "x.npy")
    np.testing.assert_array_equal(staffa.output("folder/model.onnx", "x.npy"), due)
    Path("folder").rename("gone")
    np.testing.assert_array_equal(staffa.output("whole.stf", "x.npy"), due)


def test_subfolders_odd_offsets_and_links_within_the_folder(staffa):
    model = model_of(location="link.bin", offset=3)
    Path("folder/weights").mkdir()
    Path("folder/weights/w.bin").write_bytes(b"abc" + np.float32([1, 2, 3]).tobytes())
    Path("folder/link.bin").symlink_to("weights/w.bin")
    Path("alias").symlink_to("folder")
    assert numbers(staffa, model) == numbers(staffa, "alias/model.onnx") == [1, 2]


def test_hugging_faces_cache_of_links(staffa):
    model_of("blobs/1111", location="model.onnx_data")
    np.float32([1, 2]).tofile("blobs/2222")
    Path("snapshot").mkdir()
    Path("snapshot/model.onnx").symlink_to("../blobs/1111")
    Path("snapshot/model.onnx_data").symlink_to("../blobs/2222")
    assert numbers(staffa, "snapshot/model.onnx") == [1, 2]


@pytest.mark.parametrize(
    "location", ["../outside.bin", "link.bin", "up/outside.bin", "../folder2/w.bin", "absolute"]
)
def test_nothing_outside_the_folder_is_read(staffa, location):
    model = model_of(location=Path("outside.bin").resolve() if location == "absolute" else location)
    Path("folder2").mkdir()
    for path in ("outside.bin", "folder2/w.bin"):
        np.float32([1, 2]).tofile(path)
    Path("folder/link.bin").symlink_to("../outside.bin")
    Path("folder/up").symlink_to("..")
    message = staffa.error("convert", model, "-o", "model.stf")
    assert (
        "relative to the model's folder" if location == "absolute" else "leads outside the model's folder"
    ) in message
    assert not Path("model.stf").exists()


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ({"location": "absent.bin"}, "'absent.bin', is not in the model's folder"),
        ({"location": "w.bin", "offset": 4}, "needs 8 bytes from offset 4 of 'w.bin', which has only 8"),
        ({"location": "w.bin", "offset": 2**64 - 4}, "which has only 8"),
        ({"location": "w.bin", "offset": -1}, "its external offset is '-1'"),
        ({"location": "w.bin", "length": 4}, "needs 8 bytes, but has 4"),
        ({"location": "pipe"}, "is not a regular file"),
        ({}, "must be a path"),
    ],
)
def test_a_bad_reference_names_the_tensor_and_the_cause(staffa, entries, cause):
    model = model_of(**entries)
    np.float32([1, 2]).tofile("folder/w.bin")
    os.mkfifo("folder/pipe")
    message = staffa.error("info", model)
    assert "tensor 'w'" in message
    assert cause in message


@pytest.mark.large
def test_a_model_past_2_gib(staffa):
    rows, width = 600_000, 1024
    graph = Graph()
    feeds = graph.feed(at=np.array([0, rows - 1]))
    graph.constants += [
        stored_outside("table", [rows, width], location="w.bin"),
        stored_outside("bias", [width], location="w.bin", offset=rows * width * 4),
    ]
    graph.node("Add", graph.node("Gather", "table", "at"), "bias")
    Path("model.onnx").write_bytes(graph.model().SerializeToString())
    last, bias = np.arange(2 * width, dtype=np.float32).reshape(2, width)
    with Path("w.bin").open("wb") as file:
        file.seek((rows - 1) * width * 4)
        file.write(last.tobytes() + bias.tobytes())
    staffa("convert", "model.onnx", "-o", "model.stf")
    assert Path("model.stf").stat().st_size > 2**31
    for model in ("model.onnx", "model.stf"):
        np.testing.assert_array_equal(staffa.output(model, feeds), [bias, last + bias])
    Path("model.stf").unlink()

"""Other people's models, as they are, against ONNX Runtime. With `-s`, each prints its figure."""

from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from PIL import Image
from support.models import decibels, expect_on_gpu, layers, oracle, with_unsigned_weights

from bench.dsp import OUTSIDE

IMAGENET = {"mean": [123.675, 116.28, 103.53], "deviation": [58.395, 57.12, 57.375]}


def picture(data, width, height, name="astronaut.png", mean=0, deviation=1, mode="RGB"):
    pixels = np.atleast_3d(
        Image.open(data / "photos" / name).convert(mode.replace("BGR", "RGB")).resize((width, height))
    )
    pixels = pixels[..., ::-1] if mode == "BGR" else pixels
    return ((pixels - np.float32(mean)) / np.float32(deviation)).transpose(2, 0, 1)[None]


def agreement(staffa, model, feeds):
    """Of the worst output, from a stored model, in dB."""
    due = oracle(model, feeds)
    staffa("convert", model, "-o", "model.stf")
    got = staffa.outputs("model.stf", feeds)
    assert [(name, array.dtype) for name, array in got.items()] == [
        (name, array.dtype) for name, array in due.items()
    ]
    worst = min(decibels(got[name], due[name]) for name in due)
    print(f"{str(model).rpartition('/')[2]}: {worst:.1f} dB")
    return worst


FLOAT_MODELS = {
    "mnist": lambda data: {"Input3": picture(data, 28, 28, "text.png", 0, 255, "L")},
    "super_resolution": lambda data: {"input": picture(data, 224, 224, deviation=255, mode="L")},
    "yunet": lambda data: {
        "input": np.concatenate(
            [picture(data, 320, 256, name, mode="BGR") for name in ("astronaut.png", "camera.png")]
        )
    },
    "ultraface": lambda data: {"input": picture(data, 320, 240, mean=127, deviation=128)},
    "yolox_nano": lambda data: {"images": picture(data, 416, 416, mode="BGR")},
    "ppocr_cls": lambda data: {"x": picture(data, 192, 48, "text.png", 127.5, 127.5)},
    "vittrack": lambda data: {
        "template": picture(data, 128, 128, **IMAGENET),
        "search": picture(data, 256, 256, **IMAGENET),
    },
    "silero_vad": lambda data: {
        "input": np.sin(np.arange(2 * 576, dtype=np.float32).reshape(2, 576) ** 1.3 / 40),
        "state": np.zeros((2, 2, 128), np.float32),
        "sr": np.array(16000),
    },
}


def model_in(data, folder):
    (path,) = (data / "models" / folder).glob("*.onnx")
    return path


def test_every_model_has_a_test(outside_data):
    assert {path.name for path in (outside_data / "models").iterdir()} == {
        *FLOAT_MODELS,
        "squeezenet",
        "shufflenet_v2_int8",
    }


@pytest.mark.parametrize("name", FLOAT_MODELS)
def test_float32(staffa, outside_data, name):
    assert agreement(staffa, model_in(outside_data, name), FLOAT_MODELS[name](outside_data)) > 80


@pytest.mark.opencl
@pytest.mark.large
@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in FLOAT_MODELS if name != "silero_vad"])
def test_vision_model_on_the_gpu(staffa, outside_data, name):
    expect_on_gpu(staffa, model_in(outside_data, name), FLOAT_MODELS[name](outside_data))


@pytest.mark.opencl
@pytest.mark.large
def test_float16_model_on_the_gpu(staffa, outside_data):
    x = picture(outside_data, 224, 224, "chelsea.png", [104, 117, 123], mode="BGR").astype(np.float16)
    expect_on_gpu(staffa, model_in(outside_data, "squeezenet"), {"data_0": x})


def test_float16(staffa, outside_data):
    model = model_in(outside_data, "squeezenet")
    x = picture(outside_data, 224, 224, "chelsea.png", [104, 117, 123], mode="BGR").astype(np.float16)
    # float16 has 11 bits.
    assert agreement(staffa, model, {"data_0": x}) > 66

    Path("labels.txt").write_text("\n".join(map(str, range(1000))))
    (sample,) = staffa.json(
        "run",
        model,
        outside_data / "photos" / "chelsea.png",
        "--bgr",
        "--mean",
        "104,117,123",
        "--labels",
        "labels.txt",
    )["samples"]
    assert 281 <= sample["top"][0]["class"] <= 285, "ImageNet's cats"


@pytest.mark.parametrize("photo", ["chelsea.png", "coffee.png", "rocket.jpg"])
@pytest.mark.large
def test_int8(staffa, outside_data, photo):
    model = model_in(outside_data, "shufflenet_v2_int8")
    feeds = {"input": picture(outside_data, 224, 224, photo, **IMAGENET)}
    assert all(node["fixed_point"] for node in layers(staffa, model))
    (due,) = oracle(with_unsigned_weights(model), feeds).values()
    (got,) = staffa.same_bytes_everywhere(model, feeds).values()
    steps = (got - due) / staffa.json("info", model)["outputs"][0]["encoding"]["scales"][0]
    print(f"{photo}: {decibels(got, due):.1f} dB, {steps.std():.2f} steps, at most {np.abs(steps).max():.0f}")
    assert np.sqrt(np.mean(steps**2)) < 1
    assert got.argmax() == due.argmax()


@pytest.mark.large
@pytest.mark.parametrize("name", OUTSIDE)
def test_runs_on_the_dsp_alone(staffa, outside_data, name):
    folder, flags = OUTSIDE[name]
    photo = outside_data / "photos" / "astronaut.png"
    step = ["convert"] if "int8" in folder else ["quantize", "--calibration", photo]
    if folder == "yolox_nano":
        # The search for its widths is slow, and test_mnn.py runs the outcome of that search on the DSP.
        step += ["--activations", 16]
    staffa(*step, model_in(outside_data, folder), "-o", "model.stf", *flags)
    due = staffa.outputs("model.stf", photo)
    for output, array in staffa.outputs("model.stf", photo, "--runtime", "dsp").items():
        np.testing.assert_array_equal(array, due[output], strict=True)


@pytest.mark.parametrize(
    ("name", "found", "gone"),
    [
        ("vittrack", {"LayerNormalization": 7, "Gelu": 3}, {"Erf", "Pow", "Sqrt"}),
        ("yolox_nano", {"Swish": 104}, {"Mul"}),
        ("ppocr_cls", {"HardSwish": 18}, {"Div", "Clip", "BatchNormalization", "Shape"}),
        ("super_resolution", {"DepthToSpace": 1}, {"Transpose"}),
        ("shufflenet_v2_int8", {"ChannelShuffle": 16}, {"Transpose"}),
    ],
)
def test_written_out_layers_are_recognised(staffa, outside_data, name, found, gone):
    shape = {
        "ppocr_cls": ["--input-shape", "1,3,48,192"],
        "super_resolution": ["--input-shape", "1,1,224,224"],
    }.get(name, [])
    ops = [node["op"] for node in layers(staffa, model_in(outside_data, name), "--runtime", "cpu", *shape)]
    assert {op: ops.count(op) for op in found} == found
    assert gone.isdisjoint(ops)


@pytest.mark.download
@pytest.mark.parametrize(("batch", "length"), [(1, 7), (3, 40)])
def test_minilm(staffa, batch, length):
    ids = np.random.default_rng(0).integers(1000, 20000, (batch, length))
    mask = np.arange(length) < np.linspace(length, 5, batch)[:, None]
    feeds = {"input_ids": ids, "attention_mask": mask.astype(np.int64), "token_type_ids": 0 * ids}
    assert agreement(staffa, hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), feeds) > 80


@pytest.mark.download
@pytest.mark.parametrize("dynamo", [False, True], ids=["TorchScript", "dynamo"])
@pytest.mark.parametrize("name", ["microsoft/resnet-50", "google/vit-base-patch16-224"])
def test_pytorch_export(staffa, outside_data, name, dynamo):
    import torch
    from transformers import AutoModelForImageClassification

    model = AutoModelForImageClassification.from_pretrained(name).eval()
    x = np.concatenate(
        [
            picture(outside_data, 224, 224, photo, **IMAGENET)
            for photo in ("chelsea.png", "coffee.png", "rocket.jpg")
        ]
    )
    open_batch = {"dynamic_shapes": [{0: "batch"}]} if dynamo else {"dynamic_axes": {"pixels": {0: "batch"}}}
    path = name.partition("/")[2] + ".onnx"
    torch.onnx.export(
        model, (torch.from_numpy(x[:2]),), path, input_names=["pixels"], dynamo=dynamo, **open_batch
    )
    assert agreement(staffa, path, {"pixels": x}) > 80
    expect_on_gpu(staffa, path, {"pixels": x[:1]})

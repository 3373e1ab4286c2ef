"""The rows of the CPU benchmark: each network, with a sample to time it on and others to calibrate it on."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import onnx
from onnxruntime.tools.onnx_model_utils import fix_output_shapes, make_input_shape_fixed
from PIL import Image

from bench import cpu_models, litert
from bench.accuracy_models import NETWORKS, VIT, Vision
from bench.cpu_models import DATA, Feeds

SAMPLES = 9


@dataclass(frozen=True)
class Case:
    # It writes `model`, and gives samples. The first is timed, and the others, if any, calibrate.
    save: Callable[[], list[Feeds]]
    is_light: bool = False
    model: str = "model.onnx"


def on_photos(network: Vision, photos: Path) -> list[Feeds]:
    """The input's shape is fixed in the file, since some runtimes are faster for knowing it."""
    network.save()
    model = onnx.load("model.onnx")
    (name,) = {port.name for port in model.graph.input} - {item.name for item in model.graph.initializer}
    width, height = network.size
    make_input_shape_fixed(model.graph, name, [1, 3, height, width])
    fix_output_shapes(model)
    onnx.save(model, "model.onnx")
    crops = litert.pictures(photos, height, width, SAMPLES, seed=0)
    return [{name: network.prepare(Image.fromarray(crop[0]))} for crop in crops]


def mediapipe(data: Path, stem: str) -> list[Feeds]:
    path = data / "tflite" / f"mediapipe_{stem}.tflite"
    shutil.copyfile(path, "model.tflite")
    return litert.samples_for(path, data / "photos", SAMPLES, seed=0)


def alone(save: Callable[[], Feeds]) -> list[Feeds]:
    return [save()]


def from_data(networks: list[str], stems: dict[str, str]) -> dict[str, Case]:
    if DATA is None:
        return {}
    cases = {}
    for name in networks:
        network = VIT if name == "ViT-base" else NETWORKS[name]
        assert isinstance(network, Vision)
        cases[name] = Case(partial(on_photos, network, DATA / "photos"), is_light=network is not VIT)
    return cases | {
        name: Case(partial(mediapipe, DATA, stem), is_light=True, model="model.tflite")
        for name, stem in stems.items()
    }


CASES = {
    name: Case(partial(alone, save), is_light=name == "MobileNetV2")
    for name, save in (cpu_models.CLASSIFIERS | {"MiniLM": cpu_models.minilm}).items()
} | from_data(
    ["ViT-base", "YOLOX-nano", "YuNet", "UltraFace", "PP-OCR classifier"],
    {"Face landmark": "face_landmark", "Hand landmark": "hand_landmark_lite"},
)
# No kernel is tuned on these.
HELD_OUT = from_data(
    ["SqueezeNet"],
    {
        "Face detection": "face_detection_short_range",
        "Palm detection": "palm_detection_lite",
        "Selfie segmentation": "selfie_segmentation",
    },
)

"""The pretrained networks of the accuracy benchmark. Each is written to model.onnx, in float32."""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from onnx import TensorProto, numpy_helper
from PIL import Image
from safetensors.numpy import load_file

from bench import accuracy_data as data
from bench.accuracy_speech import detector_steps
from bench.cpu_models import DATA, Feeds, export_classifier
from bench.downloads import kept
from examples.imagenet.make_model import resnet18

Triple = float | tuple[float, float, float]
IMAGENET: dict[str, Any] = {"mean": (123.675, 116.28, 103.53), "deviation": (58.395, 57.12, 57.375)}


@dataclass(frozen=True)
class Network:
    save: Callable[[], None]
    _: KW_ONLY
    calibration_samples: int = 64
    test_samples: int = 126
    runtime: str = "dsp"
    # An output that joins unlike things is judged in these parts of its last axis.
    parts: dict[str, slice] = field(default_factory=dict)

    def samples(self, is_test: bool) -> Iterator[Feeds]:
        raise NotImplementedError


@dataclass(frozen=True)
class Vision(Network):
    size: data.Size = (224, 224)
    mean: Triple = 0
    deviation: Triple = 1
    bgr: bool = False
    pictures: Callable[[bool, data.Size], Iterator[Image.Image]] = data.crops
    knows_imagenet: bool = False

    def prepare(self, picture: Image.Image) -> Any:
        pixels = np.asarray(picture, np.float32)[..., :: -1 if self.bgr else 1]
        return np.ascontiguousarray(
            ((pixels - self.mean) / self.deviation).transpose(2, 0, 1)[None], np.float32
        )

    def samples(self, is_test: bool) -> Iterator[Feeds]:
        graph = onnx.load("model.onnx").graph
        (name,) = {port.name for port in graph.input} - {constant.name for constant in graph.initializer}
        return ({name: self.prepare(picture)} for picture in self.pictures(is_test, self.size))


class Tracker(Vision):
    def samples(self, is_test: bool) -> Iterator[Feeds]:
        for template, search in data.tracked_crops(is_test):
            yield {"template": self.prepare(template), "search": self.prepare(search)}


class SpeechDetector(Network):
    def samples(self, is_test: bool) -> Iterator[Feeds]:
        return detector_steps("model.onnx", is_test)


def save_resnet18() -> None:
    onnx.save(
        resnet18(load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))), "model.onnx"
    )


def exported(name: str) -> Callable[[], None]:
    def export(destination: Path) -> None:
        export_classifier(name)
        shutil.move("model.onnx", destination)

    def save() -> None:
        shutil.copyfile(kept(f"exports/{name}.onnx", export), "model.onnx")

    return save


def widen_float16(graph: onnx.GraphProto) -> None:
    for constant in graph.initializer:
        if constant.data_type == TensorProto.FLOAT16:
            constant.CopyFrom(
                numpy_helper.from_array(numpy_helper.to_array(constant).astype(np.float32), constant.name)
            )
    for port in (*graph.input, *graph.output, *graph.value_info):
        if port.type.tensor_type.elem_type == TensorProto.FLOAT16:
            port.type.tensor_type.elem_type = TensorProto.FLOAT


def outside(folder: str) -> Callable[[], None]:
    def save() -> None:
        assert DATA is not None
        (path,) = (DATA / "models" / folder).glob("*.onnx")
        model = onnx.load(path)
        widen_float16(model.graph)
        onnx.save(model, "model.onnx")

    return save


def save_minilm() -> None:
    shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), "model.onnx")


def minilm_samples(is_test: bool) -> Iterator[Feeds]:
    """Padded to 64 tokens, so that the masks have work to do."""
    from transformers import AutoTokenizer

    tokenize = AutoTokenizer.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    for line in data.sentences(is_test):
        yield dict(
            tokenize([line], padding="max_length", max_length=64, truncation=True, return_tensors="np")
        )


YOLOX_PARTS = {"boxes": slice(0, 4), "objectness": slice(4, 5), "classes": slice(5, None)}
NETWORKS: dict[str, Network] = {
    "ResNet-18": Vision(save_resnet18, knows_imagenet=True, **IMAGENET),
    "ResNet-50": Vision(exported("microsoft/resnet-50"), knows_imagenet=True, **IMAGENET),
} | (
    {
        "SqueezeNet": Vision(outside("squeezenet"), mean=(104, 117, 123), bgr=True, knows_imagenet=True),
        "YOLOX-nano": Vision(outside("yolox_nano"), (416, 416), bgr=True, parts=YOLOX_PARTS),
        "YuNet": Vision(outside("yunet"), (320, 320), bgr=True, pictures=data.crops_with_faces),
        # Only its few doubtful samples show any error, so it needs many.
        "PP-OCR classifier": Vision(
            outside("ppocr_cls"), (192, 48), 127.5, 127.5, pictures=data.text_lines, test_samples=2000
        ),
        "UltraFace": Vision(outside("ultraface"), (320, 240), 127, 128, pictures=data.crops_with_faces),
        "ViTTrack": Tracker(outside("vittrack"), **IMAGENET),
        # A step is 32 ms, so its calibration is half a minute of sound.
        "Silero VAD": SpeechDetector(
            outside("silero_vad"), calibration_samples=1024, test_samples=2000, runtime="dsp,cpu"
        ),
    }
    if DATA
    else {}
)
VIT = Vision(
    exported("google/vit-base-patch16-224"),
    mean=127.5,
    deviation=127.5,
    knows_imagenet=True,
    calibration_samples=32,
    test_samples=24,
)

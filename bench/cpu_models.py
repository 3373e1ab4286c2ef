"""The networks of the CPU benchmark, each saved in the form that each runtime reads."""

import os
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from onnxruntime.quantization import CalibrationDataReader

from bench import networks

Feeds = dict[str, Any]
# Read before a benchmark leaves for its own folder.
DATA = Path(os.environ["STAFFA_TEST_DATA"]).resolve() if "STAFFA_TEST_DATA" in os.environ else None


def image(side: int) -> Any:
    return np.random.default_rng(1).standard_normal((1, 3, side, side), np.float32)


def seeded(make: Callable[[], onnx.ModelProto]) -> Callable[[], Feeds]:
    def save() -> Feeds:
        model = make()
        onnx.save(model, "model.onnx")
        return {"image": image(model.graph.input[0].type.tensor_type.shape.dim[2].dim_value)}

    return save


def export_classifier(name: str) -> None:
    import torch
    from transformers import AutoModelForImageClassification

    model = AutoModelForImageClassification.from_pretrained(name).eval()
    torch.onnx.export(
        model, (torch.from_numpy(image(224)),), "model.onnx", input_names=["image"], dynamo=False
    )


def vit() -> Feeds:
    export_classifier("google/vit-base-patch16-224")
    return {"image": image(224)}


def minilm() -> Feeds:
    shutil.copy(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), "model.onnx")
    ids = np.random.default_rng(0).integers(1000, 20000, (1, 128))
    return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}


def yolox() -> Feeds:
    assert DATA is not None
    (path,) = (DATA / "models" / "yolox_nano").glob("*.onnx")
    shutil.copy(path, "model.onnx")
    return {"images": 128 + 50 * image(416)}


# Each writes model.onnx, and gives an input for it.
CLASSIFIERS = {name: seeded(make) for name, make in networks.CLASSIFIERS.items()}
OTHERS = {"ViT-base": vit, "MiniLM": minilm} | ({"YOLOX-nano": yolox} if DATA else {})


class Samples(CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, samples: Iterable[Feeds]) -> None:
        self.rest = iter(samples)

    def get_next(self) -> Feeds | None:
        return next(self.rest, None)

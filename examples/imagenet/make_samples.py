"""Writes calibration crops of scikit-image's photos, its cat photo, and ImageNet's class names.

Usage: make_samples.py FOLDER
"""

import json
import shutil
import sys
from importlib.resources import files
from pathlib import Path

from huggingface_hub import hf_hub_download
from PIL import Image

PHOTOS = Path(str(files("skimage.data")))
# The cat is not among them: a model must be judged on a picture that calibration has not seen.
CALIBRATION_PHOTOS = [
    "astronaut.png",
    "brick.png",
    "camera.png",
    "coffee.png",
    "coins.png",
    "grass.png",
    "hubble_deep_field.jpg",
    "motorcycle_left.png",
    "retina.jpg",
    "rocket.jpg",
]


def write_crops(photo: Path, folder: Path) -> None:
    """The whole photo, and two opposite corners of it."""
    with Image.open(photo) as image:
        side = min(image.size) * 2 // 3
        boxes = [
            (0, 0, image.width, image.height),
            (0, 0, side, side),
            (image.width - side, image.height - side, image.width, image.height),
        ]
        for index, box in enumerate(boxes):
            image.crop(box).save(folder / f"{photo.stem}_{index}.png", compress_level=1)


def class_names() -> list[str]:
    # timm's repository has none. Every ImageNet-1k model has the same classes, in the same order.
    config = Path(hf_hub_download("microsoft/resnet-50", "config.json"))
    names = json.loads(config.read_text(encoding="utf-8"))["id2label"]
    return [names[str(index)] for index in range(len(names))]


def main(folder: Path) -> None:
    calibration = folder / "calibration"
    calibration.mkdir(parents=True, exist_ok=True)
    for name in CALIBRATION_PHOTOS:
        write_crops(PHOTOS / name, calibration)
    shutil.copyfile(PHOTOS / "chelsea.png", folder / "cat.png")
    (folder / "labels.txt").write_text("\n".join(class_names()) + "\n", encoding="utf-8")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))

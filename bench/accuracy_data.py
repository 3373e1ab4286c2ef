"""Samples for the accuracy benchmark. Calibration and test share no photo, face, word or sentence."""

from collections.abc import Iterator
from importlib.resources import files
from itertools import cycle
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

PHOTOS = Path(str(files("skimage.data")))
CALIBRATION_PHOTOS = [
    "astronaut.png",
    "motorcycle_left.png",
    "rocket.jpg",
    "coins.png",
    "grass.png",
    "retina.jpg",
    "color.png",
    "brick.png",
]
TEST_PHOTOS = [
    "chelsea.png",
    "coffee.png",
    "camera.png",
    "ihc.png",
    "clock_motion.png",
    "hubble_deep_field.jpg",
]
Size = tuple[int, int]


def crops(is_test: bool, size: Size) -> Iterator[Image.Image]:
    """Random parts of scikit-image's photos, half of them mirrored."""
    rng = np.random.default_rng(int(is_test))
    while True:
        for name in TEST_PHOTOS if is_test else CALIBRATION_PHOTOS:
            with Image.open(PHOTOS / name) as photo:
                side = min(photo.size) * rng.uniform(0.5, 1)
                left, top = (rng.uniform(0, length - side) for length in photo.size)
                crop = photo.convert("RGB").resize(size, box=(left, top, left + side, top + side))
            yield crop.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if rng.random() < 0.5 else crop


def crops_with_faces(is_test: bool, size: Size) -> Iterator[Image.Image]:
    """Each has a small, a middling or a large face from scikit-image's part of Labeled Faces in the Wild."""
    rng = np.random.default_rng(2 + int(is_test))
    faces = np.load(PHOTOS / "lfw_subset.npy")[int(is_test) : 100 : 2]
    for crop in crops(is_test, size):
        side = int(24 * 2 ** rng.uniform(0, 3))
        face = Image.fromarray((255 * faces[rng.integers(len(faces))]).astype(np.uint8)).resize((side, side))
        crop.paste(face, (int(rng.integers(size[0] - side)), int(rng.integers(size[1] - side))))
        yield crop


def sentences(is_test: bool) -> list[str]:
    """The prose of Python's own documentation of its statements."""
    from pydoc_data.topics import topics

    found = {" ".join(sentence.split()) for text in topics.values() for sentence in text.split(".")}
    prose = sorted(
        line for line in found if 30 < len(line) < 200 and line.replace(" ", "").replace(",", "").isalpha()
    )
    return [str(line) for line in np.random.default_rng(0).permutation(prose)[int(is_test) :: 2]]


def text_lines(is_test: bool, size: Size) -> Iterator[Image.Image]:
    """Words on a faded photo, half of them upside down."""
    rng = np.random.default_rng(4 + int(is_test))
    for crop, line in zip(crops(is_test, size), cycle(sentences(is_test))):
        picture = Image.blend(crop, Image.new("RGB", size, "white"), rng.uniform(0.3, 1))
        font = ImageFont.load_default(int(size[1] * rng.uniform(0.5, 0.85)))
        ImageDraw.Draw(picture).text((2, 0), line, tuple(rng.integers(0, 90, 3).tolist()), font)
        yield picture.rotate(180) if rng.random() < 0.5 else picture

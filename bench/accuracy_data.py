"""Pictures and text for the accuracy benchmark. Calibration and test share no photo, face or sentence.

The quantiser's constants are tuned on scikit-image's photos, which STAFFA_BENCH_DATA=tuning selects.
By default the photos are those of accuracy_photos.txt, on which nothing may be tuned.
"""

import os
import re
import sys
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from itertools import cycle
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFont

from bench.downloads import debian_files

if os.environ.get("STAFFA_BENCH_DATA", "held-out") not in ("held-out", "tuning"):
    sys.exit("STAFFA_BENCH_DATA must be held-out or tuning")
IS_TUNING = os.environ.get("STAFFA_BENCH_DATA") == "tuning"

HELD_OUT_LIST = Path(__file__).resolve().with_name("accuracy_photos.txt")
LARGEST_SIDE = 1280
TUNING = Path(str(files("skimage.data")))
TUNING_CALIBRATION = [
    "astronaut.png",
    "motorcycle_left.png",
    "rocket.jpg",
    "coins.png",
    "grass.png",
    "retina.jpg",
    "color.png",
    "brick.png",
]
TUNING_TEST = [
    "chelsea.png",
    "coffee.png",
    "camera.png",
    "ihc.png",
    "clock_motion.png",
    "hubble_deep_field.jpg",
]
Size = tuple[int, int]


def held_out_half(is_test: bool, of_portraits: bool) -> list[Path]:
    rows = [line.split() for line in HELD_OUT_LIST.read_text().splitlines() if not line.startswith("#")]
    paths = [debian_files(row[0]) / row[1] for row in rows if ("portrait" in row) == of_portraits]
    for path in paths:
        if not path.exists():
            sys.exit(f"{path} is missing. The benchmark's photos are those of Debian 12's packages.")
    return [paths[index] for index in np.random.default_rng(0).permutation(len(paths))[int(is_test) :: 2]]


def photo_paths(is_test: bool) -> list[Path]:
    if IS_TUNING:
        return [TUNING / name for name in (TUNING_TEST if is_test else TUNING_CALIBRATION)]
    paths = held_out_half(is_test, of_portraits=True) + held_out_half(is_test, of_portraits=False)
    return [paths[index] for index in np.random.default_rng(1).permutation(len(paths))]


@cache
def read_photo(path: Path) -> Image.Image:
    with Image.open(path) as photo:
        if not IS_TUNING:
            photo.thumbnail((LARGEST_SIDE, LARGEST_SIDE))
        return photo.convert("RGB")


def photos(is_test: bool) -> Iterator[Image.Image]:
    """Each in turn, for ever."""
    return map(read_photo, cycle(photo_paths(is_test)))


def crops(is_test: bool, size: Size) -> Iterator[Image.Image]:
    """Random parts of the photos, half of them mirrored."""
    rng = np.random.default_rng(int(is_test))
    for photo in photos(is_test):
        side = min(photo.size) * rng.uniform(0.5, 1)
        left, top = (rng.uniform(0, length - side) for length in photo.size)
        crop = photo.resize(size, box=(left, top, left + side, top + side))
        yield crop.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if rng.random() < 0.5 else crop


def crops_with_faces(is_test: bool, size: Size) -> Iterator[Image.Image]:
    """Each has a portrait pasted in. For tuning, it is a face from Labeled Faces in the Wild."""
    rng = np.random.default_rng(2 + int(is_test))
    if IS_TUNING:
        pixels = np.load(TUNING / "lfw_subset.npy")[int(is_test) : 100 : 2]
        faces, least, doublings = [Image.fromarray((255 * face).astype(np.uint8)) for face in pixels], 24, 3.0
    else:
        # A portrait is several times as wide as its face.
        faces, least, doublings = list(map(read_photo, held_out_half(is_test, of_portraits=True))), 80, 1.5
    for crop in crops(is_test, size):
        side = int(least * 2 ** rng.uniform(0, doublings))
        face = faces[rng.integers(len(faces))]
        face = face.resize((side * face.width // max(face.size), side * face.height // max(face.size)))
        crop.paste(face, (int(rng.integers(size[0] - side)), int(rng.integers(size[1] - side))))
        yield crop


def tracked_crops(is_test: bool) -> Iterator[tuple[Image.Image, Image.Image]]:
    """A tracker's template and its search area, two and four times the size of a patch of a photo.

    Between the two the patch moves, turns, and changes in size and brightness, as between frames.
    """
    rng = np.random.default_rng(6 + int(is_test))

    def around(photo: Image.Image, x: float, y: float, side: float, pixels: int) -> Image.Image:
        box = (round(x - side / 2), round(y - side / 2), round(x + side / 2), round(y + side / 2))
        return photo.crop(box).resize((pixels, pixels))

    for photo in photos(is_test):
        side = min(photo.size) * rng.uniform(0.12, 0.3)
        x, y = (length * rng.uniform(0.3, 0.7) for length in photo.size)
        later = photo.rotate(rng.uniform(-10, 10), Image.Resampling.BILINEAR, center=(x, y))
        later = ImageEnhance.Brightness(later).enhance(rng.uniform(0.8, 1.2))
        right, down = side * rng.uniform(-0.6, 0.6, 2)
        search = around(later, x + right, y + down, 4 * side * rng.uniform(0.85, 1.15), 256)
        yield around(photo, x, y, 2 * side, 128), search


def texts() -> list[str]:
    """KPhotoAlbum's handbook or, for tuning, Python's own documentation of its statements."""
    if IS_TUNING:
        from pydoc_data.topics import topics

        return list(topics.values())
    chapters = (debian_files("kphotoalbum") / "doc/HTML/en/kphotoalbum").glob("*.docbook")
    return [re.sub(r"<[^>]*>|&\w+;", "", chapter.read_text()) for chapter in chapters]


def sentences(is_test: bool) -> list[str]:
    found = {" ".join(sentence.split()) for text in texts() for sentence in text.split(".")}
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

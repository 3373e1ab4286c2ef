"""Reads a folder that has a folder of pictures for each of some ImageNet classes."""

import sys
from collections.abc import Iterator
from pathlib import Path

from PIL import Image, ImageOps

CLASSES = 1000
SUFFIXES = {".jpeg", ".jpg", ".png"}


def visible(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith("."))


def centre_of(path: Path, size: tuple[int, int]) -> Image.Image:
    """The middle seven eighths, as these networks are usually evaluated."""
    with Image.open(path) as picture:
        return ImageOps.fit(ImageOps.exif_transpose(picture).convert("RGB"), size, bleed=1 / 16)


def read_labelled_pictures(folder: Path, size: tuple[int, int]) -> tuple[list[int], Iterator[Image.Image]]:
    """A folder's name is its class's number. With all thousand there, its place will do."""
    classes = [path for path in visible(folder) if path.is_dir()] if folder.is_dir() else []
    is_numbered = all(path.name.isdecimal() and int(path.name) < CLASSES for path in classes)
    if not is_numbered and len(classes) != CLASSES:
        sys.exit(f"{folder} needs folders named by class number, 0 to {CLASSES - 1}, or one for every class")
    labels = {
        path: int(own.name) if is_numbered else place
        for place, own in enumerate(classes)
        for path in visible(own)
        if path.suffix.lower() in SUFFIXES
    }
    if not labels:
        sys.exit(f"{folder} has no folders of JPEG or PNG pictures")
    return list(labels.values()), (centre_of(path, size) for path in labels)

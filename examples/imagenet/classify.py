"""Names what a photo shows, with a model that takes ImageNet's usual input.

Usage: classify.py MODEL PHOTO LABELS RUNTIME
"""

import sys
from pathlib import Path

import numpy as np
import staffa
from PIL import Image, ImageOps

MEAN = [123.675, 116.28, 103.53]
STD = [58.395, 57.12, 57.375]


def main(model: str, photo: str, labels_file: str, runtime: str) -> None:
    labels = Path(labels_file).read_text(encoding="utf-8-sig").splitlines()
    with Image.open(photo) as image:
        pixels = ImageOps.fit(image.convert("RGB"), (224, 224), Image.Resampling.BILINEAR)
    planes = ((np.asarray(pixels) - MEAN) / STD).transpose(2, 0, 1)

    session = staffa.Session(model, runtime)
    scores = session.run(None, {session.get_inputs()[0].name: planes[np.newaxis]})[0].ravel()

    if len(labels) < len(scores):
        sys.exit(f"{labels_file}: has fewer lines than the model has classes")
    for index in np.argsort(-scores, kind="stable")[:5]:
        print(f"{scores[index]:8.3f}  {labels[index]}")


if __name__ == "__main__":
    if len(sys.argv) != 5:
        sys.exit(__doc__)
    try:
        main(*sys.argv[1:])
    except (OSError, staffa.Error) as error:
        sys.exit(str(error))

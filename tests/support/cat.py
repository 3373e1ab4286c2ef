"""The README's main job: quantise ResNet-18, and classify a photo of a cat."""

import re
import subprocess
import sys
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parents[2] / "examples" / "imagenet"
IMAGENET = ["--mean", "123.675,116.28,103.53", "--std", "58.395,57.12,57.375", "--fit", "crop"]


def write_pretrained_job():
    """Writes resnet18.onnx, calibration/, cat.png and labels.txt into the working folder."""
    subprocess.check_call([sys.executable, EXAMPLES / "make_samples.py", "."])
    subprocess.check_call([sys.executable, EXAMPLES / "make_model.py", "resnet18", "resnet18.onnx"])


def quantize(staffa, output):
    staffa("quantize", "resnet18.onnx", "--calibration", "calibration", *IMAGENET, "-o", output)
    return Path(output).read_bytes()


def classify(staffa, model, runtime):
    """Checks that it names the cat, and returns the bytes of the result."""
    report = staffa.json("run", model, "cat.png", "--labels", "labels.txt", "--runtime", runtime, "-o", "out")
    best = report["samples"][0]["top"][0]
    print(runtime, best)
    assert re.search(r"\bcat\b", best["label"])
    return Path("out/cat.npz").read_bytes()

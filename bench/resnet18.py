"""Pretrained ResNet-18 at 224x224: cycles on the emulated DSP, and time on this CPU beside ONNX Runtime.

Usage: python -m bench.resnet18 STAFFA
"""

import os
import statistics
import timeit
from pathlib import Path

import numpy as np
import numpy.typing as npt
import onnx
import onnxruntime
from huggingface_hub import hf_hub_download
from onnxruntime.quantization import QuantFormat, QuantType, quantize_static
from safetensors.numpy import load_file

from bench.command import Staffa, run_benchmark
from bench.cpu_models import Samples
from examples.imagenet import make_samples
from examples.imagenet.make_model import resnet18

Array = npt.NDArray[np.float32]
PREPARATION = ["--mean", "123.675,116.28,103.53", "--std", "58.395,57.12,57.375", "--fit", "crop"]
RUNS = 30


def tensor(staffa: Staffa, model: str, picture: Path, name: str) -> Array:
    staffa("run", model, picture, "--outputs", name, "-o", "out", *PREPARATION)
    return np.asarray(np.load(f"out/{picture.stem}.npz")[name])


def peer(model: str, image: Array, threads: int) -> tuple[Array, float]:
    """ONNX Runtime's result, and its median time in milliseconds."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model, options)
    (logits,) = session.run(None, {"image": image})
    times = timeit.repeat(lambda: session.run(None, {"image": image}), number=1, repeat=RUNS)
    return logits, 1000 * statistics.median(times)


def decibels(got: Array, due: Array) -> float:
    return float(20 * np.log10(np.linalg.norm(due) / np.linalg.norm(got - due)))


def make_models(staffa: Staffa) -> None:
    onnx.save(
        resnet18(load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))), "float.onnx"
    )
    make_samples.main(Path())
    staffa("quantize", "float.onnx", "--calibration", "calibration", "-o", "fixed.stf", *PREPARATION)
    images = [tensor(staffa, "fixed.stf", path, "image") for path in sorted(Path("calibration").iterdir())]
    # Its quantiser wants batch norm folded first.
    folding = onnxruntime.SessionOptions()
    folding.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    folding.optimized_model_filepath = "folded.onnx"
    onnxruntime.InferenceSession("float.onnx", folding)
    quantize_static(
        "folded.onnx",
        "fixed.onnx",
        Samples({"image": image} for image in images),
        QuantFormat.QDQ,
        per_channel=True,
        activation_type=QuantType.QUInt8,
    )


def main(staffa: Staffa) -> None:
    make_models(staffa)
    cat = Path("cat.png")
    print("DSP, emulated            issue cycles   MAC per cycle")
    for level, units in ((73, 4), (66, 2)):
        chip = {"STAFFA_EMULATOR_ARCH": str(level), "STAFFA_EMULATOR_HVX_UNITS": str(units)}
        dsp = staffa("bench", "fixed.stf", cat, "--runtime", "dsp", **chip)["dsp"]
        print(f"v{level}, {units} HVX units {dsp['issue_cycles']:20,} {dsp['mac_per_cycle']:15.0f}")

    image = tensor(staffa, "float.onnx", cat, "image")
    exact, _ = peer("float.onnx", image, 1)
    print("\nCPU      threads  Staffa ms  ONNX Runtime ms  Staffa dB  ONNX Runtime dB")
    for name, ours, theirs in (
        ("float32", "float.onnx", "float.onnx"),
        ("8 bits", "fixed.stf", "fixed.onnx"),
    ):
        our_quality = decibels(tensor(staffa, ours, cat, "logits"), exact)
        for threads in sorted({1, len(os.sched_getaffinity(0))}):
            our_ms = staffa("bench", ours, cat, "--threads", threads, "--runs", RUNS, *PREPARATION)[
                "median_ms"
            ]
            logits, their_ms = peer(theirs, image, threads)
            their_quality = "" if ours == theirs else f"{decibels(logits, exact):.1f}"
            times = f"{our_ms:10.1f} {their_ms:16.1f}"
            print(f"{name:8} {threads:7} {times} {our_quality:10.1f} {their_quality:>16}")
    print("\ndB compares the cat photo's logits with those of ONNX Runtime in float32.")


if __name__ == "__main__":
    run_benchmark(main, __doc__)

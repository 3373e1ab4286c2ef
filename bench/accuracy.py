"""Accuracy after quantising, beside ONNX Runtime's static per-channel quantiser on the same samples.

Usage: python -m bench.accuracy STAFFA
STAFFA_BENCH_ONLY, when set, names the networks to run, with commas between.
STAFFA_BENCH_IMAGES may name a folder of labelled pictures; docs/performance.md has its layout.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnxruntime.quantization import QuantFormat, QuantType, quantize_static

from bench import accuracy_models as models
from bench import networks
from bench.command import Staffa, is_wanted, print_table, run_benchmark
from bench.cpu_models import Feeds, Samples, image
from bench.labelled_pictures import read_labelled_pictures

CALIBRATION_SAMPLES = 64
TEST_SENTENCES = 100

PICTURES = Path(os.environ["STAFFA_BENCH_IMAGES"]).resolve() if "STAFFA_BENCH_IMAGES" in os.environ else None
Results = dict[str, Any]  # Each output, with the samples along a new first axis.


def write_samples(folder: str, samples: Iterable[Feeds]) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    Path(folder).mkdir()
    for index, feeds in enumerate(samples):
        np.savez(f"{folder}/{index:06}.npz", **feeds)


def files_in(folder: str) -> list[Path]:
    return sorted(Path(folder).iterdir())


def stacked(results: list[Feeds]) -> Results:
    return {name: np.stack([result[name] for result in results]) for name in results[0]}


def run_peer(model: str, folder: str = "test") -> Results:
    """Its optimiser is off, since its fast 8-bit kernels saturate on some machines and lose accuracy."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model, options)
    names = [output.name for output in session.get_outputs()]
    return stacked(
        [dict(zip(names, session.run(None, dict(np.load(path))), strict=True)) for path in files_in(folder)]
    )


def run_staffa(staffa: Staffa, model: str, folder: str = "test") -> Results:
    shutil.rmtree("out", ignore_errors=True)
    paths = files_in(folder)
    for first in range(0, len(paths), 1000):
        staffa("run", model, *paths[first : first + 1000], "-o", "out")
    return stacked([dict(np.load(path)) for path in files_in("out")])


def quantize_with_peer() -> None:
    """It wants opset 13 for a scale on each channel, and batch norm folded."""
    model = onnx.load("model.onnx")
    constants = {constant.name for constant in model.graph.initializer}
    if model.opset_import[0].version < 13:
        model = onnx.version_converter.convert_version(model, 13)
    inputs = [port for port in model.graph.input if port.name not in constants]
    model.graph.ClearField("input")
    model.graph.input.extend(inputs)
    model.ir_version = max(model.ir_version, 7)
    folding = onnxruntime.SessionOptions()
    folding.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    folding.optimized_model_filepath = "folded.onnx"
    onnxruntime.InferenceSession(model.SerializeToString(), folding)
    samples = Samples(dict(np.load(path)) for path in files_in("calibration"))
    quantize_static(
        "folded.onnx",
        "peer.onnx",
        samples,
        QuantFormat.QDQ,
        per_channel=True,
        activation_type=QuantType.QUInt8,
    )


def worst_decibels(got: Results, due: Results, parts: dict[str, slice]) -> float:
    """Each output's error and signal are summed over all samples."""
    pairs = [
        (got[name][..., part], due[name][..., part])
        for name in due
        for part in parts.values() or [slice(None)]
    ]
    return min(float(20 * np.log10(np.linalg.norm(b) / np.linalg.norm(a - b))) for a, b in pairs)


def quantize(staffa: Staffa, model: str, *flags: str) -> Any:
    """The command's report, with its `seconds` and its peak `mib`."""
    timed = ["/usr/bin/time", "-f", "%e %M", "-o", "usage", str(staffa.path)]
    command = [
        *timed,
        "quantize",
        "model.onnx",
        "--calibration",
        "calibration",
        "-o",
        model,
        "--json",
        *flags,
    ]
    report = json.loads(subprocess.check_output(command))
    seconds, kibibytes = Path("usage").read_text().split()
    return report | {"seconds": float(seconds), "mib": int(kibibytes) / 1024}


def on_dsp(staffa: Staffa, model: str) -> Any:
    """With no fallback, and only if it gives the CPU's bytes."""
    sample = files_in("test")[0]
    for runtime in ("cpu", "dsp"):
        staffa("run", model, sample, "--runtime", runtime, "-o", runtime)
    if Path("cpu", sample.name).read_bytes() != Path("dsp", sample.name).read_bytes():
        sys.exit(f"{model}: the DSP's bytes are not the CPU's")
    return staffa("bench", model, sample, "--runtime", "dsp")["dsp"]


def costs(report: Any) -> dict[str, str]:
    return {
        "Widened": f"{len(report['widened'])} of {report['activations']}",
        "Seconds": f"{report['seconds']:.0f}",
        "MiB": f"{report['mib']:.0f}",
    }


def top_class(results: Results) -> Any:
    (scores,) = results.values()
    return scores.reshape(len(scores), -1).argmax(axis=1)


class Benchmark:
    def __init__(self, staffa: Staffa) -> None:
        self.staffa = staffa
        self.vision: list[dict[str, str]] = []
        self.others: list[dict[str, str]] = []
        self.top_ones: list[dict[str, str]] = []
        self.ratios: list[float] = []

    def prepare(self, network: models.Vision, samples: int = CALIBRATION_SAMPLES) -> Results:
        network.save()
        write_samples("calibration", islice(network.samples(False), samples))
        write_samples("test", islice(network.samples(True), network.test_samples))
        return run_peer("model.onnx")

    def measure_top_one(self, name: str, network: models.Vision, has_peer: bool) -> None:
        if PICTURES is None or not network.knows_imagenet:
            return
        (port,) = next(network.samples(True))
        labels, pictures = read_labelled_pictures(PICTURES, network.size)
        write_samples("labelled", ({port: network.prepare(picture)} for picture in pictures))
        results = {
            "float32": run_peer("model.onnx", "labelled"),
            "Staffa": run_staffa(self.staffa, "default.stf", "labelled"),
        }
        results |= {"ONNX Runtime": run_peer("peer.onnx", "labelled")} if has_peer else {}
        self.top_ones.append(
            {"Network": name}
            | {title: f"{np.mean(top_class(got) == labels):.2%}" for title, got in results.items()}
        )

    def measure_vision(self, name: str, network: models.Vision) -> None:
        staffa = self.staffa
        due = self.prepare(network)
        report = quantize(staffa, "default.stf")
        quantize(staffa, "narrow.stf", "--activations", "8")
        quantize_with_peer()
        results = {
            "Default": run_staffa(staffa, "default.stf"),
            "8 bits": run_staffa(staffa, "narrow.stf"),
            "ONNX Runtime": run_peer("peer.onnx"),
        }
        packets = on_dsp(staffa, "default.stf")["packets"]
        self.ratios.append(packets / on_dsp(staffa, "narrow.stf")["packets"] if report["widened"] else 1)
        self.vision.append(
            {"Network": name}
            | {title: f"{worst_decibels(got, due, network.parts):.1f}" for title, got in results.items()}
            | {"Packets over 8 bits": f"{self.ratios[-1]:.2f}", "Estimated": f"{report['relative_cost']:.2f}"}
            | costs(report)
        )
        self.measure_top_one(name, network, has_peer=True)

    def add_transformer(self, name: str, accuracy: str, report: Any) -> None:
        speed = on_dsp(self.staffa, "default.stf")["mac_per_packet"]
        self.others.append(
            {"Network": name, "Accuracy": accuracy, "MAC per packet": f"{speed:.1f}"} | costs(report)
        )

    def measure_vit(self, name: str) -> None:
        due = self.prepare(models.VIT, 32)
        report = quantize(self.staffa, "default.stf")
        self.add_transformer(
            name, f"{worst_decibels(run_staffa(self.staffa, 'default.stf'), due, {}):.1f} dB", report
        )
        self.measure_top_one(name, models.VIT, has_peer=False)

    def measure_minilm(self, name: str) -> None:
        models.save_minilm()
        write_samples("calibration", islice(models.minilm_samples(False), CALIBRATION_SAMPLES))
        write_samples("test", islice(models.minilm_samples(True), TEST_SENTENCES))
        report = quantize(self.staffa, "default.stf")
        masks = np.stack([np.load(path)["attention_mask"] for path in files_in("test")])[..., None]
        got, due = (
            (results["last_hidden_state"] * masks).sum(axis=(1, 2))
            for results in (run_staffa(self.staffa, "default.stf"), run_peer("model.onnx"))
        )
        cosines = (got * due).sum(axis=1) / np.linalg.norm(got, axis=1) / np.linalg.norm(due, axis=1)
        self.add_transformer(name, f"least cosine {cosines.min():.4f}", report)

    def measure_vgg(self, name: str) -> None:
        onnx.save(networks.vgg16(), "model.onnx")
        write_samples("calibration", ({"image": sign * image(224)} for sign in (1, -1)))
        self.others.append({"Network": f"{name}, two samples"} | costs(quantize(self.staffa, "default.stf")))


def main(staffa: Staffa) -> None:
    onnxruntime.set_default_logger_severity(3)
    benchmark = Benchmark(staffa)
    for name, network in models.CONVOLUTIONAL.items():
        if is_wanted(name):
            benchmark.measure_vision(name, network)
    for name, measure in {
        "ViT-base": benchmark.measure_vit,
        "MiniLM": benchmark.measure_minilm,
        "VGG16": benchmark.measure_vgg,
    }.items():
        if is_wanted(name):
            measure(name)
    print_table("The worst output on other data, in dB, and what the default file costs.", benchmark.vision)
    if benchmark.ratios:
        print(f"\nPackets over 8 bits, geometric mean: {statistics.geometric_mean(benchmark.ratios):.2f}")
    print_table("With the default settings.", benchmark.others)
    print_table("Top-1 on the labelled pictures.", benchmark.top_ones)


if __name__ == "__main__":
    run_benchmark(main, __doc__)

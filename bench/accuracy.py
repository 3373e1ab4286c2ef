"""Accuracy after quantising, beside ONNX Runtime's quantiser and AIMET on the same samples.

Usage: python -m bench.accuracy STAFFA
STAFFA_BENCH_ONLY, when set, names the networks to run, with commas between.
STAFFA_BENCH_DATA=tuning uses the pictures and speech on which constants may be tuned.
STAFFA_BENCH_PEERS=kept runs no peer, and uses the results that earlier runs kept.
STAFFA_BENCH_IMAGES may name a folder of labelled pictures; docs/performance.md has its layout.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

from bench import accuracy_models as models
from bench import networks
from bench.accuracy_peers import Outcome, Peers, quantize_with_onnx_runtime, score
from bench.accuracy_samples import (
    Results,
    files_in,
    run_onnx,
    stacked,
    worst_decibels,
    write_network,
    write_samples,
)
from bench.command import Staffa, is_wanted, print_table, run_benchmark
from bench.cpu_models import image
from bench.labelled_pictures import read_labelled_pictures

CALIBRATION_SENTENCES = 64
TEST_SENTENCES = 100

PICTURES = Path(os.environ["STAFFA_BENCH_IMAGES"]).resolve() if "STAFFA_BENCH_IMAGES" in os.environ else None
Row = dict[str, str]


def run_staffa(staffa: Staffa, model: str, folder: str = "test") -> Results:
    shutil.rmtree("out", ignore_errors=True)
    paths = files_in(folder)
    for first in range(0, len(paths), 1000):
        staffa("run", model, *paths[first : first + 1000], "-o", "out")
    return stacked([dict(np.load(path)) for path in files_in("out")])


def quantize(staffa: Staffa, model: str, *flags: str) -> Any:
    """The command's report with its `seconds` and peak `mib`, or those with its `failure` and `message`."""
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
    result = subprocess.run(command, capture_output=True, text=True)
    sys.stderr.write(result.stderr)
    seconds, kibibytes = Path("usage").read_text().split()[-2:]
    usage = {"seconds": float(seconds), "mib": int(kibibytes) / 1024}
    if result.returncode == 0:
        return json.loads(result.stdout) | usage
    failure = "crashed" if result.returncode > 128 else "refused"
    return usage | {"failure": failure, "message": " ".join(result.stderr.split())}


def reported_decibels(report: Any, with_logits: bool = False) -> float:
    """The test measures outputs, while the verdict also counts the logits behind them."""
    return float(min(one["sqnr_db"] for one in report["results"] if with_logits or one["part"] != "logits"))


def costs(report: Any) -> Row:
    row = {"Widened": f"{len(report['widened'])} of {report['activations']}" if "widened" in report else ""}
    for title, key in {"16-bit weights": "widened_weights", "Float stretches": "float_stretches"}.items():
        row[title] = str(len(report[key])) if key in report else ""
    return row | {"Seconds": f"{report['seconds']:.0f}", "MiB": f"{report['mib']:.0f}"}


def peer_cell(outcomes: list[Outcome]) -> str:
    best = max(outcomes, key=score)
    if best.decibels is not None:
        return f"{best.decibels:.1f}"
    return "not run" if any(outcome.reason == "not run" for outcome in outcomes) else "failed"


def top_class(results: Results) -> Any:
    (scores,) = results.values()
    return scores.reshape(len(scores), -1).argmax(axis=1)


class Benchmark:
    def __init__(self, staffa: Staffa, only_kept_peers: bool) -> None:
        self.staffa = staffa
        self.only_kept_peers = only_kept_peers
        self.accuracies: list[Row] = []
        self.costs: list[Row] = []
        self.methods: list[Row] = []
        self.others: list[Row] = []
        self.top_ones: list[Row] = []
        self.ratios: dict[str, float | None] = {}
        self.refusals: list[str] = []
        self.faults: list[str] = []

    def quantize(self, name: str, model: str, *flags: str) -> Any:
        report = quantize(self.staffa, model, *flags)
        if "failure" in report:
            notes = self.refusals if report["failure"] == "refused" else self.faults
            notes.append(f"{name}, {model} {report['failure']}: {report['message']}")
        elif not flags and not report.get("target_met", True):
            self.faults.append(f"{name}, {model}: written, though its report says that it misses its target")
        return report

    def on_dsp(self, name: str, model: str, runtimes: str = "dsp") -> Any:
        """The DSP's counts, or None unless the model runs on these runtimes with the CPU's bytes."""
        sample = files_in("test")[0]
        try:
            self.staffa("run", model, sample, "--runtime", "cpu", "-o", "cpu")
            self.staffa("run", model, sample, "--runtime", runtimes, "-o", "dsp")
            counts = self.staffa("bench", model, sample, "--runtime", runtimes).get("dsp")
        except SystemExit as error:
            fault = str(error).strip()
        else:
            if counts and Path("cpu", sample.name).read_bytes() == Path("dsp", sample.name).read_bytes():
                return counts
            fault = "its bytes are not the CPU's" if counts else "the DSP ran none of it"
        self.faults.append(f"{name}, {model} on {runtimes}: {fault}")
        return None

    def measure_top_one(self, name: str, network: models.Network, has_peer: bool) -> None:
        if PICTURES is None or not isinstance(network, models.Vision) or not network.knows_imagenet:
            return
        (port,) = next(network.samples(True))
        labels, pictures = read_labelled_pictures(PICTURES, network.size)
        write_samples("labelled", ({port: network.prepare(picture)} for picture in pictures))
        results = {
            "float32": run_onnx("model.onnx", "labelled"),
            "Staffa": run_staffa(self.staffa, "default.stf", "labelled"),
        }
        if has_peer:
            quantize_with_onnx_runtime()
            results["ONNX Runtime"] = run_onnx("peer.onnx", "labelled")
        self.top_ones.append(
            {"Network": name}
            | {title: f"{np.mean(top_class(got) == labels):.2%}" for title, got in results.items()}
        )

    def measure_peers(self, name: str, network: models.Network) -> Row:
        peers = Peers(network, self.only_kept_peers)
        runtime, aimet = peers.onnx_runtime(), peers.aimet()
        best = max(aimet, key=score)
        self.methods.append(
            {
                "Network": name,
                "AIMET's best": "" if best.reason else str(best).removeprefix("AIMET, "),
                "Without a figure": "; ".join(
                    str(outcome) for outcome in (runtime, *aimet) if outcome.reason
                ),
            }
        )
        return {"ONNX Runtime": peer_cell([runtime]), "AIMET": peer_cell(aimet)}

    def measure_costs(self, name: str, network: models.Network, default: Any, narrow: Any) -> None:
        wide_counts, narrow_counts = (
            None if "failure" in report else self.on_dsp(name, model, network.runtime)
            for model, report in (("default.stf", default), ("8-bit.stf", narrow))
        )
        row = {
            "Network": name,
            "Runs on": f"`{network.runtime}`" if wide_counts else default.get("failure", "failed"),
            "Cycles over 8 bits": "",
            "Estimated for HVX": "",
        }
        # These cycles say nothing of the part of a network that the CPU runs.
        if network.runtime == "dsp":
            ratio = (
                wide_counts["issue_cycles"] / narrow_counts["issue_cycles"]
                if wide_counts and narrow_counts
                else None
            )
            self.ratios[name] = ratio
            if ratio:
                row |= {
                    "Cycles over 8 bits": f"{ratio:.2f}",
                    "Estimated for HVX": f"{default['relative_cost']:.2f}",
                }
        self.costs.append(row | costs(default))

    def measure(self, name: str, network: models.Network) -> None:
        write_network(network)
        due = run_onnx("model.onnx")

        def tested(model: str) -> float:
            return worst_decibels(run_staffa(self.staffa, model), due, network.parts)

        row = {"Network": name}
        default = self.quantize(name, "default.stf")
        if "failure" in default:
            row |= dict.fromkeys(["Verdict", "Reported", "Default", "Difference"], "") | {
                "Default": default["failure"]
            }
        else:
            said, gave = reported_decibels(default), tested("default.stf")
            row["Verdict"] = f"{reported_decibels(default, with_logits=True):.1f}"
            row |= {"Reported": f"{said:.1f}", "Default": f"{gave:.1f}", "Difference": f"{gave - said:+.1f}"}
            self.measure_top_one(name, network, has_peer=True)
        narrow = self.quantize(name, "8-bit.stf", "--activations", "8")
        row["8 bits"] = narrow.get("failure") or f"{tested('8-bit.stf'):.1f}"
        self.accuracies.append(row | self.measure_peers(name, network))
        self.measure_costs(name, network, default, narrow)
        print(self.accuracies[-1] | self.costs[-1], file=sys.stderr)

    def add_transformer(self, name: str, accuracy: Callable[[Results], str]) -> bool:
        """Whether a file was written."""
        report = self.quantize(name, "default.stf")
        row = {
            "Network": name,
            "Accuracy": report.get("failure") or accuracy(run_staffa(self.staffa, "default.stf")),
        }
        counts = None if "failure" in report else self.on_dsp(name, "default.stf")
        row["MAC per cycle"] = f"{counts['mac_per_cycle']:,.0f}" if counts else ""
        self.others.append(row | costs(report))
        return "failure" not in report

    def measure_vit(self, name: str) -> None:
        write_network(models.VIT)
        if self.add_transformer(
            name, lambda got: f"{worst_decibels(got, run_onnx('model.onnx'), {}):.1f} dB"
        ):
            self.measure_top_one(name, models.VIT, has_peer=False)

    def measure_minilm(self, name: str) -> None:
        models.save_minilm()
        write_samples("calibration", islice(models.minilm_samples(False), CALIBRATION_SENTENCES))
        write_samples("test", islice(models.minilm_samples(True), TEST_SENTENCES))
        masks = np.stack([np.load(path)["attention_mask"] for path in files_in("test")])[..., None]

        def least_cosine(quantised: Results) -> str:
            got, due = (
                (results["last_hidden_state"] * masks).sum(axis=(1, 2))
                for results in (quantised, run_onnx("model.onnx"))
            )
            cosines = (got * due).sum(axis=1) / np.linalg.norm(got, axis=1) / np.linalg.norm(due, axis=1)
            return f"least cosine {cosines.min():.4f}"

        self.add_transformer(name, least_cosine)

    def measure_vgg(self, name: str) -> None:
        onnx.save(networks.vgg16(), "model.onnx")
        write_samples("calibration", ({"image": sign * image(224)} for sign in (1, -1)))
        report = self.quantize(name, "default.stf")
        self.others.append(
            {"Network": f"{name}, two samples", "Accuracy": report.get("failure", "")} | costs(report)
        )

    def print_results(self) -> None:
        print_table(
            "The worst output in dB: as the default file reported it, and on the test data.", self.accuracies
        )
        print_table("What the default file costs.", self.costs)
        if ratios := [ratio for ratio in self.ratios.values() if ratio]:
            mean, count = statistics.geometric_mean(ratios), f"{len(ratios)} of {len(self.ratios)}"
            print(f"\nCycles over 8 bits, geometric mean of {count} networks: {mean:.2f}")
        print_table("The peers' methods.", self.methods)
        print_table("With the default settings.", self.others)
        print_table("Top-1 on the labelled pictures.", self.top_ones)
        for refusal in self.refusals:
            print(f"\n{refusal}")


def main(staffa: Staffa) -> None:
    onnxruntime.set_default_logger_severity(3)
    peers = os.environ.get("STAFFA_BENCH_PEERS", "all")
    if peers not in ("all", "kept"):
        sys.exit("STAFFA_BENCH_PEERS must be all or kept")
    benchmark = Benchmark(staffa, only_kept_peers=peers == "kept")
    for name, network in models.NETWORKS.items():
        if is_wanted(name):
            benchmark.measure(name, network)
    for name, measure in {
        "ViT-base": benchmark.measure_vit,
        "MiniLM": benchmark.measure_minilm,
        "VGG16": benchmark.measure_vgg,
    }.items():
        if is_wanted(name):
            measure(name)
    benchmark.print_results()
    if benchmark.faults:
        sys.exit("\n".join(benchmark.faults))


if __name__ == "__main__":
    run_benchmark(main, __doc__)

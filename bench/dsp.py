"""Whole networks on the emulated DSP, with its matrix unit and without. Each must give the CPU's bytes.

Usage: python -m bench.dsp STAFFA
The models in the folder that STAFFA_TEST_DATA names are measured too, and ViT-base with its photos.
"""

import math
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
import onnx

from bench import networks
from bench.accuracy_models import VIT
from bench.command import Staffa, is_wanted, print_table, run_benchmark
from bench.cpu_models import DATA

IMAGENET = ["--mean", "123.675,116.28,103.53", "--std", "58.395,57.12,57.375"]
CENTRED = ["--mean", "127.5", "--std", "127.5"]
# The folder, and the flags that prepare its input.
OUTSIDE = {
    "YOLOX-nano": ("yolox_nano", ["--bgr"]),
    "YuNet 320x320": ("yunet", ["--bgr", "--input-shape", "1,3,320,320"]),
    "UltraFace": ("ultraface", ["--mean", "127", "--std", "128"]),
    "PP-OCR classifier": ("ppocr_cls", [*CENTRED, "--input-shape", "1,3,48,192"]),
    "ShuffleNet V2": ("shufflenet_v2_int8", IMAGENET),
    "Super-resolution": ("super_resolution", ["--std", "255", "--input-shape", "1,1,224,224"]),
}
STORED = {
    "PP-OCR format 1": "ppocr_8bit",
    "YuNet format 1": "yunet_8bit",
    "YuNet format 1 16 bits": "yunet_16bit",
}
# A runtime, and the chip that the emulator poses as.
SETUPS: dict[str, tuple[str, dict[str, str]]] = {
    "v73": ("dsp", {}),
    "HVX": ("dsp-hvx", {}),
    "v68": ("dsp", {"STAFFA_EMULATOR_ARCH": "68", "STAFFA_EMULATOR_VTCM_KIB": "2048"}),
}

# The same for the memory model. The older chip has no matrix unit.
MODELLED: dict[str, tuple[str, dict[str, str]]] = {
    "v73": ("dsp", {}),
    "v66": ("dsp-hvx", {"STAFFA_EMULATOR_ARCH": "66", "STAFFA_EMULATOR_VTCM_KIB": "256"}),
}
# MAC per packet at commit 585545c, for the 8-bit file and the default one that its own quantiser wrote.
RELEASED_LIGHT = {
    "MobileNetV2": (101.4, 101.4),
    "YOLOX-nano": (68.9, 27.3),
    "YuNet 320x320": (53.7, 31.5),
    "UltraFace": (53.6, 53.6),
    "PP-OCR classifier": (21.4, 14.5),
    "ShuffleNet V2": (64.8, 64.8),
}
RELEASED_HEAVY = {"ResNet-18": 221.4, "VGG16": 241.8, "ResNet-50": 217.5, "Inception v3": 216.9}
# These are measured with 8-bit activations too, and the others only as they are by default.
IN_BOTH_FORMS = (RELEASED_LIGHT.keys() | RELEASED_HEAVY.keys()) - {"ShuffleNet V2"}
# These have their DDR bytes set beside the least that they need.
WEIGHED = {"ResNet-50", "MobileNetV2"}
EIGHT_BITS = ["--activations", "8"]

# Each of these writes model.stf, with some more flags for the quantiser.
# It gives a sample, and says how many activations have 16 bits.
Maker = Callable[[Staffa, list[str]], tuple[Path, str]]


def widened_in(report: dict[str, Any]) -> str:
    return f"{len(report['widened'])} of {report['activations']}" if report["widened"] else ""


def seeded(make: Callable[[], onnx.ModelProto], staffa: Staffa, form: list[str]) -> tuple[Path, str]:
    model = make()
    onnx.save(model, "model.onnx")
    shape = [size.dim_value for size in model.graph.input[0].type.tensor_type.shape.dim]
    np.save("x.npy", np.random.default_rng(1).standard_normal(shape, np.float32))
    report = staffa("quantize", "model.onnx", "--calibration", "x.npy", "-o", "model.stf", *form)
    return Path("x.npy"), widened_in(report)


def from_photos(
    data: Path, path: Path, flags: list[str], staffa: Staffa, form: list[str]
) -> tuple[Path, str]:
    photo = data / "photos" / "astronaut.png"
    if "int8" in path.parent.name:
        staffa("convert", path, "-o", "model.stf", *flags)
        return photo, ""
    report = staffa("quantize", path, "--calibration", data / "photos", "-o", "model.stf", *flags, *form)
    return photo, widened_in(report)


def vit(data: Path, staffa: Staffa, form: list[str]) -> tuple[Path, str]:
    VIT.save()
    return from_photos(data, Path("model.onnx"), CENTRED, staffa, form)


def stored(path: Path, _staffa: Staffa, _form: list[str]) -> tuple[Path, str]:
    shutil.copyfile(path, "model.stf")
    return path.with_suffix(".inputs.npz"), ""


def openpilot(data: Path, staffa: Staffa, _form: list[str]) -> tuple[Path, str]:
    staffa("convert", data / "dlc" / "dmonitoring_089_q.dlc", "-o", "model.stf")
    (port,) = staffa("info", "model.stf")["inputs"]
    np.save("x.npy", np.random.default_rng(1).uniform(-1, 1, port["shape"]).astype(np.float32))
    return Path("x.npy"), ""


def makers(data: Path | None) -> dict[str, Maker]:
    classifiers = {"ResNet-18": networks.resnet18} | networks.CLASSIFIERS
    found: dict[str, Maker] = {name: partial(seeded, make) for name, make in classifiers.items()}
    if data is None:
        return found
    found["ViT-base"] = partial(vit, data)
    for name, (folder, flags) in OUTSIDE.items():
        (path,) = (data / "models" / folder).glob("*.onnx")
        found[name] = partial(from_photos, data, path, flags)
    found["openpilot's DLC"] = partial(openpilot, data)
    return found | {name: partial(stored, data / "format1" / f"{stem}.stf") for name, stem in STORED.items()}


def outputs(staffa: Staffa, sample: Path, runtime: str, chip: dict[str, str]) -> bytes:
    shutil.rmtree("out", ignore_errors=True)
    (result,) = staffa("run", "model.stf", sample, "--runtime", runtime, "-o", "out", **chip)["samples"]
    return Path(result["file"]).read_bytes()


@dataclass
class Measured:
    name: str
    has_eight_bits: bool  # It was asked to have them.
    widened: str
    reports: dict[str, Any]  # By setup.
    modelled: dict[str, Any]
    least_bytes: int  # Those of its weights and its input.

    @property
    def label(self) -> str:
        return f"{self.name}, 8 bits" if self.has_eight_bits else self.name

    @property
    def macs(self) -> int:
        return int(self.reports["v73"]["macs"])

    @property
    def mac_per_packet(self) -> float:
        return float(self.reports["HVX"]["dsp"]["mac_per_packet"])


def measure(staffa: Staffa, name: str, make: Maker, form: list[str]) -> Measured:
    sample, widened = make(staffa, form)
    due = outputs(staffa, sample, "cpu", {})
    for setup, (runtime, chip) in (SETUPS | MODELLED).items():
        if outputs(staffa, sample, runtime, chip) != due:
            sys.exit(f"{name}, {setup}: the DSP's bytes are not the CPU's")

    def bench(setups: dict[str, tuple[str, dict[str, str]]], *flags: str) -> dict[str, Any]:
        reports = {
            setup: staffa("bench", "model.stf", sample, "--runtime", runtime, *flags, **chip)
            for setup, (runtime, chip) in setups.items()
        }
        if any(report["dsp"]["calls"] != 1 for report in reports.values()):
            sys.exit(f"{name}: it takes more than one call")
        return reports

    info = staffa("info", "model.stf")
    least_bytes = info["weight_bytes"] + math.prod(info["inputs"][0]["shape"]) if name in WEIGHED else 0
    return Measured(
        name, bool(form), widened, bench(SETUPS, "--runs", "1"), bench(MODELLED, "--memory"), least_bytes
    )


def issue_row(own: Measured) -> dict[str, str]:
    rates = {
        setup: f"{own.macs / report['dsp']['issue_cycles']:,.0f}" for setup, report in own.reports.items()
    }
    unit, hvx = own.reports["v73"]["dsp"], own.reports["HVX"]["dsp"]
    return {
        "Network": own.label,
        "MACs": f"{own.macs:,}",
        "`dsp`": rates["v73"],
        "`dsp`, v68 with 2 MiB": rates["v68"],
        "`dsp-hvx`": rates["HVX"],
        "MAC per packet": f"{own.mac_per_packet:.1f}",
        "Multiplying": f"{8 * unit['matrix_multiplies'] / unit['issue_cycles']:.0%}",
        "Busiest thread": f"{hvx['busiest_thread_packets'] / hvx['packets']:.1%}",
        "Activations with 16 bits": own.widened,
    }


def memory_row(own: Measured) -> dict[str, str]:
    row = {"Network": own.label}
    for setup, report in own.modelled.items():
        dsp = report["dsp"]
        cause = max(dsp["stalls"], key=dsp["stalls"].get)
        row |= {
            f"{setup}: cycles": f"{dsp['modelled_cycles'] / 1000:,.0f}",
            f"{setup}: DDR": f"{dsp['ddr_bytes'] / 1e6:.1f}",
            f"{setup}: stalls": f"{1 - dsp['issue_cycles'] / dsp['modelled_cycles']:.1%}, `{cause}`",
        }
    return row


def floor_row(own: Measured) -> dict[str, str]:
    dsp = own.modelled["v73"]["dsp"]
    return {
        "Network": own.label,
        "DDR bytes": f"{dsp['ddr_bytes'] / own.least_bytes:.2f}",
        "Modelled cycles": f"{dsp['modelled_cycles'] / max(dsp['issue_cycles'], own.least_bytes / 14):.2f}",
    }


def gain_rows(all_measured: list[Measured]) -> list[dict[str, str]]:
    # A network that is published in 8 bits has one file, which stands for both.
    rates = {(own.name, own.has_eight_bits): own.mac_per_packet for own in all_measured}
    released = RELEASED_LIGHT | {name: (rate, rate) for name, rate in RELEASED_HEAVY.items()}
    gains = {
        name: (rates.get((name, True), rates[name, False]) / eight_bits, rates[name, False] / default)
        for name, (eight_bits, default) in released.items()
        if (name, False) in rates
    }
    if RELEASED_LIGHT.keys() <= gains.keys():
        eight, usual = zip(*(gains[name] for name in RELEASED_LIGHT), strict=True)
        gains["The light networks' geometric mean"] = (geometric_mean(eight), geometric_mean(usual))
    return [
        {"Network": name, "8 bits": f"{own[0]:.2f}", "Default": f"{own[1]:.2f}"}
        for name, own in gains.items()
    ]


def main(staffa: Staffa) -> None:
    measured = []
    for name, make in makers(DATA).items():
        for form in ([], EIGHT_BITS)[: 2 if name in IN_BOTH_FORMS else 1] if is_wanted(name) else []:
            measured.append(measure(staffa, name, make, form))
            print(*(issue_row(measured[-1]) | memory_row(measured[-1])).values(), sep=" | ", file=sys.stderr)
    print_table("MACs for each issue cycle, emulated.", [issue_row(own) for own in measured])
    print_table(
        "Thousands of modelled cycles, megabytes of DDR, and the share of stalls with their main cause.",
        [memory_row(own) for own in measured],
    )
    print_table(
        "On the v73: over the weights and input, and over the larger of issue cycles and those over 14.",
        [floor_row(own) for own in measured if own.least_bytes > 0],
    )
    print_table("MAC per packet on `dsp-hvx`, over that at 585545c.", gain_rows(measured))
    slower = [
        own.label
        for own in measured
        if max(report["dsp"]["issue_cycles"] for report in own.reports.values())
        > own.reports["HVX"]["dsp"]["issue_cycles"]
    ]
    if slower:
        sys.exit(f"Slower with the matrix unit than without: {', '.join(slower)}")


if __name__ == "__main__":
    run_benchmark(main, __doc__)

"""Whole networks on the emulated DSP, with its matrix unit and without. Each must give the CPU's bytes.

Usage: python -m bench.dsp STAFFA
The models in the folder that STAFFA_TEST_DATA names are measured too, and ViT-base with its photos.
"""

import shutil
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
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

# Each of these writes model.stf. It gives a sample, and says how many activations have 16 bits.
Maker = Callable[[Staffa], tuple[Path, str]]


def seeded(make: Callable[[], onnx.ModelProto], staffa: Staffa) -> tuple[Path, str]:
    model = make()
    onnx.save(model, "model.onnx")
    shape = [size.dim_value for size in model.graph.input[0].type.tensor_type.shape.dim]
    np.save("x.npy", np.random.default_rng(1).standard_normal(shape, np.float32))
    staffa("quantize", "model.onnx", "--calibration", "x.npy", "--activations", 8, "-o", "model.stf")
    return Path("x.npy"), ""


def from_photos(data: Path, path: Path, flags: list[str], staffa: Staffa) -> tuple[Path, str]:
    photo = data / "photos" / "astronaut.png"
    if "int8" in path.parent.name:
        staffa("convert", path, "-o", "model.stf", *flags)
        return photo, ""
    report = staffa("quantize", path, "--calibration", data / "photos", "-o", "model.stf", *flags)
    return photo, f"{len(report['widened'])} of {report['activations']}"


def vit(data: Path, staffa: Staffa) -> tuple[Path, str]:
    VIT.save()
    return from_photos(data, Path("model.onnx"), CENTRED, staffa)


def stored(path: Path, _: Staffa) -> tuple[Path, str]:
    shutil.copyfile(path, "model.stf")
    return path.with_suffix(".inputs.npz"), ""


def openpilot(data: Path, staffa: Staffa) -> tuple[Path, str]:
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


def measure(staffa: Staffa, name: str, sample: Path) -> dict[str, Any]:
    due = outputs(staffa, sample, "cpu", {})
    reports = {}
    for setup, (runtime, chip) in SETUPS.items():
        if outputs(staffa, sample, runtime, chip) != due:
            sys.exit(f"{name}, {setup}: the DSP's bytes are not the CPU's")
        reports[setup] = staffa("bench", "model.stf", sample, "--runtime", runtime, "--runs", 1, **chip)
        if reports[setup]["dsp"]["calls"] != 1:
            sys.exit(f"{name}, {setup}: it takes more than one call")
    return reports


def main(staffa: Staffa) -> None:
    with_unit, on_hvx, slower = [], [], []
    for name, make in makers(DATA).items():
        if not is_wanted(name):
            continue
        sample, widened = make(staffa)
        reports = measure(staffa, name, sample)
        macs, unit, hvx = reports["v73"]["macs"], reports["v73"]["dsp"], reports["HVX"]["dsp"]
        rates = {setup: f"{macs / report['dsp']['issue_cycles']:,.0f}" for setup, report in reports.items()}
        with_unit.append(
            {
                "Network": name,
                "MACs": f"{macs:,}",
                "`dsp`": rates["v73"],
                "`dsp`, v68 with 2 MiB": rates["v68"],
                "`dsp-hvx`": rates["HVX"],
                "Multiplying": f"{8 * unit['matrix_multiplies'] / unit['issue_cycles']:.0%}",
                "Joins": f"{unit['joins']:,}",
                "Activations with 16 bits": widened,
            }
        )
        on_hvx.append(
            {
                "Network": name,
                "Packets": f"{hvx['packets']:,}",
                "MAC per packet": f"{hvx['mac_per_packet']:.1f}",
                "Busiest thread": f"{hvx['busiest_thread_packets'] / hvx['packets']:.1%}",
            }
        )
        if max(reports[setup]["dsp"]["issue_cycles"] for setup in ("v73", "v68")) > hvx["issue_cycles"]:
            slower.append(name)
        print(*with_unit[-1].values(), sep=" | ", file=sys.stderr)
    print_table("MACs for each issue cycle, emulated. The last columns are of `dsp` on the v73.", with_unit)
    print_table("Packets on `dsp-hvx`.", on_hvx)
    if slower:
        sys.exit(f"Slower with the matrix unit than without: {', '.join(slower)}")


if __name__ == "__main__":
    run_benchmark(main, __doc__)

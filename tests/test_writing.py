"""A write that cannot finish leaves the earlier file whole, and none replaces a file that is being read."""

import os
import resource
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import onnx
import pytest
from support.command import Staffa
from support.models import single

COMMANDS = {
    "out/result.stf": ("convert", "model.onnx", "-o", "out/result.stf"),
    "out/result.onnx": ("wrap", "model.onnx", "-o", "out/result.onnx"),
    "out/x.npz": ("run", "model.onnx", "x.npy", "-o", "out"),
}
EARLIER = b"what was there before"


@pytest.fixture(params=COMMANDS)
def result(request, staffa):
    """Each command writes 16 MiB over this file."""
    weights = np.random.default_rng(1).standard_normal(1 << 22, np.float32)
    single("Add", [1], weights)
    np.save("x.npy", weights[:1])
    Path("out").mkdir()
    Path(request.param).write_bytes(EARLIER)
    return Path(request.param)


@pytest.mark.parametrize("room", [0, 5000, 1 << 24])
def test_a_full_disk(staffa, result, room):
    """A limit on a file's size makes `write` fail in the same way, and needs no privilege."""
    message = staffa.error(
        *COMMANDS[str(result)], preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
    )
    assert "cannot write" in message
    assert "File too large" in message
    assert list(Path("out").iterdir()) == [result]
    assert result.read_bytes() == EARLIER


def partial_bytes(result):
    return sum(path.stat().st_size for path in Path("out").rglob("*") if path.is_file() and path != result)


def test_a_kill(staffa, result):
    """The command is stopped again and again, and killed when it is found with a file half written."""
    for _ in range(50):
        result.write_bytes(EARLIER)
        with subprocess.Popen(
            [*staffa.command, *COMMANDS[str(result)]], stdout=subprocess.DEVNULL
        ) as command:
            while True:
                os.kill(command.pid, signal.SIGSTOP)
                if (
                    os.waitid(os.P_PID, command.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT).si_code
                    != os.CLD_STOPPED
                ):
                    break
                if partial_bytes(result) > 0:
                    command.kill()
                    command.wait()
                    assert result.read_bytes() == EARLIER
                    staffa(*COMMANDS[str(result)])
                    assert result.stat().st_size > 1 << 24
                    return
                os.kill(command.pid, signal.SIGCONT)
                time.sleep(0.0005)
    pytest.fail("the command was never found writing")


@pytest.fixture
def sources(staffa):
    """A model with external weights, and samples for it. Afterwards, they must be as they were."""
    single("MatMul", [1, 32], np.ones((32, 32), np.float32))
    Path("out").mkdir()
    onnx.save(onnx.load("model.onnx"), "model.onnx", save_as_external_data=True, location="x.npz")
    Path("samples").mkdir()
    for path in ("x.npy", "samples/a.npy", "samples/b.npy"):
        np.save(path, np.linspace(0, 1, 32, dtype=np.float32)[None])
    np.ones(32, np.float32).tofile("a.raw")
    Path("list.txt").write_text("a.raw\n")
    Path("link").symlink_to("x.npz")
    Path("out/x.npz").write_text("a label\n" * 32)
    Path("libops.so").write_bytes(b"\x7fELF and so on")
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    yield
    assert {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()} == before


@pytest.mark.parametrize(
    "words",
    [
        "convert model.onnx -o x.npz",
        "convert model.onnx -o link",
        "convert model.onnx -o libops.so",
        "wrap model.onnx -o out/../x.npz",
        "quantize model.onnx --calibration samples -o samples/b.npy",
        "quantize model.onnx --calibration samples -o x.npz",
        "quantize model.onnx --calibration x.npy -o x.npy",
        "quantize model.onnx --calibration list.txt -o list.txt",
        "quantize model.onnx --calibration list.txt -o a.raw",
        "run model.onnx x.npy -o .",
        "run model.onnx x.npy --labels out/x.npz -o out",
        "bench model.onnx --runs 1 --trace x.npz",
        "compare model.onnx model.onnx samples --html samples/a.npy",
        "compare model.onnx model.onnx samples --html x.npz",
        "snpe-onnx-to-dlc --input_network model.onnx --output_path x.npz",
        "snpe-onnx-to-dlc --input_network model.onnx --copyright_file list.txt --output_path list.txt",
        "snpe-dlc-quantize --input_dlc model.onnx --input_list list.txt --output_dlc a.raw",
        "snpe-dlc-quantize --input_dlc model.onnx --input_list list.txt --output_dlc list.txt",
        "snpe-dlc-graph-prepare --input_dlc model.onnx --output_dlc model.onnx",
        "snpe-dlc-graph-prepare --input_dlc model.onnx --input_list list.txt --output_dlc list.txt",
        "qairt-converter -i model.onnx -q list.txt -o list.txt",
        "qairt-quantizer -i model.onnx -l list.txt -o a.raw",
        "snpe-dlc-info --input_dlc model.onnx --save x.npz",
    ],
)
def test_no_command_writes_over_what_it_reads(staffa, build, sources, words):
    first, *rest = words.split()
    is_tool = first.startswith(("snpe", "qairt"))
    command = Staffa([build / "bin" / first] if is_tool else [*staffa.command, first])
    assert "would replace" in command.error(*rest, status=2)


@pytest.mark.package
def test_nor_does_the_package(sources):
    import staffa

    for write in (
        lambda: staffa.convert("model.onnx", "x.npz"),
        lambda: staffa.convert("model.onnx").save("link"),
        lambda: staffa.quantize("model.onnx", [np.load("x.npy")], "x.npz"),
        lambda: staffa.quantize("model.onnx", [np.load("x.npy")], "list.txt", encodings="list.txt"),
    ):
        with pytest.raises(staffa.Error, match="would replace"):
            write()

"""A write that cannot finish leaves the earlier file whole."""

import os
import resource
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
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

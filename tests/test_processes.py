"""Forks, Ctrl-C and a shortage of descriptors. Each program runs in a process of its own."""

import resource
import subprocess
import sys
import textwrap

import numpy as np
import pytest
from support.models import Graph

PRELUDE = """
import os, signal, sys, threading, time, warnings
import numpy as np
import staffa

warnings.simplefilter("ignore")
feeds = {"x": np.load("x.npy")}

def in_child(work):
    if os.fork() == 0:
        signal.alarm(100)
        try:
            print(work(), flush=True)
        except staffa.Error as error:
            print(error, flush=True)
        sys.exit()
    assert os.wait()[1] == 0
"""


def lines_of(staffa, program):
    python = type(staffa)([sys.executable, "-c", PRELUDE + textwrap.dedent(program)])
    python.environment = staffa.environment
    return python().stdout.splitlines()


@pytest.mark.package
@pytest.mark.parametrize("runtime", [pytest.param("gpu", marks=pytest.mark.opencl), "dsp"])
def test_a_driver_that_does_not_survive_a_fork_says_so(staffa, build, classifier, runtime):
    staffa.environment |= {
        "LD_LIBRARY_PATH": str(build / "tests" / "device"),
        "MOCK_FASTRPC_TARGET": str(build / "lib" / "staffa" / "libfastrpc_emulator.so"),
    }
    before, inherited, new, fallback, dropped, parent = lines_of(
        staffa,
        f"""
        runs = lambda runtime: staffa.Session("model.stf", runtime).run(None, feeds)[0].shape
        in_child(lambda: runs("{runtime}"))
        sessions = [staffa.Session("model.stf", "{runtime}")]
        (due,) = sessions[0].run(None, feeds)
        in_child(lambda: sessions[0].run(None, feeds))
        in_child(lambda: runs("{runtime}"))
        in_child(lambda: runs("{runtime},cpu"))
        in_child(sessions.clear)
        print(np.array_equal(sessions[0].run(None, feeds)[0], due))
        """,
    )
    assert (before, fallback, dropped, parent) == ("(1, 4)", "(1, 4)", "None", "True")
    for message in (inherited, new):
        assert "was forked from one that had" in message
        assert "spawn" in message


@pytest.mark.package
@pytest.mark.parametrize("runtime", ["cpu", "dsp"])
def test_ctrl_c_ends_a_run_that_would_not_end(staffa, classifier, runtime):
    if runtime == "cpu":
        body = Graph(prefix="body")
        body.input("turn", [], np.int64)
        body.input("more", [], bool)
        body.input("y", [1, 3, 8, 6])
        wide = body.node("Expand", "y", np.array([4000, 3, 8, 6]))
        outputs = [body.node("Identity", "more"), body.node("ReduceMax", body.node("Sin", wide), axes=[0])]
        graph = Graph(x=[1, 3, 8, 6])
        graph.input("turns", [], np.int64)
        graph.node("Loop", "turns", np.array(True), "x", body=body.graph(outputs))
        staffa("convert", graph.save(), "-o", "model.stf")
    staffa.environment["STAFFA_EMULATOR_FAULT"] = "invoke.4@2=hang"
    assert lines_of(
        staffa,
        f"""
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.alarm(100)
        session = staffa.Session("model.stf", "{runtime}")
        run = lambda turns: session.run(None, feeds | ({{"turns": turns}} if "{runtime}" == "cpu" else {{}}))
        due = run(1)
        threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            run(999_999)
        except KeyboardInterrupt:
            print("interrupted", np.array_equal(run(1), due))
        """,
    ) == ["interrupted True"]


@pytest.mark.package
def test_a_session_that_another_thread_is_running_is_an_error_in_a_child(staffa, classifier):
    staffa.environment["STAFFA_EMULATOR_FAULT"] = "invoke.4=stall"
    busy, new = lines_of(
        staffa,
        """
        session = staffa.Session("model.stf", "dsp")
        thread = threading.Thread(target=session.run, args=(None, feeds))
        thread.start()
        while not session._lock.locked():
            pass
        in_child(lambda: session.run(None, feeds))
        thread = threading.Thread(target=session.run, args=(None, feeds))
        thread.start()
        time.sleep(0.3)
        in_child(lambda: staffa.Session("model.stf", "dsp").run(None, feeds)[0].shape)
        """,
    )
    assert "another thread was using this session" in busy
    assert new == "(1, 4)"


@pytest.mark.ffi
def test_running_out_of_descriptors_says_so(staffa, classifier):
    messages = []
    for limit in range(5, 24):
        result = staffa(
            *("run", "model.stf", "x.npy", "--runtime", "dsp"),
            status=[0, 1],
            stdin=subprocess.DEVNULL,
            preexec_fn=lambda limit=limit: resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit)),
        )
        messages += [result.stderr] if result.returncode != 0 else []
    assert 3 < len(messages) < 19
    # The DSP may take the last one, which leaves none to read the sample with.
    causes = ("run out of file descriptors", "sample 'x.npy': cannot read it: Too many open files")
    assert [message for message in messages if not any(cause in message for cause in causes)] == []

import os
from pathlib import Path

import numpy as np
import pytest
from support import models, sweeps
from support.command import Staffa

ROOT = Path(__file__).resolve().parent.parent


def pytest_addoption(parser):
    parser.addoption("--build", default=ROOT / "build", help="the build folder to test")


def pytest_collection_modifyitems(config, items):
    left_out = sweeps.cases_to_leave_out(items)
    config.hook.pytest_deselected(items=left_out)
    items[:] = [item for item in items if item not in left_out]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and (rule := rule_against_skipping(item)):
        report.outcome = "failed"
        report.longrepr = f"{rule}: {report.longrepr}"
    return report


def rule_against_skipping(item):
    if "STAFFA_TEST_DATA" in os.environ:
        return "With STAFFA_TEST_DATA set, nothing may be skipped"
    if "STAFFA_TEST_STRICT" in os.environ and "outside_data" not in item.fixturenames:
        return "With STAFFA_TEST_STRICT set, only a test that needs STAFFA_TEST_DATA may be skipped"
    return None


@pytest.fixture(autouse=True)
def rewind_generators(request):
    """Tests run in any order, so each finds its module's random generator as the import left it."""
    generators = [
        value.bit_generator
        for value in vars(request.module).values()
        if isinstance(value, np.random.Generator)
    ]
    states = [generator.state for generator in generators]
    yield
    for generator, state in zip(generators, states, strict=True):
        generator.state = state


@pytest.fixture(scope="session")
def build(request):
    return ROOT / request.config.getoption("--build")


@pytest.fixture
def staffa(build, tmp_path, monkeypatch):
    """The command. Each test works in an empty folder of its own."""
    monkeypatch.chdir(tmp_path)
    return Staffa([build / "bin" / "staffa"])


@pytest.fixture
def classifier(staffa):
    """Writes `model.onnx`, its 8-bit form `model.stf`, and an input `x.npy`, which it returns."""
    models.classifier().save("model.onnx")
    x = np.random.default_rng(1).uniform(-1, 1, (1, 3, 8, 6)).astype(np.float32)
    np.save("x.npy", x)
    staffa("quantize", "model.onnx", "--calibration", "x.npy", "-o", "model.stf", "--activations", 8)
    return x


@pytest.fixture(scope="session")
def outside_data():
    if "STAFFA_TEST_DATA" not in os.environ:
        pytest.skip("STAFFA_TEST_DATA names no folder of outside models")
    return Path(os.environ["STAFFA_TEST_DATA"])


@pytest.fixture
def with_halves(staffa):
    if "STAFFA_TEST_HALF_OPENCL" not in os.environ:
        pytest.skip("STAFFA_TEST_HALF_OPENCL names no OpenCL driver with half arithmetic")
    prefix = os.environ["STAFFA_TEST_HALF_OPENCL"]
    # Intel's driver needs the newer libstdc++ that comes with it.
    staffa.environment |= {
        "OCL_ICD_VENDORS": f"{prefix}/etc/OpenCL/vendors",
        "LD_LIBRARY_PATH": f"{prefix}/lib",
    }
    return staffa.environment

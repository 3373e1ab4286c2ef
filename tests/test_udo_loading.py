"""Loading a package of user-defined operators, and every way in which that fails."""

import struct
from pathlib import Path

import numpy as np
import pytest
from support import udo
from support.models import Graph, normal
from support.udo import PLAIN, patch

X = normal(np.random.default_rng(0), 1, 3, 4, 5)
VERSION = struct.pack("3I", 0x51A7F00D, 1, 5)
GPU = pytest.param("gpu", marks=pytest.mark.opencl)
LIBRARIES = {"cpu": "ImplCpu", "gpu": "ImplGpu", "dsp": "ImplDsp"}


@pytest.fixture(autouse=True)
def plain(staffa, build):
    udo.copy_plain_package(build)
    np.save("x.npy", X)
    staffa.environment["PLAIN_LOG"] = "calls.txt"


def one_node(op="Copy", **attributes):
    graph = Graph(x=X.shape)
    graph.node(f"vendor.{op}", "x", name="y", **attributes)
    return udo.save(graph, y=list(X.shape))


def failure(staffa, runtime="cpu", library=PLAIN):
    return staffa.error("run", "model.onnx", "x.npy", "--udo", library, "--runtime", runtime)


def calls():
    lines = Path("calls.txt").read_text().splitlines()
    Path("calls.txt").unlink()
    return lines


@pytest.mark.parametrize("minor", [5, 6])
@pytest.mark.parametrize("runtime", ["cpu", "reference", GPU, "dsp"])
def test_a_plain_package_with_junk_in_its_unset_fields_runs(staffa, runtime, minor):
    # With 6, the DSP's library still accepts only the infrastructure of 1.5.
    patch("Reg", VERSION, struct.pack("3I", 0x51A7F00D, 1, minor))
    y = staffa.output(one_node(), "x.npy", "--udo", PLAIN, "--runtime", runtime)
    np.testing.assert_array_equal(y, X.astype(np.float16) if runtime == "gpu" else X)
    nodes = staffa.json("bench", "model.onnx", "--udo", PLAIN, "--runtime", runtime, "--runs", 1)["nodes"]
    assert [node["runtime"] for node in nodes if node["op"] == "Copy"] == [runtime]


def test_the_calls_come_in_order_and_a_library_is_initialised_once(staffa):
    staffa("run", one_node(), "x.npy", "--udo", PLAIN, "--udo", f"./{PLAIN}")
    assert calls() == [
        *("Reg init", "Reg getVersion", "Reg getRegInfo", "Reg getVersion", "Reg getRegInfo", "Reg validate"),
        *(
            f"ImplCpu {name}"
            for name in ("init", "getVersion", "getImpInfo", "createOpFactory", "createOperation")
        ),
        *(f"ImplCpu {name}" for name in ("execute", "releaseOp", "releaseOpFactory", "terminate")),
        "Reg terminate",
    ]


@pytest.mark.parametrize("runtime", ["cpu", "dsp"])
def test_two_models_share_a_package_and_new_shapes_get_new_operations(staffa, runtime):
    graph = Graph(x=["n", 3, 4, 5])
    graph.node("vendor.Copy", graph.node("vendor.Copy", "x", name="a"), name="y")
    udo.save(graph, a=["n", 3, 4, 5], y=["n", 3, 4, 5])
    np.save("two.npy", np.concatenate([X, -X]))
    flags = ("--udo", PLAIN, "--runtime", runtime)
    staffa("run", "model.onnx", "x.npy", "two.npy", "-o", "out", *flags)
    np.testing.assert_array_equal(np.load("out/two.npz")["y"], np.load("two.npy"))
    layers = staffa.json("compare", "model.onnx", "model.onnx", "x.npy", "--runtime-a", runtime, *flags)[
        "layers"
    ]
    assert layers[-1]["identical"]
    if runtime == "dsp":
        assert staffa.json("bench", "model.onnx", "x.npy", *flags)["dsp"]["calls"] == 1


@pytest.mark.opencl
def test_gpu_programs_are_cached_between_nodes_and_processes(staffa):
    graph = Graph(x=X.shape)
    graph.node("vendor.Copy", graph.node("vendor.Copy", "x", name="a"), name="y")
    udo.save(graph, a=list(X.shape), y=list(X.shape))
    staffa.environment["STAFFA_CACHE"] = "cache"

    def lookups():
        staffa("run", "model.onnx", "x.npy", "--udo", PLAIN, "--runtime", "gpu")
        return [line.split(" ", 1)[1] for line in calls() if line.endswith(("hit", "miss", "code", "kernel"))]

    assert lookups() == ["miss", "hit"]
    assert lookups() == ["hit", "hit"]
    patch("ImplGpu", b"*x = 1;", b"*x = 2;")
    assert lookups() == ["miss", "hit"]


@pytest.mark.parametrize("runtime", ["cpu", "dsp"])
def test_the_library_beside_the_registration_comes_before_the_search_path(staffa, runtime):
    name = f"libUdoPlain{LIBRARIES[runtime]}.so"
    Path("elsewhere").mkdir()
    staffa.environment |= dict.fromkeys(
        ["LD_LIBRARY_PATH", "ADSP_LIBRARY_PATH"], str(Path("elsewhere").resolve())
    )
    Path("elsewhere", name).write_text("not a library")
    run = ("run", one_node(), "x.npy", "--udo", PLAIN, "--runtime", runtime)
    staffa(*run)
    Path("plain", name).replace(Path("elsewhere", name))
    staffa(*run)


def test_a_dsp_library_is_found_where_snpe_builds_it(staffa):
    Path("dsp_v66").mkdir()
    Path("plain/libUdoPlainImplDsp.so").rename("dsp_v66/libUdoPlainImplDsp.so")
    np.testing.assert_array_equal(staffa.output(one_node(), "x.npy", "--udo", PLAIN, "--runtime", "dsp"), X)


def test_a_missing_registration_library(staffa):
    one_node()
    assert "UDO library 'absent.so': it cannot be loaded: absent.so: cannot open" in failure(
        staffa, library="absent.so"
    )
    message = failure(staffa, library="plain/libUdoPlainImplCpu.so")
    assert "does not export SnpeUdo_initRegLibrary. Name the package's registration library" in message


@pytest.mark.parametrize("runtime", ["cpu", GPU, "dsp"])
def test_a_missing_implementation_library(staffa, runtime):
    name = f"libUdoPlain{LIBRARIES[runtime]}.so"
    Path("plain", name).unlink()
    one_node()
    message = failure(staffa, runtime)
    assert (
        f"node 'y' (Copy): not on {runtime}: operator 'Copy' of package 'Plain' on the {runtime.upper()}: "
        in message
    )
    assert f"'{name}' is not beside the registration library, in '{Path('plain').resolve()}'" in message


@pytest.mark.parametrize(
    ("library", "runtime", "symbol"),
    [
        *(("Reg", "cpu", symbol) for symbol in ("getVersion", "getRegInfo", "validateOperation")),
        *(("ImplCpu", "cpu", symbol) for symbol in ("getVersion", "createOperation", "executeOp")),
        *(("ImplDsp", "dsp", symbol) for symbol in ("getVersion", "queryOperation", "executeOp")),
    ],
)
def test_a_missing_symbol(staffa, library, runtime, symbol):
    patch(library, f"SnpeUdo_{symbol}".encode(), f"Missing_{symbol}".encode())
    one_node()
    assert f"libUdoPlain{library}.so': it does not export SnpeUdo_{symbol}\n" in failure(staffa, runtime)


@pytest.mark.parametrize(("library", "runtime"), [("Reg", "cpu"), ("ImplCpu", "cpu"), ("ImplDsp", "dsp")])
@pytest.mark.parametrize(("major", "minor"), [(2, 5), (1, 3)])
def test_a_wrong_version(staffa, library, runtime, major, minor):
    patch(library, VERSION, struct.pack("3I", 0x51A7F00D, major, minor))
    one_node()
    assert (
        f"{library}.so': it is built for version {major}.{minor} of the UDO API, and Staffa loads 1.5 and 1.6"
        in failure(staffa, runtime)
    )


@pytest.mark.parametrize("runtime", ["cpu", "dsp"])
def test_a_qnn_package(staffa, runtime):
    patch(LIBRARIES[runtime], b"SnpeUdo_initImplLibrary", b"PlainInterfaceProvider\0")
    one_node()
    assert "SnpeUdo_initImplLibrary, so it looks like a QNN op package, as SNPE 2.x generates" in failure(
        staffa, runtime
    )


def test_a_dsp_library_that_imports_what_the_dsp_lacks(staffa):
    patch("ImplDsp", b"strcmp\0", b"erfinv\0")
    one_node()
    assert "the DSP cannot load it: 'undefined symbol erfinv'" in failure(staffa, "dsp")


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        (1, "the library is for another core (SNPE_UDO_WRONG_CORE)"),
        (2, "an argument is not valid (SNPE_UDO_INVALID_ARGUMENT)"),
        (3, "it does not support what was asked (SNPE_UDO_UNSUPPORTED_FEATURE)"),
        (4, "it ran out of memory (SNPE_UDO_MEM_ALLOC_ERROR)"),
        (
            100,
            "it has no operator of this type, with these tensors and parameters (SNPE_UDO_WRONG_OPERATION)",
        ),
        (101, "the operator does not run on this core (SNPE_UDO_WRONG_CORE_TYPE)"),
        (102, "the number of parameters is wrong (SNPE_UDO_WRONG_NUM_OF_PARAMS)"),
        (103, "a tensor has the wrong dimensions (SNPE_UDO_WRONG_NUM_OF_DIMENSIONS)"),
        (104, "the number of inputs is wrong (SNPE_UDO_WRONG_NUM_OF_INPUTS)"),
        (105, "the number of outputs is wrong (SNPE_UDO_WRONG_NUM_OF_OUTPUTS)"),
        (106, "a program is not in the GPU's cache (SNPE_UDO_PROGRAM_CACHE_NOT_FOUND)"),
        (-1, "it failed for a reason of its own (SNPE_UDO_UNKNOWN_ERROR)"),
        (77, "it failed, with a code that the interface lacks (77)"),
    ],
)
def test_each_error_code_is_a_sentence(staffa, code, cause):
    one_node(execute_code=code)
    assert (
        f"node 'y' (Copy): operator 'Copy' of package 'Plain' on the CPU: SnpeUdo_executeOp says that {cause}"
        in failure(staffa)
    )


@pytest.mark.parametrize("runtime", ["cpu", GPU, "dsp"])
@pytest.mark.parametrize(
    ("setting", "entry"),
    [
        ("factory_code", "createOpFactory"),
        ("operation_code", "createOperation"),
        ("execute_code", "executeOp"),
    ],
)
def test_each_step_names_its_failure_and_releases_what_was_made(staffa, runtime, setting, entry):
    one_node(**{setting: 4})
    assert (
        f"node 'y' (Copy): operator 'Copy' of package 'Plain' on the {runtime.upper()}: SnpeUdo_{entry} says"
        in failure(staffa, runtime)
    )
    if runtime != "dsp":
        releases = [line.split()[1] for line in calls() if "release" in line]
        assert (
            releases
            == ["releaseOp", "releaseOpFactory"][
                {"createOpFactory": 2, "createOperation": 1, "executeOp": 0}[entry] :
            ]
        )


@pytest.mark.parametrize(
    ("op", "attributes", "reason"),
    [
        ("Softmax", {}, "the package has no kernel for this core"),
        (
            "Copy",
            {"refused_on": 4, "verdict": 103},
            "SnpeUdo_validateOperation says that a tensor has the wrong",
        ),
        ("Copy", {"dsp_verdict": 102}, "SnpeUdo_validateOperation says that the number of parameters"),
    ],
)
def test_a_core_that_does_not_take_the_node_follows_the_runtime_order(staffa, op, attributes, reason):
    one_node(op, **attributes)
    assert reason in failure(staffa, "dsp")
    flags = ("--udo", PLAIN, "--runtime", "dsp,cpu")
    np.testing.assert_array_equal(staffa.output("model.onnx", "x.npy", *flags), X)
    (node,) = (node for node in staffa.json("info", "model.onnx", *flags)["nodes"] if node["op"] == op)
    assert node["runtime"] == "cpu"
    assert reason in node["reason"]


@pytest.mark.parametrize(
    ("op", "attributes", "cause"),
    [
        (
            "Qmn",
            {},
            "it asks for Qm.n quantisation (SNPE_UDO_QUANTIZATION_QMN), which the interface does not define",
        ),
        ("Pair", {}, "it has 2 inputs and 2 outputs, but the node has 1 and 1"),
        (
            "Copy",
            {"coded": 0x101},
            "it takes FIXED_8, and tensor 'x' has no encoding; quantise the model first",
        ),
        (
            "Copy",
            {"bytes_short": 180},
            "it gives output 0 only 60 bytes, too few for its dimensions in FLOAT_32",
        ),
        ("Shift", {}, "the D32 layout is for up to 4 dimensions of bytes, not FLOAT_32"),
    ],
)
def test_what_a_dsp_library_cannot_have(staffa, op, attributes, cause):
    one_node(op, **attributes)
    assert cause in failure(staffa, "dsp")


def test_a_model_never_loads_a_library_itself(staffa):
    one_node()
    assert "Staffa has no such operator" in staffa.error("run", "model.onnx", "x.npy")
    staffa("convert", "model.onnx", "--udo", PLAIN, "-o", "model.stf")
    assert b".so" not in Path("model.stf").read_bytes()
    calls()
    staffa.environment["LD_LIBRARY_PATH"] = str(Path("plain").resolve())
    staffa("info", "model.stf")
    assert (
        "it is an operator of the package 'Plain'; name that one's registration library with --udo"
        in staffa.error("run", "model.stf", "x.npy")
    )
    assert not Path("calls.txt").exists()
    np.testing.assert_array_equal(staffa.output("model.stf", "x.npy", "--udo", "libUdoPlainReg.so"), X)


def test_two_packages_with_one_operator(staffa):
    Path("other,1.so").write_bytes(Path(PLAIN).read_bytes())
    one_node()
    message = staffa.error("run", "model.onnx", "x.npy", "--udo", "other,1.so", "--udo", f"{PLAIN},{PLAIN}")
    assert "libUdoPlainReg.so' have the operator 'Copy'; give only one" in message


@pytest.mark.package
def test_python_loads_a_package():
    import staffa

    config = udo.write_config(
        {"type": "Copy", "inputs": [udo.on_cores("FIXED_8")], "outputs": [udo.on_cores("FIXED_8")]}
    )
    np.testing.assert_array_equal(staffa.Session(one_node(), udo=PLAIN).run(None, {"x": X})[0], X)
    model = staffa.quantize("model.onnx", [X], udo=[Path(PLAIN)], udo_config=config, ranges="min-max")
    with pytest.warns(UserWarning, match="under QEMU"):
        session = staffa.Session(model, "dsp")
    np.testing.assert_allclose(session.run(None, {"x": X})[0], X, atol=np.ptp(X) / 255)
    assert [node.runtime for node in session.get_placement() if node.op == "Copy"] == ["dsp"]
    with pytest.raises(staffa.Error, match="cannot be loaded"):
        staffa.convert("model.onnx", udo="absent.so")

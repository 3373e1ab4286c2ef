"""Models on the OpenCL backend. Where no GPU is installed, they run on PoCL."""

import numpy as np
import pytest
from support import models
from support.models import Graph, decibels, expect_on_gpu, layers, normal, oracle, single

from bench import cpu_models

pytestmark = pytest.mark.opencl

UNARY = (
    "Abs Acos Acosh Asin Asinh Atan Atanh Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu HardSigmoid HardSwish "
    "LeakyRelu Log Mish Neg Reciprocal Round Selu Shrink Sigmoid Sign Sin Sinh Softplus Softsign Sqrt "
    "Swish Tan Tanh ThresholdedRelu"
)
BINARY = "Add Sub Mul Div Pow PRelu Max Min Equal Less LessOrEqual Greater GreaterOrEqual"


@pytest.fixture(params=["images", "buffers", "wide"])
def kernels(request, staffa):
    staffa.environment["STAFFA_GPU_KERNELS"] = request.param


def methods(staffa, model, runtime="gpu"):
    report = staffa.json("bench", model, "--runtime", runtime, "--runs", 1)
    return {node["name"]: node["method"] for node in report["nodes"] if node["op"] != "Transpose"}


@pytest.mark.parametrize("seed", range(3))
def test_random_network(staffa, kernels, seed):
    expect_on_gpu(staffa, "model.onnx", models.random_network(seed))


@pytest.mark.large
@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[] if name == "MobileNetV2" else pytest.mark.slow)
        for name in cpu_models.CLASSIFIERS
    ],
)
def test_classifier(staffa, name):
    expect_on_gpu(staffa, "model.onnx", cpu_models.CLASSIFIERS[name]())


@pytest.mark.parametrize("count", [48, 47], ids=["in vectors", "one by one"])
def test_every_formula(staffa, count):
    special = [0, -0.0, 0.5, -0.5, 1, -1, 1.5, 2.5, -3, 3, 30, -30, 100, -100, 1e-5, -1e-5, np.nan]
    rng = np.random.default_rng(0)
    x = np.concatenate([np.float32(special), normal(rng, count - len(special), deviation=2)])
    graph = Graph(24)
    feeds = graph.feed(x=x, z=np.where(np.arange(count) % 5 == 0, x, rng.permutation(x)))
    names = [graph.node(op, "x", name=op) for op in UNARY.split()]
    names += [graph.node(op, "x", "z", name=op) for op in BINARY.split()]
    names += [graph.node(op, "Less", graph.node("Cast", "x", to=9), name=op) for op in ("And", "Or", "Xor")]
    names += [
        graph.node("Gelu", "x", approximate="tanh", name="TanhGelu"),
        graph.node("Mod", "x", "z", fmod=1, name="FMod"),
        graph.node("Where", "Less", "x", "z", name="Where"),
        graph.node("Cast", "Less", to=1, name="Cast"),
        graph.node("Clip", "x", np.float32(-0.7), np.float32(2), name="Clip"),
    ]
    due = staffa.outputs(graph.save(outputs=names), feeds, "--runtime", "reference")
    for name, array in staffa.outputs("model.onnx", feeds, "--runtime", "gpu-fp32").items():
        # OpenCL allows its functions up to 16 units in the last place.
        np.testing.assert_allclose(array, due[name], rtol=16 * 2**-23, atol=2e-7, strict=True, err_msg=name)


def composite(op, rng):
    """A model of operators that become several launches, and its inputs."""
    graph = Graph(21)
    feeds = graph.feed(x=normal(rng, 2, 12, 7, 9))
    if op == "ConvTranspose":
        graph.node(
            op, "x", normal(rng, 12, 5, 3, 4), normal(rng, 10), strides=[2, 3], pads=[1, 0, 0, 2], group=2
        )
    elif op == "live weights":
        feeds |= graph.feed(w=normal(rng, 6, 12, 3, 2), b=normal(rng, 6))
        graph.node("Conv", "x", "w", "b")
    elif op == "live indices":
        feeds |= graph.feed(at=np.array([[6, -7], [0, 3]]))
        graph.node("Gather", "x", "at", axis=2)
    elif op == "Resize":
        graph.node(op, "x", "", np.float32([1, 1, 2.5, 0.6]), mode="linear")
    elif op == "Pad":
        graph.node(op, "x", np.array([0, 0, 2, 1, 0, 0, 0, 3]), mode="reflect")
    elif op.endswith("Normalization"):
        graph.node(op, "x", *normal(rng, 2, 12), **({"num_groups": 3} if op.startswith("Group") else {}))
    elif op == "LogSoftmax":
        graph.node(op, "x", axis=1)
    else:
        graph.node(op, "x", np.array([0, 2] if op == "ReduceProd" else [1, 3]))
    return graph.save(), feeds


@pytest.mark.parametrize(
    "op",
    [
        *("ConvTranspose", "live weights", "live indices", "Resize", "Pad", "LogSoftmax"),
        *("InstanceNormalization", "GroupNormalization"),
        *("ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceProd", "ReduceL2"),
    ],
)
def test_composite_operator(staffa, op):
    staffa.environment |= {"STAFFA_GPU_KERNELS": "images", "STAFFA_GPU_HALVES": "all"}
    expect_on_gpu(staffa, *composite(op, np.random.default_rng(0)))


def test_a_wrong_index_is_an_error(staffa):
    model, feeds = composite("live indices", np.random.default_rng(0))
    np.savez("wrong.npz", x=feeds["x"], at=np.array([[0, 1], [2, 7]]))
    assert "the index 7 is out of range" in staffa.error("run", model, "wrong.npz", "--runtime", "gpu")


def test_a_residual_sum_and_an_activation_run_in_the_convolution(staffa, kernels):
    rng = np.random.default_rng(0)
    graph = Graph(x=[1, 8, 5, 5])
    x = graph.node("Conv", "x", normal(rng, 8, 8, 3, 3), pads=[1] * 4, name="first")
    y = graph.node("Conv", x, normal(rng, 8, 8, 1, 1), name="second")
    graph.node("HardSwish", graph.node("Add", y, x, name="sum"), name="activation")
    expect_on_gpu(staffa, graph.save(), {"x": normal(rng, 1, 8, 5, 5)})
    assert methods(staffa, "model.onnx") == {
        "first": "conv",
        "second": "conv",
        "sum": "fused",
        "activation": "fused",
    }


def test_pixel_shuffle_of_a_large_image_stays_on_the_gpu(staffa, kernels):
    graph = Graph(x=[1, 12, 540, 960])
    x = graph.node("Reshape", "x", np.array([1, 3, 2, 2, 540, 960]))
    graph.node("Reshape", graph.node("Transpose", x, perm=[0, 1, 4, 2, 5, 3]), np.array([1, 3, 1080, 1920]))
    feeds = {"x": np.random.default_rng(0).integers(0, 256, (1, 12, 540, 960)).astype(np.float32)}
    assert {node["runtime"] for node in layers(staffa, graph.save(), "--runtime", "gpu")} == {"gpu"}
    np.testing.assert_equal(
        staffa.outputs("model.onnx", feeds, "--runtime", "gpu"), oracle("model.onnx", feeds)
    )


def test_a_written_out_layer_norm_squares_in_float32(staffa, kernels):
    model, feeds = models.wide_layer_norm()
    assert decibels(staffa.output(model, feeds, "--runtime", "gpu"), oracle(model, feeds)["y"]) > 60


def test_with_halves_everywhere_gpu_stores_them_and_gpu_fp32_does_not(staffa):
    staffa.environment["STAFFA_GPU_HALVES"] = "all"
    model = single("Neg", [2])
    feeds = {"x": np.float32([2049.5, 1 + 2**-12])}
    for runtime, due in {
        "GPU": [2050, 1],
        "GPU_FLOAT32_16_HYBRID": [2050, 1],
        "gpu-fp32": feeds["x"],
    }.items():
        np.testing.assert_array_equal(-staffa.output(model, feeds, "--runtime", runtime), due)


def test_a_quantised_model_runs_in_floats(staffa, classifier):
    nodes = layers(staffa, "model.stf", "--runtime", "gpu")
    assert {(node["runtime"], node["fixed_point"]) for node in nodes} == {("gpu", False)}
    due = staffa.output("model.stf", "x.npy", "--runtime", "cpu-fp32")
    assert decibels(staffa.output("model.stf", "x.npy", "--runtime", "gpu-fp32"), due) > 80


def three_way_model(staffa, side):
    """The DSP cannot take live weights, and neither it nor the GPU a scatter that adds."""
    rng = np.random.default_rng(0)
    graph = Graph()
    feeds = graph.feed(x=normal(rng, 1, 32, side, side), weights=normal(rng, 32, 32, 3, 3))
    x = graph.node("Conv", "x", normal(rng, 32, 32, 1, 1), name="first")
    x = graph.node("Conv", x, "weights", name="live")
    x = graph.node("ScatterND", x, np.array([[0]]), x, reduction="add", name="sum")
    graph.node("Conv", x, normal(rng, 8, 32, 1, 1), name="y")
    return staffa.quantize(graph.save(), feeds), feeds


def placed_on_all_three(staffa, model):
    nodes = layers(staffa, model, "--runtime", "dsp,gpu,cpu")
    return {node["name"]: node for node in nodes if node["op"] != "Transpose"}


def test_one_model_is_split_over_all_three(staffa):
    model, feeds = three_way_model(staffa, 40)
    nodes = placed_on_all_three(staffa, model)
    places = {name: node["runtime"] for name, node in nodes.items()}
    assert places == {"first": "dsp", "live": "gpu", "sum": "cpu", "y": "dsp"}
    assert "not on dsp: it computes in float32" in nodes["live"]["reason"]
    assert "not on gpu: the GPU's scatters only replace" in nodes["sum"]["reason"]
    # In float32 only the borders could differ. Halves would also move some codes to their neighbours.
    split = staffa.output(model, feeds, "--runtime", "dsp,gpu-fp32,cpu")
    assert decibels(split, staffa.output(model, feeds)) > 40

    report = staffa.json("bench", model, "--runtime", "dsp,gpu,cpu")
    assert report["dsp"]["calls"] == 2
    assert [node["ms"] > 0 for node in report["nodes"] if node["runtime"] == "gpu"] == [True]


def test_a_small_island_goes_to_the_cpu_and_says_why(staffa):
    model, feeds = three_way_model(staffa, 5)
    live = placed_on_all_three(staffa, model)["live"]
    assert live["runtime"] == "cpu"
    assert "not on gpu: it is an island there" in live["reason"]
    np.testing.assert_equal(
        staffa.outputs(model, feeds, "--runtime", "dsp,gpu,cpu"), staffa.outputs(model, feeds)
    )


def test_gpu_alone_means_no_fallback(staffa):
    message = staffa.error("bench", single("CumProd", [4], np.int64(0), opset=26), "--runtime", "gpu")
    assert "node 'y' (CumProd): not on gpu: the GPU has no kernel for it" in message
    assert "--runtime gpu,cpu" in message

"""What `staffa compare` takes an output for, and the figures that it gives for each kind."""

import numpy as np
import pytest
from support.models import Graph, normal, write_samples

SIDE = 96
STRIDES = np.concatenate([np.full((SIDE // stride) ** 2, stride) for stride in (8, 16, 32)])[:, None]
CELLS = np.concatenate([np.indices((SIDE // stride,) * 2)[::-1].reshape(2, -1).T for stride in (8, 16, 32)])


def arguments(a, b):
    """Of a comparison between two models whose output "y" is `a` in the first and `b` in the second."""
    feeds = {"image": np.zeros((1, 3, SIDE, SIDE), np.float32), "a": a, "b": b}
    for name in "ab":
        graph = Graph()
        graph.feed(**feeds)
        graph.node("Max", name, name, name="y")
        graph.save(f"{name}.onnx")
    write_samples([feeds])
    return "compare", "a.onnx", "b.onnx", "samples"


def judged(staffa, a, b, *flags):
    return staffa.json(*arguments(a, b), *flags)["outputs"][0]


def softmax(x, axis):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def noisy_pair(*shape, deviation=1):
    rng = np.random.default_rng(0)
    a = normal(rng, *shape, deviation=deviation)
    return a, a + normal(rng, *shape, deviation=0.3 * deviation)


@pytest.mark.parametrize(("shape", "axis"), [((50, 10), 1), ((50, 10, 1, 1), 1), ((2, 25, 10), 2)])
def test_top_1_agreement(staffa, shape, axis):
    a, b = (softmax(x, axis) for x in noisy_pair(*shape))
    due = np.mean(a.argmax(axis) == b.argmax(axis))
    output = judged(staffa, a, b)
    assert 0 < due < 1
    assert (output["kind"], output["top1_agreement"], output["predictions"]) == ("classes", due, 50)
    assert f"Top-1 agreement is {100 * due:.1f}%" in staffa(*arguments(a, b)).stdout


def overlap(a, b):
    return np.sum(a & b) / np.sum(a | b)


@pytest.mark.parametrize("shape", [(1, 1, 40, 48), (1, 40, 48, 1)])
def test_a_mask_of_logits_or_of_probabilities(staffa, shape):
    a, b = noisy_pair(*shape, deviation=8)
    for pair in ((a, b), (1 / (1 + np.exp(-a)), 1 / (1 + np.exp(-b)))):
        output = judged(staffa, *pair)
        assert (output["kind"], output["mask_iou"]) == ("mask", pytest.approx(overlap(a > 0, b > 0)))
        assert output["pixel_agreement"] == pytest.approx(np.mean((a > 0) == (b > 0)))


@pytest.mark.parametrize(("shape", "axis"), [((1, 5, 40, 48), 1), ((1, 40, 48, 5), 3)])
def test_a_mask_of_several_classes(staffa, shape, axis):
    scores = noisy_pair(*shape)
    a, b = (x.argmax(axis) for x in scores)
    due = np.mean([overlap(a == label, b == label) for label in range(5)])
    assert judged(staffa, *scores)["mask_iou"] == pytest.approx(due)
    assert judged(staffa, a, b)["mask_iou"] == pytest.approx(due)


def head(layout, detections):
    """Each detection is a centre, a size, a class and a score. All other candidates score 0."""
    boxes = np.hstack([(CELLS + 0.5) * STRIDES, STRIDES, STRIDES]).astype(np.float64)
    scores = np.zeros((len(boxes), 3))
    for index, (*box, label, score) in enumerate(detections):
        boxes[40 * index], scores[40 * index, label] = box, score
    if layout == "yolov8":
        return np.ascontiguousarray(np.hstack([boxes, scores]).T[None], np.float32)
    if layout == "yolox":
        boxes = np.hstack([boxes[:, :2] / STRIDES - CELLS, np.log(boxes[:, 2:] / STRIDES)])
    return np.float32(np.hstack([boxes, np.sqrt(scores.max(1, keepdims=True)), np.sqrt(scores)])[None])


IN_A = [
    (20, 20, 20, 10, 0, 0.9),
    (21, 20, 20, 10, 0, 0.8),  # The first suppresses it.
    (60, 60, 30, 30, 1, 0.7),
    (20, 70, 10, 10, 2, 0.6),
    (80, 10, 10, 10, 2, 0.2),  # Under the threshold.
]
IN_B = [
    (22, 20, 20, 10, 0, 0.9),  # It overlaps by 18/22.
    (80, 80, 10, 10, 0, 0.5),  # A has none here.
    (60, 60, 30, 30, 1, 0.6),
    (20, 70, 10, 10, 1, 0.6),  # Of another class.
    (80, 10, 10, 10, 2, 0.2),
]


def box_figures(output):
    return [output[key] for key in ("kind", "boxes_a", "boxes_b", "matched_boxes", "box_iou")]


@pytest.mark.parametrize("layout", ["yolov5", "yolov8", "yolox"])
def test_matched_boxes(staffa, layout):
    pair = head(layout, IN_A), head(layout, IN_B)
    output = judged(staffa, *pair)
    assert box_figures(output) == [layout, 3, 4, 2, pytest.approx((18 / 22 + 1) / 2)]
    assert output["meaning"].endswith("head with 3 classes")
    lower = judged(staffa, *pair, "--score-threshold", 0.1)
    assert box_figures(lower) == [layout, 4, 5, 3, pytest.approx((18 / 22 + 2) / 3)]
    assert "B matches 2 of A's 3 boxes, with a mean IoU of 0.909" in staffa(*arguments(*pair)).stdout


def test_a_transposed_head_and_one_with_key_points(staffa):
    pair = head("yolov8", IN_A), head("yolov8", IN_B)
    due = box_figures(judged(staffa, *pair))
    transposed = judged(staffa, *(x.transpose(0, 2, 1).copy() for x in pair), "--output-kind", "y=yolov8")
    assert (box_figures(transposed), transposed["stated"]) == (due, True)
    result = staffa.json(*arguments(*(np.hstack([x, x[:, :2]]) for x in pair)))
    assert box_figures(result["outputs"][0]) == due
    assert [part["part"] for part in result["causes"][0]["parts"]] == ["boxes", "scores", "other values"]


@pytest.mark.parametrize(
    "make",
    [
        lambda rng: rng.random((1, 1, 64, 64), np.float32),
        lambda rng: rng.random((1, 3, 64, 64), np.float32),
        lambda rng: normal(rng, 1, 64, 40, 40),
        lambda rng: normal(rng, 1, 128, 64, deviation=5),
        lambda rng: rng.random((1, 200, 4), np.float32),
        lambda rng: normal(rng, 1, 1),
    ],
    ids=["grey picture", "colour picture", "features", "sequence", "corners", "one number"],
)
def test_other_outputs_are_plain_values(staffa, make):
    a = make(np.random.default_rng(0))
    output = judged(staffa, a, a * np.float32(1.01))
    assert (output["kind"], output["stated"], output["sqnr_db"]) == ("values", False, pytest.approx(40, 1e-3))


def test_stating_a_kind(staffa):
    a, b = noisy_pair(1, 6, 8)
    assert judged(staffa, a, b, "--output-kind", "classes")["predictions"] == 6
    named = judged(staffa, a, b, "--output-kind", "y=mask", "--output-kind", "classes")
    assert named["mask_iou"] == pytest.approx(overlap(a > 0, b > 0))
    for kind, message in (
        ("boxes", "one of values, classes, mask, yolov5, yolov8, yolox, not 'boxes'"),
        ("z=mask", "'z', but the outputs that both models have are: y"),
        ("yolov5", "output 'y': to be taken for yolov5 it needs the shape [batch, boxes, 5 + classes]"),
    ):
        assert message in staffa.error(*arguments(a, b), "--output-kind", kind, status=2)

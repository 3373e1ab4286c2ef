"""What the tests of networks on the matrix unit share."""

import numpy as np

from .models import Graph, normal


class Network(Graph):
    """It reads one image, "x", and has seeded weights."""

    def __init__(self, *shape):
        super().__init__(21, x=list(shape))
        self.rng = np.random.default_rng(0)
        self.feeds = {"x": normal(self.rng, *shape)}

    def conv(self, x, outputs, inputs, side=1, **attributes):
        """It keeps the image's size. `inputs` counts the channels of one group."""
        weights = normal(self.rng, outputs, inputs, side, side, deviation=inputs**-0.5 / side)
        bias = normal(self.rng, outputs, deviation=0.2)
        return self.node("Conv", x, weights, bias, pads=[side // 2] * 4, **attributes)

    def slice(self, x, axis, start, end, step=1):
        return self.node("Slice", x, *np.int64([[start], [end], [axis], [step]]))

    def quantized(self, staffa, bits=8, outputs=None):
        """The model and its sample."""
        return staffa.quantize(self.save(outputs=outputs), self.feeds, bits=bits), "calibration.npz"


def report_of(staffa, model, sample, *flags, runtime="dsp"):
    return staffa.json("bench", model, sample, "--runtime", runtime, "--runs", 1, *flags)


def checked_report(staffa, model, sample, *flags, runtime="dsp"):
    """What `bench` says of a model, once it has given the bytes of `cpu`."""
    due = staffa.outputs(model, sample, *flags)
    for name, array in staffa.outputs(model, sample, *flags, "--runtime", runtime).items():
        np.testing.assert_array_equal(array, due[name], strict=True, err_msg=name)
    return report_of(staffa, model, sample, *flags, runtime=runtime)


def methods_of(report):
    """Those of the convolutions. Each format has its own name for one."""
    return [node["method"] for node in report["nodes"] if node["op"].startswith("Conv")]


def expect_on_unit(report):
    assert set(methods_of(report)) == {"hmx"}, report["nodes"]
    assert report["dsp"]["matrix_multiplies"] > 0

"""A model of one MatMul or Conv, run by CLBlast. As in a session, only the weights stay on the device."""

import ctypes
import os
from ctypes import c_float, c_size_t, c_void_p
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

ROW_MAJOR, NOT_TRANSPOSED, CROSS_CORRELATION = 101, 111, 151


def first_device(opencl: Any) -> Any:
    """The one that Staffa takes."""
    devices = [device for platform in opencl.get_platforms() for device in platform.get_devices()]
    named = [device for device in devices if os.environ.get("STAFFA_GPU_DEVICE", "") in device.name]
    return min(named, key=lambda device: not device.type & opencl.device_type.GPU)


class Layer:
    def __init__(self, opencl: Any, model: str, feeds: dict[str, Any]) -> None:
        graph = onnx.load(model).graph
        (node,) = graph.node
        (self.x,) = feeds.values()
        (weights,) = map(numpy_helper.to_array, graph.initializer)
        self.y = np.empty([size.dim_value for size in graph.output[0].type.tensor_type.shape.dim], np.float32)
        self.opencl = opencl
        self.context = opencl.Context([first_device(opencl)])
        self.queue = opencl.CommandQueue(self.context)
        flags = opencl.mem_flags.READ_WRITE | opencl.mem_flags.COPY_HOST_PTR
        self.buffers = [
            opencl.Buffer(self.context, flags, hostbuf=array) for array in (self.x, weights, self.y)
        ]
        x, w, y = ([c_void_p(buffer.int_ptr), c_size_t(0)] for buffer in self.buffers)

        library = ctypes.CDLL("libclblast.so.1")
        self.arguments: list[Any]
        if node.op_type == "MatMul":
            rows, depth, columns = map(c_size_t, (len(self.x), *weights.shape))
            self.routine = library.CLBlastSgemm
            self.arguments = [ROW_MAJOR, NOT_TRANSPOSED, NOT_TRANSPOSED, rows, columns, depth, c_float(1)]
            self.arguments += [*x, depth, *w, columns, c_float(0), *y, columns]
        else:
            given = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
            window = (*weights.shape[2:], *given["pads"][:2], *given["strides"], 1, 1)
            sizes = map(c_size_t, (*self.x.shape[1:], *window, len(weights), len(self.x)))
            self.routine = library.CLBlastSconvgemm
            self.arguments = [CROSS_CORRELATION, *sizes, *x, *w, *y]

    def run(self) -> Any:
        self.opencl.enqueue_copy(self.queue, self.buffers[0], self.x, is_blocking=False)
        status = self.routine(*self.arguments, ctypes.byref(c_void_p(self.queue.int_ptr)), None)
        assert status == 0, f"CLBlast's status is {status}"
        self.opencl.enqueue_copy(self.queue, self.y, self.buffers[2])
        return self.y

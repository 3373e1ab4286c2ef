"""ggml's C interface through ctypes: enough to build a graph and give it to the scheduler."""

import ctypes
import os
from ctypes import c_bool, c_char_p, c_float, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path

import numpy as np

F32, F16, Q4_0, Q8_0, Q4_K = 0, 1, 2, 8, 12
WEIGHTS_USAGE = 1


class Settings(ctypes.Structure):
    _fields_ = (("size", c_size_t), ("memory", c_void_p), ("no_alloc", c_bool))


class Ggml:
    """`ggml.add(a, b)` calls ggml_add. Results are pointers, and numbers are int64_t or float."""

    def __init__(self, backend):
        folder = Path(os.environ["STAFFA_TEST_LLAMA"], "bin")
        self.library = ctypes.CDLL(folder / "libggml.so", ctypes.RTLD_GLOBAL)
        self.devices = [
            self.backend_reg_dev_get(self.backend_load(c_char_p(bytes(path))), 0)
            for path in (backend, folder / "libggml-cpu.so")
        ]

    def __getattr__(self, name):
        function = getattr(self.library, f"ggml_{name}")
        function.restype = c_void_p

        def call(*arguments):
            kinds = {int: c_int64, float: c_float, bool: c_bool}
            return c_void_p(function(*(kinds.get(type(item), lambda same: same)(item) for item in arguments)))

        return call

    def context(self):
        return self.init(Settings(1 << 20, None, True))


class Network:
    """Weights on the first of `devices`, and a graph over them. `net.add(a, b)` adds a node."""

    def __init__(self, ggml, devices):
        self.ggml = ggml
        self.backends = [ggml.backend_dev_init(device, None) for device in devices]
        self.nodes = ggml.context()
        self.buffers = []
        self.feeds = []
        array = (c_void_p * len(devices))(*self.backends)
        self.scheduler = ggml.backend_sched_new(array, None, len(devices), 2048, False, True)

    def __getattr__(self, name):
        return lambda *arguments: getattr(self.ggml, name)(self.nodes, *arguments)

    def write(self, tensor, kind, array):
        codes = np.zeros(self.ggml.nbytes(tensor).value, np.uint8)
        rows, depth = np.atleast_2d(array).shape
        self.ggml.quantize_chunk(
            kind, c_void_p(array.ctypes.data), c_void_p(codes.ctypes.data), 0, rows, depth, None
        )
        self.ggml.backend_tensor_set(tensor, c_void_p(codes.ctypes.data), 0, codes.size)

    def weights(self, array, kind=F32, name="weights"):
        context = self.ggml.context()
        tensor = self.ggml.new_tensor_2d(context, kind, *np.atleast_2d(array).shape[::-1])
        self.ggml.set_name(tensor, name.encode())
        self.buffers.append(self.ggml.backend_alloc_ctx_tensors(context, self.backends[0]))
        self.ggml.backend_buffer_set_usage(self.buffers[-1], WEIGHTS_USAGE)
        self.write(tensor, kind, array)
        return tensor

    def input(self, array):
        tensor = self.new_tensor_2d(F32, *array.shape[::-1])
        self.ggml.set_input(tensor)
        self.feeds.append((tensor, array))
        return tensor

    def plan(self, *outputs):
        self.outputs = outputs
        self.graph = self.new_graph()
        for tensor in outputs:
            self.ggml.set_output(tensor)
            self.ggml.build_forward_expand(self.graph, tensor)
        self.ggml.backend_sched_alloc_graph(self.scheduler, self.graph)

    def run(self):
        """The outputs, which must be dense, as flat arrays. Nothing if ggml reports a failure."""
        for tensor, array in self.feeds:
            self.write(tensor, F32, array)
        if c_int(self.ggml.backend_sched_graph_compute(self.scheduler, self.graph).value or 0).value != 0:
            return None
        arrays = [np.zeros(self.ggml.nelements(tensor).value, np.float32) for tensor in self.outputs]
        for tensor, array in zip(self.outputs, arrays, strict=True):
            self.ggml.backend_tensor_get(tensor, c_void_p(array.ctypes.data), 0, array.nbytes)
        return arrays

    def close(self):
        self.ggml.backend_sched_free(self.scheduler)
        for backend in self.backends:
            self.ggml.backend_free(backend)
        for buffer in self.buffers:
            self.ggml.backend_buffer_free(buffer)

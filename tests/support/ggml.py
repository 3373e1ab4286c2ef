"""ggml's C interface through ctypes: enough to build a graph and give it to the scheduler."""

import ctypes
import os
from ctypes import c_bool, c_char_p, c_float, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path

import numpy as np

F32, F16, Q4_0, Q5_0, Q8_0, Q4_K, Q6_K, I32, I64 = 0, 1, 2, 6, 8, 12, 14, 26, 27
KINDS = {np.float32: F32, np.float16: F16, np.int32: I32, np.int64: I64}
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

    def set(self, tensor, array):
        self.ggml.backend_tensor_set(tensor, c_void_p(array.ctypes.data), 0, array.nbytes)

    def get(self, tensor, dtype=np.float32):
        array = np.zeros(self.ggml.nelements(tensor).value, dtype)
        self.ggml.backend_tensor_get(tensor, c_void_p(array.ctypes.data), 0, array.nbytes)
        return array

    def lasting(self, kind, shape, name):
        """A tensor with a buffer of its own, which is the last of `buffers`."""
        context = self.ggml.context()
        tensor = self.ggml.new_tensor_2d(context, kind, *shape[::-1])
        self.ggml.set_name(tensor, name.encode())
        self.buffers.append(self.ggml.backend_alloc_ctx_tensors(context, self.backends[0]))
        return tensor

    def cache(self, shape, name="cache_k_l0"):
        tensor = self.lasting(F16, shape, name)
        self.ggml.backend_buffer_clear(self.buffers[-1], 0)
        return tensor

    def weights(self, array, kind=F32, name="weights"):
        tensor = self.lasting(kind, np.atleast_2d(array).shape, name)
        self.ggml.backend_buffer_set_usage(self.buffers[-1], WEIGHTS_USAGE)
        self.write(tensor, kind, array)
        return tensor

    def input(self, array):
        tensor = self.new_tensor_2d(KINDS[array.dtype.type], *np.atleast_2d(array).shape[::-1])
        self.ggml.set_input(tensor)
        self.feeds.append((tensor, array))
        return tensor

    def forget_graph(self):
        self.ggml.backend_sched_reset(self.scheduler)
        self.nodes = self.ggml.context()
        self.feeds = []

    def plan(self, *outputs, first=()):
        """The nodes in `first` write to caches."""
        self.outputs = outputs
        self.graph = self.new_graph()
        for tensor in first:
            self.ggml.build_forward_expand(self.graph, tensor)
        for tensor in outputs:
            self.ggml.set_output(tensor)
            self.ggml.build_forward_expand(self.graph, tensor)
        self.ggml.backend_sched_alloc_graph(self.scheduler, self.graph)

    def run(self):
        """The outputs, which must be dense, as flat arrays. Nothing if ggml reports a failure."""
        for tensor, array in self.feeds:
            self.set(tensor, array)
        if c_int(self.ggml.backend_sched_graph_compute(self.scheduler, self.graph).value or 0).value != 0:
            return None
        return [self.get(tensor) for tensor in self.outputs]

    def close(self):
        self.ggml.backend_sched_free(self.scheduler)
        for backend in self.backends:
            self.ggml.backend_free(backend)
        for buffer in self.buffers:
            self.ggml.backend_buffer_free(buffer)

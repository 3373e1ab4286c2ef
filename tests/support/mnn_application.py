"""Applications of MNN's, which `apart` runs in a process of their own with Staffa's backend registered."""

import ctypes
import gc
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np

CPU, HEXAGON = 0, 10


def apart(name, *arguments, runtime="cpu", **options):
    """The function's result, and the lines that Staffa printed."""
    Path("call.pickle").write_bytes(pickle.dumps((name, arguments, options)))
    done = subprocess.run(
        [sys.executable, __file__],
        env=os.environ | {"STAFFA_RUNTIME": runtime},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    said = [line for line in done.stderr.splitlines() if line and "under QEMU" not in line]
    return pickle.loads(Path("result.pickle").read_bytes()), "\n".join(said)


def on_host(array):
    kind = MNN.Halide_Type_Float if array.dtype == np.float32 else MNN.Halide_Type_Int
    return MNN.Tensor(array.shape, kind, np.ascontiguousarray(array), MNN.Tensor_DimensionType_Caffe)


def fetched(tensor):
    kind = np.float32 if tensor.getDataType() == MNN.Halide_Type_Float else np.int32
    host = on_host(np.zeros(tensor.getShape(), kind))
    tensor.copyToHostTensor(host)
    return host.getNumpyData().copy()


def variable(array, is_packed=False):
    made = MNN.expr.const(np.ascontiguousarray(array), list(array.shape), MNN.expr.NCHW)
    return MNN.expr.convert(made, MNN.expr.NC4HW4) if is_packed else made


def plain(result):
    is_packed = result.data_format == MNN.expr.NC4HW4
    return np.array((MNN.expr.convert(result, MNN.expr.NCHW) if is_packed else result).read())


def config(backend):
    return {"backend": backend, "precision": "high", "numThread": 1}


class Session:
    def __init__(self, path, backend):
        self.interpreter = MNN.Interpreter(str(path))
        self.session = self.interpreter.createSession(config(backend))

    def feed(self, feeds):
        ports = self.interpreter.getSessionInputAll(self.session)
        for name, array in feeds.items():
            self.interpreter.resizeTensor(ports[name], array.shape)
        self.interpreter.resizeSession(self.session)
        for name, array in feeds.items():
            ports[name].copyFrom(on_host(array))

    def __call__(self, feeds, outputs):
        self.feed(feeds)
        assert self.interpreter.runSession(self.session) == 0
        return {name: fetched(self.interpreter.getSessionOutput(self.session, name)) for name in outputs}


class Module:
    def __init__(self, path, backend, inputs, outputs, is_packed=False, **options):
        manager = MNN.nn.create_runtime_manager((config(backend),))
        self.module = MNN.nn.load_module_from_file(
            str(path), list(inputs), list(outputs), runtime_manager=manager, **options
        )
        self.is_packed = is_packed

    def forward(self, feeds):
        return self.module.forward([variable(array, self.is_packed) for array in feeds.values()])

    def __call__(self, feeds, outputs):
        return dict(zip(outputs, map(plain, self.forward(feeds)), strict=True))


def runs(path, samples, outputs, interface="session", **options):
    """For each sample: Staffa's results, those of MNN's CPU, the pieces run, and the calls to the DSP."""
    ours, theirs = (
        Session(path, backend)
        if interface == "session"
        else Module(path, backend, samples[0], outputs, **options)
        for backend in (HEXAGON, CPU)
    )
    found = []
    for feeds in samples:
        before = np.array([plug_in.calls(), plug_in.dsp_calls()])
        got = ours(feeds, outputs)
        found.append((got, theirs(feeds, outputs), *([plug_in.calls(), plug_in.dsp_calls()] - before)))
    return found


def library():
    return plug_in.LIBRARY


def difference_of_two_runs(path, first, second, output):
    module = Module(path, HEXAGON, first, [output])
    (a,), (b,) = module.forward(first), module.forward(second)
    del module
    return plain(a - b)


def seen_by_callbacks(path, feeds, backend):
    session, seen = Session(path, backend), {}
    session.feed(feeds)

    def after(tensors, name):
        seen[name] = fetched(tensors[0])
        return True

    session.interpreter.runSessionWithCallBack(session.session, lambda *_: True, after)
    return seen


def status_of_a_run(path, feeds, runtime_later):
    os.environ["STAFFA_RUNTIME"] = runtime_later
    session = Session(path, HEXAGON)
    return session.interpreter.runSession(session.session)


class Heap(ctypes.Structure):
    _fields_ = [
        (name, ctypes.c_size_t) for name in ("a", "b", "c", "d", "mapped", "f", "g", "used", "i", "j")
    ]


def resources():
    gc.collect()
    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = Heap
    heap = mallinfo()
    return np.array(
        [heap.used + heap.mapped, *(len(list(Path("/proc/self", kind).iterdir())) for kind in ("fd", "task"))]
    )


def growth(path, feeds, outputs, count):
    """Of heap bytes, descriptors, threads and pieces run, over that many sessions and as many modules."""

    def grown(backend):
        def use(times):
            for _ in range(times):
                Session(path, backend)(feeds, outputs)
                Module(path, backend, feeds, outputs)(feeds, outputs)

        # The allocator first fills its caches of free blocks, which count as used.
        use(count // 2)
        before, calls = resources(), plug_in.calls()
        use(count)
        return [*(resources() - before), plug_in.calls() - calls]

    # This keeps the DSP open, so that the emulator starts once.
    held = Session(path, HEXAGON)
    held(feeds, outputs)
    return grown(HEXAGON), grown(CPU)


if __name__ == "__main__":
    import MNN
    import staffa.mnn as plug_in

    plug_in.register()
    plug_in.register()
    function, given, named = pickle.loads(Path("call.pickle").read_bytes())
    Path("result.pickle").write_bytes(pickle.dumps(globals()[function](*given, **named)))

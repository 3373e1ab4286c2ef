"""Small streaming models, as PyTorch's exporter writes them, and ways to run a stream."""

from pathlib import Path

import numpy as np
import onnxruntime

from support.models import Graph, normal

BINS = 24


def uniform(rng, *shape):
    """PyTorch's first weights, made twice as large so that the state matters."""
    return rng.uniform(-2, 2, shape).astype(np.float32) * np.float32(shape[-1] ** -0.5)


def denoiser(rng, op, layers=2, size=40):
    """A mask for a spectrum, from a stack of recurrent layers. Returns its states, by their outputs."""
    graph = Graph(x=[1, 1, BINS])
    inputs = ["h", "c"] if op == "LSTM" else ["h"]
    for name in inputs:
        graph.input(name, [layers, 1, size])
    width = size * {"RNN": 1, "GRU": 3, "LSTM": 4}[op]
    x = graph.node("Relu", graph.node("MatMul", "x", uniform(rng, size, BINS).T))
    lasts = []
    for layer in range(layers):
        firsts = [graph.node("Slice", name, *np.array([[layer], [layer + 1], [0]])) for name in inputs]
        weights = [uniform(rng, 1, width, size), uniform(rng, 1, width, size), uniform(rng, 1, 2 * width)]
        settings = {"linear_before_reset": 1} if op == "GRU" else {}
        x, *last = graph.node(
            op,
            x,
            *weights,
            "",
            *firsts,
            hidden_size=size,
            outputs=1 + len(inputs),
            name=f"layer{layer}",
            **settings,
        )
        x = graph.node("Squeeze", x, np.array([1]))
        lasts.append(last)
    graph.node(
        "Mul", "x", graph.node("Sigmoid", graph.node("MatMul", x, 3 * uniform(rng, BINS, size).T)), name="y"
    )
    for index, name in enumerate(inputs):
        graph.node("Concat", *(last[index] for last in lasts), axis=0, name=f"{name}_next")
    graph.save(outputs=["y", *(f"{name}_next" for name in inputs)])
    return {f"{name}_next": name for name in inputs}


def causal_convolutions(rng):
    """Each layer keeps the last few columns of its input."""
    graph = Graph(x=[1, 1, BINS])
    x = graph.node("Transpose", "x", perm=[0, 2, 1])
    states = {}
    for dilation in (1, 2, 4):
        cache = graph.input(f"cache{dilation}", [1, BINS, 2 * dilation])
        window = graph.node("Concat", cache, x, axis=2)
        states[
            graph.node("Slice", window, *np.array([[-2 * dilation], [2**62], [2]]), name=f"{cache}_next")
        ] = cache
        weights = normal(rng, BINS, BINS, 3, deviation=0.12)
        x = graph.node(
            "Add", x, graph.node("Relu", graph.node("Conv", window, weights, dilations=[dilation]))
        )
    graph.save(outputs=[graph.node("Identity", x, name="y"), *states])
    return states


def sequence_model(rng, op, direction, starts, size=19, **settings):
    """One layer over whole sequences. Returns a maker of inputs with some number of steps."""
    sides = 2 if direction == "bidirectional" else 1
    width = size * {"RNN": 1, "GRU": 3, "LSTM": 4}[op]
    graph = Graph(x=[None, 3, 7])
    graph.input("lengths", [3], np.int32)
    weights = [
        normal(rng, sides, *shape, deviation=0.2) for shape in [(width, 7), (width, size), (2 * width,)]
    ]
    firsts = [normal(rng, sides, 3, size, deviation=0.5) if starts else "" for _ in range(1 + (op == "LSTM"))]
    peepholes = [normal(rng, sides, 3 * size, deviation=0.3)] if op == "LSTM" and starts else []
    graph.node(
        op,
        "x",
        *weights,
        "lengths",
        *firsts,
        *peepholes,
        hidden_size=size,
        direction=direction,
        outputs=1 + len(firsts),
        name="y",
        **settings,
    )
    graph.save()
    return lambda steps: {"x": normal(rng, steps, 3, 7), "lengths": rng.integers(1, steps + 1, 3, np.int32)}


def state_flags(states):
    return [word for pair in states.items() for word in ("--state", "=".join(pair))]


def spectra(rng, count):
    """Each frame is much like the one before."""
    frames = [normal(rng, 1, 1, BINS)]
    while len(frames) < count:
        frames.append(0.8 * frames[-1] + 0.6 * normal(rng, 1, 1, BINS))
    return [{"x": frame} for frame in frames]


def write_steps(folder, steps):
    Path(folder).mkdir(parents=True)
    paths = [Path(folder, f"{index:04}.npz") for index in range(len(steps))]
    for path, feeds in zip(paths, steps, strict=True):
        np.savez(path, **feeds)
    return paths


def run_stream(staffa, model, paths, runtime, output="y"):
    staffa("run", model, *paths, "--runtime", runtime, "-o", f"out-{runtime}")
    return np.stack([np.load(Path(f"out-{runtime}", path.name))[output] for path in paths])


def oracle_stream(states, steps, model="model.onnx"):
    """The first output of ONNX Runtime, with the states fed back from zeros."""
    session = onnxruntime.InferenceSession(model)
    shapes = {
        port.name: [size if isinstance(size, int) else 0 for size in port.shape]
        for port in session.get_inputs()
    }
    kept = {name: np.zeros(shapes[name], np.float32) for name in states.values()}
    results = []
    for feeds in steps:
        result, *later = session.run([session.get_outputs()[0].name, *states], kept | feeds)
        kept = dict(zip(states.values(), later, strict=True))
        results.append(result)
    return np.stack(results)

"""Small decoders in the forms that exporters write, and ways to run a model's steps."""

import shutil
from pathlib import Path

import numpy as np
import onnxruntime
from onnx import helper

from support.models import Graph, normal

WORDS, HEADS, DEPTH, POSITIONS = 40, 4, 16, 24
WIDTH = HEADS * DEPTH
LOWEST = np.finfo(np.float32).min
STYLES = [
    "added mask",
    "filled mask",
    "shared heads",
    "transposed keys",
    "tokens first",
    "Attention",
    "Attention after Concat",
    "MultiHeadAttention",
    "GroupQueryAttention",
    "packed and rotated",
    "window",
]


def ints(*numbers):
    return np.array(numbers, np.int64)


class Decoder:
    """Two layers. Its inputs are `ids`, a `mask` over all tokens so far, and the caches `past.*`."""

    def __init__(self, style, batch=1, heard=0):
        """With `heard`, it also attends to so many keys of an input of that name."""
        self.style, self.batch = style, batch
        self.rng = np.random.default_rng(5)
        self.graph = Graph(23)
        self.states, self.empty = {}, {}
        self.key_heads = 2 if style in ("shared heads", "Attention", *STYLES[-3:]) else HEADS
        node = self.node = self.graph.node
        self.graph.input("ids", [batch, "tokens"], np.int64)
        self.graph.input("mask", [batch, "total"], np.int64)
        self.total = node("Gather", node("Shape", "mask"), np.int64(1))
        self.before = node("Sub", self.total, node("Gather", node("Shape", "ids"), np.int64(1)))
        self.places = node("Range", self.before, self.total, np.int64(1))
        x = node("Gather", normal(self.rng, WORDS, WIDTH), "ids")
        x = node("Add", x, node("Gather", normal(self.rng, POSITIONS, WIDTH), self.places))
        for layer in range(2):
            x = node("Add", x, self.dense(self.attend(x, layer), WIDTH))
        if heard:
            keys = node(
                "Transpose", self.graph.input("heard", [batch, HEADS, heard, DEPTH]), perm=[0, 1, 3, 2]
            )
            mixed = node("MatMul", node("Softmax", node("MatMul", self.heads(x, HEADS), keys)), "heard")
            x = node("Reshape", node("Transpose", mixed, perm=[0, 2, 1, 3]), ints(0, 0, WIDTH))
        node("Identity", self.dense(x, WORDS), name="logits")
        model = self.graph.model(["logits", *self.states])
        for port in model.graph.output:
            port.type.CopyFrom(helper.make_tensor_type_proto(1, None))
        Path("model.onnx").write_bytes(model.SerializeToString())
        self.flags = [word for pair in self.states.items() for word in ("--state", "=".join(pair))]

    def dense(self, x, outputs):
        return self.node("MatMul", x, normal(self.rng, WIDTH, outputs, deviation=WIDTH**-0.5))

    def heads(self, x, count, order=(0, 2, 1, 3)):
        return self.node("Transpose", self.node("Reshape", x, ints(0, 0, count, DEPTH)), perm=order)

    def past(self, name, order=(0, 2, 1, 3)):
        shape = [[self.batch, "past", self.key_heads, DEPTH][axis] for axis in order]
        self.empty[f"past.{name}"] = np.zeros([0 if size == "past" else size for size in shape], np.float32)
        return self.graph.input(f"past.{name}", shape)

    def extended(self, x, name, order=(0, 2, 1, 3)):
        fresh = self.heads(x, self.key_heads, order)
        self.states[f"present.{name}"] = f"past.{name}"
        return self.node("Concat", self.past(name, order), fresh, axis=order.index(1), name=f"present.{name}")

    def allowed(self):
        node = self.node
        keys = node("Range", np.int64(0), self.total, np.int64(1))
        causal = node("LessOrEqual", keys, node("Unsqueeze", self.places, ints(1)))
        return node("And", causal, node("Cast", node("Unsqueeze", "mask", ints(1, 2)), to=9))

    def repeated(self, x):
        node = self.node
        length = node("Shape", x, start=2, end=3)
        shape = node("Concat", ints(self.batch, 2, HEADS // 2), length, ints(DEPTH), axis=0)
        wide = node("Expand", node("Unsqueeze", x, ints(2)), shape)
        return node("Reshape", wide, node("Concat", ints(self.batch, HEADS), length, ints(DEPTH), axis=0))

    def with_products(self, query, key, value, layer):
        node, style = self.node, self.style
        order = {"transposed keys": (0, 2, 3, 1), "tokens first": (1, 0, 2, 3)}.get(style, (0, 2, 1, 3))
        value_order = order if style == "tokens first" else (0, 2, 1, 3)
        keys = self.extended(key, f"{layer}.key", order)
        values = self.extended(value, f"{layer}.value", value_order)
        if style == "shared heads":
            keys, values = self.repeated(keys), self.repeated(values)
        keys = node("Transpose", keys, perm=[order.index(axis) for axis in (0, 2, 3, 1)])
        values = node("Transpose", values, perm=[value_order.index(axis) for axis in (0, 2, 1, 3)])
        scores = node("MatMul", self.heads(query, HEADS), node("Mul", keys, np.float32(0.5)))
        scores = node("Div", scores, np.float32(2))
        if style == "filled mask":
            scores = node("Where", node("Not", self.allowed()), np.float32(-np.inf), scores)
        else:
            scores = node("Add", scores, node("Where", self.allowed(), np.float32(0), LOWEST))
        return node("MatMul", node("Softmax", scores, name=f"weights{layer}"), values)

    def with_operator(self, op, inputs, layer, before_pasts=(), after_pasts=(), **attributes):
        pasts = [self.past(f"{layer}.{kind}") for kind in ("key", "value")]
        result, *presents = self.node(
            op, *inputs, *before_pasts, *pasts, *after_pasts, outputs=3, **attributes
        )
        self.states |= dict(zip(presents, pasts, strict=True))
        return result

    def attend(self, x, layer):
        node, style = self.node, self.style
        inputs = [self.dense(x, count * DEPTH) for count in (HEADS, self.key_heads, self.key_heads)]
        angles = np.outer(np.arange(POSITIONS), 100.0 ** -np.linspace(0, 1, DEPTH // 2)).astype(np.float32)
        tables = [np.cos(angles), np.sin(angles)]
        if style == "Attention":
            padding = node("Expand", node("Unsqueeze", "mask", ints(1, 2)), node("Shape", self.allowed()))
            heads = {"q_num_heads": HEADS, "kv_num_heads": self.key_heads}
            return self.with_operator(
                "Attention", inputs, layer, [node("Cast", padding, to=9)], is_causal=1, **heads
            )
        if style == "MultiHeadAttention":
            first = node("Unsqueeze", self.before, ints(0))
            inputs[:2] = [
                node("ms.RotaryEmbedding", own, first, *tables, interleaved=layer) for own in inputs[:2]
            ]
            extras = [normal(self.rng, 3 * WIDTH), node("Cast", "mask", to=6), ""]
            return self.with_operator(
                "ms.MultiHeadAttention", inputs, layer, extras, num_heads=HEADS, unidirectional=1
            )
        if style in STYLES[-3:]:
            last = node(
                "Cast", node("Sub", node("ReduceSum", "mask", ints(1), keepdims=0), np.int64(1)), to=6
            )
            extras, settings = [last, node("Cast", self.total, to=6)], {"kv_num_heads": self.key_heads}
            if style == "packed and rotated":
                inputs = [node("Concat", *inputs, axis=2), "", ""]
                extras, settings = (
                    [*extras, *tables],
                    settings | {"do_rotary": 1, "rotary_interleaved": layer},
                )
            if style == "window":
                settings["local_window_size"] = 3
            return self.with_operator(
                "ms.GroupQueryAttention", inputs, layer, (), extras, num_heads=HEADS, **settings
            )
        if style == "Attention after Concat":
            keys, values = (
                self.extended(inputs[1], f"{layer}.key"),
                self.extended(inputs[2], f"{layer}.value"),
            )
            mixed = node("Attention", self.heads(inputs[0], HEADS), keys, values, self.allowed())
        else:
            mixed = self.with_products(*inputs, layer)
        return node("Reshape", node("Transpose", mixed, perm=[0, 2, 1, 3]), ints(0, 0, WIDTH))

    def steps(self, counts, seed=0):
        """The inputs for runs of so many tokens each. One is padding, where the operator allows that."""
        rng, total, steps = np.random.default_rng(seed), 0, []
        for count in counts:
            total += count
            mask = np.ones((self.batch, total), np.int64)
            mask[0, 1:2] = self.style in STYLES[-3:]
            steps.append({"ids": rng.integers(0, WORDS, (self.batch, count)), "mask": mask})
        return steps

    def expected(self, steps):
        return loop_in_onnxruntime("model.onnx", steps, self.states, self.empty)


def loop_in_onnxruntime(model, steps, states, start):
    """The first output of each step, with the states fed back by hand."""
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    names = [port.name for port in session.get_outputs()]
    results, held = [], start
    for step in steps:
        outputs = dict(zip(names, session.run(None, held | step), strict=True))
        held = held | {name: outputs[output] for output, name in states.items()}
        results.append(outputs[names[0]])
    return results


def write_steps(folder, steps):
    shutil.rmtree(folder, ignore_errors=True)
    Path(folder).mkdir(parents=True)
    paths = [Path(folder, f"step{index}.npz") for index in range(len(steps))]
    for path, step in zip(paths, steps, strict=True):
        np.savez(path, **step)
    return paths


def run_steps(staffa, model, steps, *flags):
    """The first output of each step, and the command's report."""
    report = staffa.json("run", model, *write_steps("steps", steps), "-o", "results", *flags)
    return [next(iter(np.load(sample["file"]).values())) for sample in report["samples"]], report


def joined(arrays):
    return np.concatenate([array.ravel() for array in arrays])

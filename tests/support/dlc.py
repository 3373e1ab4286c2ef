"""Writes DLC files from the format's tables, and reads the weights out of an .stf file."""

import struct
import zipfile
from pathlib import Path

import flatbuffers
import numpy as np
from flatbuffers import number_types

SCALARS = {np.uint8: "Uint8", np.bool_: "Bool", np.int32: "Int32", np.uint32: "Uint32", np.int64: "Int64"}
SCALARS |= {np.uint64: "Uint64", np.float32: "Float32", np.float64: "Float64"}


def flat(root):
    """A table is a dictionary by slot. Numbers and their vectors are NumPy's."""
    builder = flatbuffers.Builder()

    def offset_of(item):
        if isinstance(item, str):
            return builder.CreateString(item)
        if isinstance(item, np.ndarray):
            return builder.CreateNumpyVector(item.ravel())
        if isinstance(item, list):
            offsets = [offset_of(inner) for inner in item]
            builder.StartVector(4, len(item), 4)
            for offset in reversed(offsets):
                builder.PrependUOffsetTRelative(offset)
            return builder.EndVector()
        offsets = {slot: offset_of(value) for slot, value in item.items() if type(value) not in SCALARS}
        builder.StartObject(max(item, default=0) + 1)
        for slot, value in item.items():
            if slot in offsets:
                builder.PrependUOffsetTRelativeSlot(slot, offsets[slot], 0)
            else:
                getattr(builder, f"Prepend{SCALARS[type(value)]}Slot")(slot, value.item(), None)
        return builder.EndObject()

    builder.Finish(offset_of(root), b"NETP")
    return bytes(builder.Output())


def save(version, network, parameters, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile("model.dlc", "w", compression) as archive:
        archive.writestr("dlc.metadata", "converter-version=0\n")
        for name, root in (("model", network), ("model.params", parameters)):
            archive.writestr(name, struct.pack("<HHI", 0x0AD5, version, 0) + flat(root))
    return "model.dlc"


def tf8(reals, axis=None):
    """SNPE's codes, a (step, offset) for the whole or for each index of `axis`, and what they stand for."""
    others = tuple(d for d in range(reals.ndim) if d != axis)
    low, high = (
        np.minimum(reals.min(others, keepdims=True), 0),
        np.maximum(reals.max(others, keepdims=True), 0.01),
    )
    step = np.float32((high - low) / 255)
    offset = np.round(low / step)
    codes = np.clip(np.round(reals / step) - offset, 0, 255).astype(np.uint8)
    return codes, list(zip(step.ravel(), offset.ravel(), strict=True)), np.float32((codes + offset) * step)


def attributes3(values):
    def attribute(name, value):
        if isinstance(value, dict):
            kind, value = 11, attributes3(value)
        elif isinstance(value, list | tuple):
            kind, value = (9, np.float32(value)) if isinstance(value[0], float) else (7, np.int32(value))
        else:
            kind, stored = {bool: (1, np.bool_), int: (2, np.int32), str: (5, str)}.get(
                type(value), (4, np.float32)
            )
            value = stored(value)
        return {0: name, 1: np.uint8(kind), kind + 1: value}

    return [attribute(name, value) for name, value in values.items()]


def encoding3(steps, axis=None):
    elements = {
        str(i): {"delta": step, "offset": offset, "precision": 520} for i, (step, offset) in enumerate(steps)
    }
    return {"DataEncoding": {"0": {"axis": -1 if axis is None else axis, "DataEncodingElement": elements}}}


def format3(x, layers, coded=False, weight_axis=None, compression=zipfile.ZIP_STORED):
    """A layer is (type, inputs, output name, its values, attributes). An array among those is a weight."""
    nodes, parameters = [], []
    start = ("Input", ["x"], "x", x, {"input_color_space": 4, "output_color_space": 4, "input_type": 0})
    for kind, inputs, name, values, given in [start, *layers]:
        settings = {key: value for key, value in given.items() if not isinstance(value, np.ndarray)}
        settings |= {"OutputDims": {"0": values.shape}} | (encoding3(tf8(values)[1]) if coded else {})
        nodes.append({1: f"{name}_layer", 2: kind, 3: inputs, 4: [name], 5: attributes3(settings)})
        weights = []
        for key, array in given.items():
            if isinstance(array, np.ndarray):
                axis = weight_axis if array.ndim == 4 else None
                codes, steps, _ = tf8(array, axis)
                data = {0: np.uint8(6), 1: codes} if coded else {0: np.uint8(9), 2: array}
                weights.append(
                    {
                        0: key,
                        1: np.int32(array.shape),
                        2: data,
                        3: attributes3(encoding3(steps, axis) if coded else {}),
                    }
                )
        parameters.insert(0, {0: f"{name}_layer", 1: weights})
    return save(3, {1: nodes}, {0: parameters}, compression)


def format4(x, layers, coded=False, weight_axis=None):
    """The same, but an array among the inputs is a weight, and a list among the attributes a tensor."""
    tensors, nodes, constants, by_node = [], [], [], []

    def add_tensor(name, role, values):
        axis = weight_axis if role == 4 and values.ndim == 4 else None
        codes, steps, _ = tf8(values, axis)
        scales = [{0: np.int32(8), 3: np.float32(step), 4: np.int32(offset)} for step, offset in steps]
        encoding = {2: scales[0]} if axis is None else {0: np.int32(1), 3: {0: np.int32(axis), 1: scales}}
        tensors.append(
            {1: name, 2: np.int32(role), 3: np.uint32(values.shape), 6: np.int32(0x408 if coded else 0x232)}
            | ({5: encoding} if coded else {})
        )
        if role == 4:
            constants.append({0: name, 1: codes if coded else np.ascontiguousarray(values).view(np.uint8)})
        return name

    def attribute(key, value, own):
        if isinstance(value, list):
            own.append({0: key, 1: np.uint32(value).view(np.uint8)})
            return {0: key, 1: np.int32(1), 4: {1: key, 3: np.uint32(np.shape(value)), 6: np.int32(0x132)}}
        kind, slot, stored = {
            str: (0x7FFFFFFF, 3, str),
            int: (0x132, 1, np.int64),
            float: (0x232, 2, np.float64),
        }[type(value)]
        return {0: key, 3: {0: np.int32(kind), slot: stored(value)}}

    add_tensor("x", 0, x)
    for kind, inputs, name, values, given in layers:
        names = [
            item if isinstance(item, str) else add_tensor(f"{name}_{i}", 4, item)
            for i, item in enumerate(inputs)
        ]
        add_tensor(name, 1 if name == layers[-1][2] else 3, values)
        by_node.append({0: []})
        settings = [
            attribute(*entry, by_node[-1][0]) for entry in ({"packageName": "qti.aisw"} | given).items()
        ]
        nodes.append({0: f"{name}_layer", 1: kind, 2: names, 3: [name], 4: settings})
    return save(4, {0: [{0: "graph", 1: nodes, 2: tensors}]}, {0: [{0: "graph", 1: constants, 2: by_node}]})


def conv_weights(path):
    """Those of each layer of an .stf file, in order: their real values, and their step or None."""
    data = Path(path).read_bytes()

    def field(table, slot):
        return table.Offset(4 + 2 * slot)

    def child(table, slot):
        return flatbuffers.Table(data, table.Indirect(table.Pos + field(table, slot)))

    def children(table, slot):
        first = table.Vector(field(table, slot))
        return [
            flatbuffers.Table(data, table.Indirect(first + 4 * i))
            for i in range(table.VectorLen(field(table, slot)))
        ]

    def vector(table, slot, kind):
        return table.GetVectorAsNumpy(kind, field(table, slot))

    root = flatbuffers.Table(data, 32 + struct.unpack_from("<I", data, 32)[0])
    values, found = children(root, 0), {}
    for node in children(root, 1):
        if node.String(node.Pos + field(node, 1)) != b"Conv":
            continue
        value = values[vector(node, 2, number_types.Int32Flags)[1]]
        tensor = child(value, 3)
        start = struct.unpack_from("<Q", data, 16)[0] + tensor.GetSlot(8, 0, number_types.Uint64Flags)
        shape = vector(tensor, 1, number_types.Int64Flags)
        stored = np.frombuffer(
            data, np.uint8 if field(value, 2) else np.float32, shape.prod(), start
        ).reshape(shape)
        step = vector(child(value, 2), 4, number_types.Float32Flags)[0] if field(value, 2) else None
        zero_point = vector(child(value, 2), 5, number_types.Int32Flags)[0] if step else 0
        found[node.String(node.Pos + field(node, 0)).decode()] = (
            (stored - np.float32(zero_point)) * (step or 1),
            step,
        )
    return found

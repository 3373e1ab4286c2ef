"""A model's inputs and outputs, and the arrays that go into them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from staffa._errors import InvalidArgumentError
from staffa._frames import Frame, NativeFrame

Array = NDArray[Any]
Shape = list[int | str | None]
Feed = Mapping[str, ArrayLike | Frame]
_Codes = tuple[int, bool, float, int] | None
NativePort = tuple[str, str, Shape | None, _Codes, _Codes]


@dataclass(frozen=True)
class Encoding:
    """real = scale * (code - zero_point)"""

    bits: int
    signed: bool
    scale: float
    zero_point: int


@dataclass(frozen=True)
class NodeArg:
    """An input or output. An open size is its name, or None; so is a shape of unknown rank.

    A port of integers takes no floats, and `stated_encoding` says what the model means by them.
    """

    name: str
    dtype: np.dtype[Any]
    shape: Shape | None
    encoding: Encoding | None = None
    stated_encoding: Encoding | None = None

    @property
    def type(self) -> str:
        """As ONNX Runtime writes it, such as "tensor(float)"."""
        return f"tensor({ {'float32': 'float', 'float64': 'double'}.get(self.dtype.name, self.dtype.name) })"


def node_args(ports: Iterable[NativePort]) -> list[NodeArg]:
    return [
        NodeArg(
            name, np.dtype(type_name), shape, *(Encoding(*codes) if codes else None for codes in encodings)
        )
        for name, type_name, shape, *encodings in ports
    ]


def name_list(names: str | Iterable[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or [])


def as_input(port: NodeArg, given: ArrayLike) -> Array:
    """The array itself, unless its type or strides call for a copy."""
    array = np.asarray(given)
    if array.dtype != port.dtype:
        array = converted(port, given, array)
    return array.copy() if any(stride < 0 for stride in array.strides) else array


def converted(port: NodeArg, given: ArrayLike, array: Array) -> Array:
    if port.encoding is not None and array.dtype.kind == "f":
        port = replace(port, dtype=np.dtype(np.float32))
    # Python's own numbers have no width, and NumPy makes float64 without being asked.
    takes_due_type = (
        np.can_cast(array.dtype, port.dtype, "same_kind") or array.size == 0
        if not hasattr(given, "dtype")
        else (array.dtype.name, port.dtype.name) == ("float64", "float32")
    )
    if array.dtype.name != port.dtype.name and not takes_due_type:
        raise InvalidArgumentError(
            f"input {port.name!r}: its type must be {port.dtype}, but {array.dtype} was given"
        )
    return array if array.dtype == port.dtype else np.asarray(given, port.dtype)


def check_destination(port: NodeArg, array: Array) -> None:
    types = {port.dtype, np.dtype(np.float32)} if port.encoding is not None else {port.dtype}
    if not isinstance(array, np.ndarray) or not array.flags.writeable or array.dtype not in types:
        raise InvalidArgumentError(f"output {port.name!r} goes into a writable array of {port.dtype}")


def in_input_order(ports: Sequence[NodeArg], feed: Feed) -> list[Array | NativeFrame]:
    names = [port.name for port in ports]
    if set(feed) != set(names):
        raise InvalidArgumentError(f"the model's inputs are {names}, but {list(feed)} were given")
    given = [(port, feed[port.name]) for port in ports]
    return [one._native if isinstance(one, Frame) else as_input(port, one) for port, one in given]

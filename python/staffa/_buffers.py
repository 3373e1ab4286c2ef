"""Arrays in memory that the DSP reads and writes without a copy."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import DTypeLike

from staffa import _native
from staffa._arrays import Array
from staffa._errors import InvalidArgumentError


def shared_array(shape: int | Sequence[int], dtype: DTypeLike = np.uint8) -> Array:
    """A new array that is shared with the DSP. Its memory lasts as long as it, or a view of it, does."""
    return _array(_native.allocate_buffer, shape, dtype)


def import_array(fd: int, shape: int | Sequence[int], dtype: DTypeLike = np.uint8) -> Array:
    """The start of a dma-buf, as an array. The descriptor stays the caller's, who may close it."""
    return _array(lambda size: _native.import_buffer(fd, size), shape, dtype)


def _array(make: Callable[[int], Array], shape: int | Sequence[int], dtype: DTypeLike) -> Array:
    sizes = list(shape) if isinstance(shape, Sequence) else [shape]
    if any(size <= 0 for size in sizes) or np.dtype(dtype).hasobject:
        raise InvalidArgumentError(f"a shared array holds numbers and has sizes above 0, not {dtype} {sizes}")
    return make(math.prod(sizes) * np.dtype(dtype).itemsize).view(dtype).reshape(sizes)

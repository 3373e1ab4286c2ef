"""Quantising from arrays."""

import contextlib
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from tqdm.auto import tqdm

from staffa._arrays import Array, NodeArg, as_input, in_input_order
from staffa._errors import InvalidArgumentError
from staffa._model import (
    FilePath,
    FilePaths,
    InputShapes,
    Model,
    Preparations,
    Source,
    check_destination,
    convert,
    path_list,
    place_among,
    read_json_text,
)
from staffa._states import StatePairs, Stream

# An array for a model with one input; else arrays by name, or in the inputs' order.
Sample = ArrayLike | Mapping[str, ArrayLike] | Sequence[ArrayLike]


class _Step(NamedTuple):
    inputs: list[Array]
    starts_stream: bool
    written: dict[int, Array]  # By the states' places.


def _arrays_of(ports: Sequence[NodeArg], sample: Any) -> list[Array]:
    names = [port.name for port in ports]
    is_in_order = isinstance(sample, tuple | list) and len(sample) == len(names)
    if isinstance(sample, Mapping):
        return in_input_order(ports, sample)
    if is_in_order and (len(names) > 1 or hasattr(sample[0], "dtype")):
        return in_input_order(ports, dict(zip(names, sample, strict=True)))
    if len(names) != 1:
        raise InvalidArgumentError(f"the model's inputs are {names}, so a sample is a dict with those keys")
    return in_input_order(ports, {names[0]: sample})


def _step_maker(model: Model) -> Callable[[int, Any, bool], _Step]:
    ports, states = model.get_inputs(), [state.input for state in model.get_states()]

    def make(index: int, sample: Any, starts_stream: bool) -> _Step:
        written = {}
        try:
            if isinstance(sample, Mapping):
                sample = dict(sample)
                for place, port in enumerate(states):
                    if port.name in sample:
                        written[place] = as_input(port, sample.pop(port.name))
            return _Step(_arrays_of(ports, sample), starts_stream, written)
        except ValueError as error:
            raise InvalidArgumentError(f"sample {index}: {error}") from None

    return make


def _flattened(samples: Iterable[Sample | Stream]) -> Iterator[tuple[Any, bool]]:
    """Each step, and whether a stream starts with it."""
    follows_stream = False
    for item in samples:
        if isinstance(item, Stream):
            yield from ((step, place == 0) for place, step in enumerate(item.steps))
        else:
            yield item, follows_stream
        follows_stream = isinstance(item, Stream)


@contextlib.contextmanager
def _indexed(
    samples: Iterable[Sample | Stream], model: Model, hides_bar: bool | None
) -> Iterator[tuple[int, Callable[[int], _Step]]]:
    """The number of samples, and a way to get each. Those that come only once wait in a file."""
    make = _step_maker(model)
    if isinstance(samples, Sequence | np.ndarray) and not model.get_states():
        yield len(samples), lambda index: make(index, samples[index], False)
        return
    with tempfile.TemporaryFile() as spool:
        marks = []
        for index, (sample, starts_stream) in enumerate(
            tqdm(_flattened(samples), "Reading", unit=" samples", leave=False, disable=hides_bar)
        ):
            step = make(index, sample, starts_stream)
            marks.append((spool.tell(), len(step.inputs), starts_stream, list(step.written)))
            for array in [*step.inputs, *step.written.values()]:
                np.save(spool, array)

        def read(index: int) -> _Step:
            start, count, starts_stream, places = marks[index]
            spool.seek(start)
            inputs = [np.load(spool) for _ in range(count)]
            return _Step(inputs, starts_stream, {place: np.load(spool) for place in places})

        yield len(marks), read


def _bits_of(precision: Mapping[str, object]) -> list[tuple[str, int]]:
    return [
        (pattern, (8, 16, 32)[place_among(["8", "16", "float"], f"the precision of {pattern!r}", str(bits))])
        for pattern, bits in precision.items()
    ]


def quantize(
    model: Source | Model,
    samples: Iterable[Sample | Stream],
    destination: FilePath | None = None,
    *,
    activations: Literal[8, 16, "auto"] = "auto",
    target_sqnr: float | Mapping[str, float] = 23,
    precision: Mapping[str, Literal[8, 16, "float"]] | None = None,
    ranges: Literal["least-error", "min-max", "percentile", "tf"] = "least-error",
    percentile: float = 99.99,
    equalization: bool = True,
    compensation: bool = True,
    bias_correction: bool = True,
    encodings: FilePath | None = None,
    threads: int = 0,
    progress: bool | None = None,
    input_shapes: InputShapes | None = None,
    outputs: Sequence[str] | None = None,
    preparation: Preparations | None = None,
    states: StatePairs | None = None,
    capacity: int = 0,
    udo: FilePaths = (),
    udo_config: FilePaths = (),
) -> Model:
    """Calibrates a float model on `samples`, and saves the quantised one if given a `destination`.

    The settings are those of `staffa quantize`, and the result's `report` says what it chose.
    `precision` maps patterns of tensors' names to 8, 16 or "float". `target_sqnr` may map patterns of
    outputs' names to decibels; the others keep 23. A target that is out of reach is an `UnsupportedError`.
    The progress bar shows on a terminal or in a notebook, unless `progress` says otherwise. The last
    seven options are `convert`'s; the samples are inputs that are already prepared. With states, the samples
    are the steps of one stream, or each is a `Stream`. A step's dict may also have arrays for states.
    """
    check_destination(destination, model, encodings, *path_list(udo), *path_list(udo_config))
    if isinstance(samples, str | bytes | Mapping):
        raise InvalidArgumentError(
            f"samples must be an iterable of arrays, or of dicts of them, not one {type(samples).__name__}"
        )
    if not isinstance(model, Model):
        model = convert(
            model,
            input_shapes=input_shapes,
            outputs=outputs,
            preparation=preparation,
            states=states,
            capacity=capacity,
            udo=udo,
            udo_config=udo_config,
        )
    elif input_shapes or outputs or preparation or states or capacity or udo or udo_config:
        raise InvalidArgumentError(
            "the model is already converted: give convert the shapes, outputs, preparation, states and udo"
        )
    hides_bar = None if progress is None else not progress
    with (
        _indexed(samples, model, hides_bar) as (count, sample),
        tqdm(desc="Quantising", total=100, bar_format="{l_bar}{bar}| {elapsed}", disable=hides_bar) as bar,
    ):
        native = model._native.quantize(
            count,
            sample,
            lambda done, total: bar.update(100 * done // total - bar.n),
            bits=0 if activations == "auto" else int(activations),
            threads=threads,
            target_sqnr=23.0 if isinstance(target_sqnr, Mapping) else float(target_sqnr),
            targets=list(target_sqnr.items()) if isinstance(target_sqnr, Mapping) else [],
            precisions=_bits_of(precision or {}),
            ranges=place_among(["least-error", "min-max", "percentile", "tf"], "ranges", ranges),
            percentile=float(percentile),
            equalization=bool(equalization),
            compensation=bool(compensation),
            bias_correction=bool(bias_correction),
            encodings=None if encodings is None else read_json_text(encodings),
        )
    quantized = Model(native)
    for warning in quantized.report.warnings if quantized.report else ():
        warnings.warn(warning, stacklevel=2)
    if destination is not None:
        quantized.save(destination)
    return quantized

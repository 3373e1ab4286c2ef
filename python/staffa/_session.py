"""Running a model, in the manner of ONNX Runtime's InferenceSession."""

import os
import signal
import threading
import warnings
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from staffa import _native
from staffa._arrays import (
    Array,
    Feed,
    NodeArg,
    as_input,
    check_destination,
    in_input_order,
    name_list,
    node_args,
)
from staffa._errors import Error, InvalidArgumentError
from staffa._frames import Transform
from staffa._model import FilePaths, Model, Source, convert
from staffa._states import State, StatePairs, place_of_state, state_list


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    description: str
    custom_metadata_map: dict[str, str]


@dataclass(frozen=True)
class NodePlacement:
    """`runtime` is None where none takes the node, or its sizes are not known yet. `reason` says which."""

    name: str
    op: str
    runtime: str | None
    reason: str
    is_fixed_point: bool


class _BusyAtFork:
    """Stands for the lock of a session that another thread was using when this process was forked."""

    def __enter__(self) -> None:
        raise Error("another thread was using this session when the process was forked; make a new session")

    def __exit__(self, *exception: object) -> None:
        pass


def _interrupt_would_raise() -> bool:
    """A program's own handler may want the run to go on."""
    return (
        threading.current_thread() is threading.main_thread()
        and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    )


class Session:
    """Runs a model on inputs of any shape that it allows. Threads may share one, and then take turns.

    `runtime` is an order of preference, such as "dsp,cpu". `outputs` names any tensors to give in place
    of the model's own. `threads` is for the CPU, and 0 means one for each big core. `profile` sets the
    clocks of the DSP and of an Adreno.
    The GPU's compiled kernels are kept in `cache_folder`, or else in the user's cache. `udo` and
    `udo_config` are `convert`'s. `priority` is "low", "normal", "normal_high" or "high". With a `buffer_type`
    of "TF8", "TF16" or "UINT8", float32 inputs and outputs become unsigned integers in each one's `encoding`.
    A run that takes longer than `timeout_ms`, unless that is 0, raises TimedOutError. Unless `check_inputs`
    is false, a quantised model refuses NaN, and an input that lies mostly far outside its range.
    `signature`, `states` and `capacity` are `convert`'s. With states, a session is one stream, and each run
    is a step of it.
    """

    def __init__(
        self,
        model: Source | Model,
        runtime: str | Sequence[str] = "cpu",
        *,
        threads: int = 0,
        outputs: Sequence[str] | None = None,
        profile: str = "balanced",
        cache_folder: str | os.PathLike[str] = "",
        priority: str = "normal",
        buffer_type: str = "FLOAT",
        timeout_ms: int = 0,
        check_inputs: bool = True,
        states: StatePairs | None = None,
        capacity: int = 0,
        udo: FilePaths = (),
        udo_config: FilePaths = (),
        signature: str = "",
    ) -> None:
        if not 0 <= timeout_ms < 2**32:
            raise InvalidArgumentError(f"timeout_ms is 0 to {2**32 - 1}, not {timeout_ms}")
        if not isinstance(model, Model):
            model = convert(
                model,
                outputs=outputs,
                states=states,
                capacity=capacity,
                udo=udo,
                udo_config=udo_config,
                signature=signature,
            )
        elif udo or udo_config or states or capacity or signature:
            raise InvalidArgumentError(
                "the model is already converted: give states, signature, udo and udo_config to convert"
            )
        self._metadata = model._native.metadata()
        self._native = _native.Session(
            model._native,
            ",".join(name_list(runtime)),
            threads,
            name_list(outputs),
            profile,
            os.fspath(cache_folder),
            priority,
            buffer_type,
            timeout_ms,
            bool(check_inputs),
        )
        self._inputs = node_args(self._native.inputs())
        self._outputs = node_args(self._native.outputs())
        self._states = state_list(self._native.states())
        self._places = {port.name: index for index, port in enumerate(self._outputs)}
        self._lock: threading.Lock | _BusyAtFork = threading.Lock()
        _sessions.add(self)
        self._last_run = threading.local()
        self._notes: list[str] = []
        self._tell_notes()

    def _tell_notes(self) -> None:
        """Those that are new. Planning a model that has caches may add one."""
        told, self._notes = self._notes, self._native.notes().splitlines()
        for note in self._notes[len(told) :]:
            warnings.warn(note, stacklevel=3)

    def get_inputs(self) -> list[NodeArg]:
        return list(self._inputs)

    def get_outputs(self) -> list[NodeArg]:
        return list(self._outputs)

    def get_states(self) -> list[State]:
        return list(self._states)

    def reset_state(self) -> None:
        """Starts a new stream: states become zeros, and caches become empty."""
        with self._lock:
            self._native.reset_state()

    def read_state(self, name: str) -> Array:
        """A copy of the state of that input's name, as the source model would take it."""
        index = place_of_state(self._states, name)
        with self._lock:
            shape, data = self._native.read_state(index)
        return np.ndarray(shape, self._states[index].input.dtype, data)

    def write_state(self, name: str, array: ArrayLike) -> None:
        index = place_of_state(self._states, name)
        with self._lock:
            self._native.write_state(index, as_input(self._states[index].input, array))

    def get_modelmeta(self) -> ModelMetadata:
        custom = {key: value for key, value in self._metadata.items() if not key.startswith("onnx.")}
        return ModelMetadata(
            self._metadata.get("onnx.producer_name", ""), self._metadata.get("onnx.doc_string", ""), custom
        )

    def get_placement(self) -> list[NodePlacement]:
        """Where each node runs, for the last run's shapes or else the declared ones."""
        with self._lock:
            return [NodePlacement(*node) for node in self._native.placement()]

    def get_plan_count(self) -> int:
        """How many plans the session has made: one for each new set of input shapes."""
        with self._lock:
            return self._native.plans()

    def get_dsp_calls(self) -> int:
        """How many calls the last run made to the DSP."""
        with self._lock:
            return self._native.dsp_calls()

    def get_dsp_copied_bytes(self) -> int:
        """How much the last run copied into the DSP's memory and out of it."""
        with self._lock:
            return self._native.dsp_copied_bytes()

    def get_clipped_inputs(self) -> int:
        """How many of the last run's input values lay outside their quantised range."""
        with self._lock:
            return self._native.clipped_inputs()

    def get_transform(self, name: str | None = None) -> Transform:
        """The way back to the frame that this thread's last run gave to that input, or to its only one."""
        transforms: dict[str, tuple[float, ...]] = getattr(self._last_run, "transforms", {})
        if name is None and len(transforms) == 1:
            (name,) = transforms
        if name is None or name not in transforms:
            raise InvalidArgumentError(
                f"name one of the inputs that had a frame in the last run: {list(transforms)}"
            )
        return Transform(*transforms[name])

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Feed,
        *,
        into: Mapping[str, Array] | None = None,
    ) -> list[Array]:
        """Gives the named outputs, or all. Each is a new array, unless `into` has one to write it into.

        An input that has a preparation may be given a `Frame`. It reads and writes dense arrays in place,
        without the GIL. Ctrl-C ends it.
        """
        names = name_list(output_names) or list(self._places)
        into = into or {}
        if unknown := [name for name in [*names, *into] if name not in self._places]:
            raise InvalidArgumentError(
                f"the session's outputs are {list(self._places)}, not {unknown}; "
                "to get other tensors, create it with outputs=[...]"
            )
        for name, array in into.items():
            check_destination(self._outputs[self._places[name]], array)
        wanted = [self._places[name] for name in names if name not in into]
        arrays = in_input_order(self._inputs, input_feed)
        destinations = [into.get(port.name) for port in self._outputs]
        with self._lock:
            results, self._last_run.transforms = self._native.run(
                arrays, destinations, wanted, _interrupt_would_raise()
            )
            if self._states:
                self._tell_notes()
        made = iter(
            np.ndarray(shape, self._outputs[index].dtype, data)
            for index, (shape, data) in zip(wanted, results, strict=True)
        )
        return [into[name] if name in into else next(made) for name in names]


_sessions: weakref.WeakSet[Session] = weakref.WeakSet()


def _retire_busy_sessions() -> None:
    """The thread that would unlock one is gone. Its frame stays, so the session is never released."""
    for session in _sessions:
        if not isinstance(session._lock, _BusyAtFork) and session._lock.locked():
            session._lock = _BusyAtFork()


os.register_at_fork(after_in_child=_retire_busy_sessions)

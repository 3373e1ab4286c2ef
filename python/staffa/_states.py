"""Tensors that a session keeps from one run to the next."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from staffa._arrays import NodeArg, node_args
from staffa._errors import InvalidArgumentError

# From each output to the input that it becomes.
StatePairs = Mapping[str, str]
Kind = Literal["carried", "held", "growing"]
_KINDS: tuple[Kind, ...] = ("carried", "held", "growing")


@dataclass(frozen=True)
class State:
    """`output` is None for a held state that has none. Only a growing state has a `capacity`."""

    input: NodeArg
    output: str | None
    kind: Kind
    capacity: int | None


@dataclass(frozen=True)
class Stream:
    """The samples of one stream for `quantize`, in order. The state is reset before the first."""

    steps: Iterable[Any]


def state_list(states: Iterable[tuple[Any, str, int, int]]) -> list[State]:
    return [
        State(node_args([port])[0], output or None, _KINDS[kind], capacity or None)
        for port, output, kind, capacity in states
    ]


def place_of_state(states: Sequence[State], name: str) -> int:
    names = [state.input.name for state in states]
    if name not in names:
        raise InvalidArgumentError(f"the model's states are {names}, not {name!r}")
    return names.index(name)

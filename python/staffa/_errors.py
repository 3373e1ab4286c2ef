"""The exceptions for the C API's statuses."""


class Error(RuntimeError):
    """Any failure of Staffa's. The message names the cause."""


class InvalidArgumentError(Error, ValueError):
    """An input, a name or an option is wrong."""


class InvalidModelError(Error):
    """The model is damaged, or its shapes do not fit together."""


class UnsupportedError(Error):
    """The model is valid, but beyond this release or the chosen runtimes."""


class TimedOutError(Error):
    """A run passed its session's time-out. The session stays usable."""


def error_for(status: int, message: str) -> Error:
    return {1: InvalidArgumentError, 2: InvalidModelError, 3: UnsupportedError, 10: TimedOutError}.get(
        status, Error
    )(message)

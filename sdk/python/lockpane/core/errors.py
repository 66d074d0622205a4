"""The host's refusals and failures, as exceptions."""

from __future__ import annotations

import traceback
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from lockpane.core import contract

T = TypeVar("T")

if TYPE_CHECKING:
    from lockpane.bindings.types import Cause

    class Err(Exception):
        value: Any
else:
    from componentize_py_types import Err


class HostError(Err):
    """Why a call did nothing. Decide by its class: the message may be reworded in any release."""

    def __init__(self, message: str) -> None:
        Exception.__init__(self, message)

    def __str__(self) -> str:
        return str(self.args[0])

    # `Err` is a dataclass, and would compare by a field that a plugin's own errors lack.
    __eq__ = Exception.__eq__
    __hash__ = Exception.__hash__
    __repr__ = Exception.__repr__


class Denied(HostError):
    cause: Cause
    """Who or what said no."""

    def __init__(self, message: str, cause: Cause) -> None:
        super().__init__(message)
        self.cause = cause


class Pending(HostError):
    """The grant is `ask`, and the person is being asked."""

    def __init__(self, ticket: int) -> None:
        super().__init__("the person is being asked; wait for them with runtime.with_consent")
        self.ticket = ticket


class NotFound(HostError):
    pass


class NotInstalled(HostError):
    """The program to be started is not on the session's `PATH`."""


class Invalid(HostError):
    """An argument makes no sense."""


class Limit(HostError):
    """A stated limit of size or number would be passed."""


class TimedOut(HostError):
    pass


class Failed(HostError):
    pass


# By the name of the WIT's case. Each of these holds only a message.
PLAIN = {f"Error_{it.__name__}": it for it in (NotFound, NotInstalled, Invalid, Limit, TimedOut, Failed)}


def from_host(raw: Any) -> HostError:
    case, types, held = type(raw).__name__, contract.bindings("types"), raw.value
    error: HostError
    if case == "Error_Denied":
        held = types.Denial(types.Cause[held.cause.name], held.message)
        error = Denied(held.message, held.cause)
    else:
        error = Pending(held) if case == "Error_Pending" else PLAIN[case](held)
    object.__setattr__(error, "value", getattr(types, case)(held))
    return error


def to_host(error: Exception) -> Any:
    """How to tell another plugin of something that was raised."""
    types = contract.host("types")
    if isinstance(error, Denied):
        return types.Error_Denied(types.Denial(types.Cause[error.cause.name], str(error)))
    case = next((case for case, kind in PLAIN.items() if isinstance(error, kind)), "Error_Failed")
    return getattr(types, case)(str(error))


def translated(function: Callable[..., T], *args: Any) -> T:
    """Calls one of the raw bindings."""
    try:
        return function(*args)
    except Err as raw:
        payload = raw.value
    raise from_host(payload)


def describe(error: BaseException) -> str:
    """One line, with the places in the plugin's own files."""
    if isinstance(error, HostError):
        return str(error)
    if isinstance(error, BaseExceptionGroup):
        return "; ".join(map(describe, error.exceptions))
    # Formatting the traceback would try to open the source files.
    frames = traceback.walk_tb(error.__traceback__)
    own = [(frame, line) for frame, line in frames if not frame.f_globals["__name__"].startswith(("lockpane.", "asyncio."))]
    places = ", ".join(f"{frame.f_code.co_filename.split('/')[-1]}:{line}" for frame, line in reversed(own))
    return f"{error!r} at {places}" if places else repr(error)


def log(what: str, error: BaseException | None) -> None:
    runtime = contract.host("runtime")
    line = what if error is None else f"{what}: {describe(error)}"
    runtime.log(runtime.Level.ERROR, line.encode(errors="replace").decode())

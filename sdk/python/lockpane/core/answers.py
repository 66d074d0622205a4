"""Some handlers have somebody waiting for them. This says how each is told of a handler's result, or of its failure.

`subject` is the handler's first argument, which says who is waiting. A handler is exported only with its capability, so
the interface that answers it is there."""

from typing import Any

from lockpane.core import errors
from lockpane.core.contract import bindings

AWAITED = ("on_run", "judge", "on_call", "on_ask", "on_direct_key")

# Each handler that says that nobody waits any more, with the handler that was answering them.
CANCELLED = {"on_cancel": "on_run", "on_call_cancelled": "on_call", "on_ask_cancelled": "on_ask"}

STATUSES = {errors.Denied: 3, errors.TimedOut: 124}


def give(name: str, subject: Any, result: Any, was_async: bool) -> None:
    match name:
        case "on_run" if was_async or isinstance(result, int):
            bindings("commands").exit(subject, result or 0)
        case "judge" if result is not None:
            bindings("policy").decide(subject, result)
        case "on_call":
            bindings("services").reply(subject, result)
        case "on_ask" if isinstance(result, str):
            bindings("assistant").finish(subject, result)
        case "on_direct_key":
            bindings("ui").settle_key(subject, result is True)


def fail(name: str, subject: Any, error: Exception) -> None:
    match name:
        case "on_run":
            bindings("commands").write_stderr(subject, f"error: {str(error) or repr(error)}\n")
            bindings("commands").exit(subject, next((it for kind, it in STATUSES.items() if isinstance(error, kind)), 1))
        case "judge":
            policy = bindings("policy")
            policy.decide(subject, policy.Judgement(policy.Verdict.ASK, f"its judge failed: {errors.describe(error)}"))
        case "on_call":
            bindings("services").reply(subject, error)
        case "on_ask":
            bindings("assistant").finish(subject, error)
        case "on_direct_key":
            bindings("ui").settle_key(subject, True)

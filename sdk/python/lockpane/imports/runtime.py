import json
from collections.abc import Callable
from typing import Any, TypeVar

from lockpane.bindings import runtime as _runtime
from lockpane.bindings.runtime import *  # noqa: F403
from lockpane.core.errors import Pending

_T = TypeVar("_T")


def settings(**defaults: Any) -> dict[str, Any]:
    """The plugin's table of the person's config file, over these defaults."""
    return {**defaults, **json.loads(_runtime.config())}


async def with_consent(call: Callable[[], _T]) -> _T:
    """Makes a call that answers at once, and whose grant may be `ask`.

    If the person is being asked, it waits for their yes and calls again."""
    try:
        return call()
    except Pending as pending:
        await _runtime.consent(pending.ticket)
    return call()

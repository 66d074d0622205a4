"""Makes a call of the host. Every generated function and method comes here."""

from typing import Any

from lockpane.core import contract, errors, startup
from lockpane.core.contract import host as host
from lockpane.core.lift import lift
from lockpane.core.loop import LOOP
from lockpane.core.lower import lower
from lockpane.core.waiting import Ticket


def call(target: Any, path: str, *args: Any) -> Any:
    """`target` is the raw module or resource that has the function."""
    signature, shown = contract.SIGNATURES[path], contract.snake_case(path)
    if not startup.has_started:
        raise RuntimeError(f"{shown} was called at build time, when there is no host; call it in start")
    if target is None:
        raise errors.NotFound(f"{shown} was called after its stream had ended")
    try:
        params = zip(signature["params"], args, strict=True)
        lowered = [lower(param["type"], arg, f"{shown}: {contract.snake_case(param['name'])}") for param, arg in params]
        return lift(signature["result"], errors.translated(getattr(target, shown.rpartition(".")[2]), *lowered))
    except errors.HostError as error:
        if signature["result"]["kind"] != "ticket":
            raise
        if isinstance(error, errors.Pending):
            consent = contract.bindings("runtime").consent(error.ticket)
            return LOOP.as_loop.create_task(_after(consent, target, path, args))
        # Its caller then has one place to look for errors.
        failed: Ticket[Any] = Ticket()
        failed.set_exception(error)
        return failed


async def _after(consent: Ticket[None], target: Any, path: str, args: tuple[Any, ...]) -> Any:
    """A call whose grant is `ask` is made again once the person has said yes."""
    await consent
    return await call(target, path, *args)

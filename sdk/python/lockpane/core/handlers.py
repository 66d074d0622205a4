"""Joins a plugin's plain functions to the interfaces that its component exports."""

import asyncio
import contextlib
import inspect
from collections.abc import Awaitable, Callable
from types import ModuleType
from typing import Any

from lockpane.core import answers, contract, errors, startup, waiting
from lockpane.core.contract import Schema
from lockpane.core.lift import lift
from lockpane.core.loop import LOOP

# Somebody would wait for ever if one of these were missing.
REQUIRED = ("judge", "on_run")


def handlers_of(interface: str) -> dict[str, Schema]:
    signatures = contract.SIGNATURES.items()
    return {contract.snake_case(it["name"]): it for path, it in signatures if path.startswith(f"{interface}.")}


class Plugin:
    def __init__(self, module: ModuleType) -> None:
        found = {name: value for name, value in vars(module).items() if callable(value)}
        # Some of the functions that it imports from the SDK are named as handlers are.
        self.own = {name: it for name, it in found.items() if not str(getattr(it, "__module__", "")).startswith("lockpane.")}
        # By the handler's name and who waits for it.
        self.answering: dict[tuple[str, int], asyncio.Task[None]] = {}

    def check(self, exported: list[str], withheld: dict[str, str]) -> None:
        """Fails the build over a handler that would never be called. `withheld` gives the capability that each lacks."""
        offered = [name for interface in exported for name in handlers_of(interface) if name != "on_ready"]
        for name in (name for name in self.own if name not in offered):
            for interface in (interface for interface in withheld if name in handlers_of(interface)):
                raise NameError(f"{name} needs [capabilities.{withheld[interface]}] in plugin.toml")
            if name.startswith("on_"):
                raise NameError(f"{name} is not a handler; this plugin can have {', '.join(offered)}")
        for name in REQUIRED:
            if name in offered and name not in self.own:
                raise NameError(f"with the capabilities in plugin.toml, plugin.py must define {name}")

    def exported(self, interface: str) -> type:
        """The class of one exported interface. A judgement goes through `policy.decide`, so no method returns anything."""

        def method(name: str, signature: Schema) -> Callable[..., None]:
            def call(_: object, *args: Any) -> None:
                startup.has_started = True
                asyncio._set_running_loop(LOOP.as_loop)
                self.handle(name, signature, args)
                LOOP.run_ready()

            return call

        return type("Handlers", (), {name: method(name, it) for name, it in handlers_of(interface).items()})

    def handle(self, name: str, signature: Schema, args: tuple[Any, ...]) -> None:
        subject: Any = getattr(args[0], "run", args[0]) if args else None
        if name == "on_ready":
            return waiting.wake(subject)
        if name == "on_timer" and LOOP.fire(subject):
            return
        if name in answers.CANCELLED and (task := self.answering.get((answers.CANCELLED[name], subject))):
            task.cancel()
        if name not in self.own:
            return fail(name, subject, NameError(f"the plugin has no {name}")) if name in answers.AWAITED else None
        try:
            result = self.own[name](*(lift(param["type"], arg) for param, arg in zip(signature["params"], args)))
            if not inspect.isawaitable(result):
                return give(name, subject, result, was_async=False)
        except Exception as error:
            if name != "start" or isinstance(error, errors.HostError):
                return fail(name, subject, error)
            # The host gives this line as the reason for stopping the plugin.
            errors.log("panicked in start", error)
            raise
        task = LOOP.create_task(finish(name, subject, result))
        if name in answers.CANCELLED.values():
            self.answering[name, subject] = task
            task.add_done_callback(lambda _: self.answering.pop((name, subject)))


async def finish(name: str, subject: Any, result: Awaitable[Any]) -> None:
    try:
        give(name, subject, await result, was_async=True)
    except Exception as error:
        fail(name, subject, error)


def give(name: str, subject: Any, result: Any, was_async: bool) -> None:
    # Whoever waited may have gone, or the handler may have answered them itself.
    with contextlib.suppress(errors.NotFound):
        answers.give(name, subject, result, was_async)


def fail(name: str, subject: Any, error: Exception) -> None:
    errors.log(name, error)
    with contextlib.suppress(errors.NotFound):
        answers.fail(name, subject, error)

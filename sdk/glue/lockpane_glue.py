"""Joins a plugin's plain functions to the interfaces that its component exports."""

import contextlib
import traceback
from types import ModuleType
from typing import Any

from componentize_py_types import Err

from lockpane.imports import runtime, types


def functions(plugin: ModuleType) -> dict[str, Any]:
    """Without those that it imports from the host, some of which are named as handlers are."""
    found = {name: value for name, value in vars(plugin).items() if callable(value)}
    return {name: it for name, it in found.items() if not str(getattr(it, "__module__", "")).startswith("lockpane.")}


def check(plugin: ModuleType, offered: list[str], withheld: dict[str, str]) -> None:
    """Fails the build over a handler that would never be called. `withheld` gives the capability that each lacks."""
    own = functions(plugin)
    for name in (name for name in own if name not in offered):
        if name in withheld:
            raise NameError(f"{name} needs [capabilities.{withheld[name]}] in plugin.toml")
        if name.startswith("on_"):
            raise NameError(f"{name} is not a handler; this plugin can have {', '.join(offered)}")
    for name in ("judge", "on_run"):
        if name in offered and name not in own:
            raise NameError(f"with the capabilities in plugin.toml, plugin.py must define {name}")


def handlers(plugin: ModuleType, names: dict[str, str], returning: list[str], modules: dict[str, Any]) -> type:
    """One exported interface. `names` gives the plugin's name for each function, and `modules` the imported ones."""

    def guarded(name: str) -> Any:
        handler = functions(plugin).get(name, lambda *_: None)

        def call(_: object, *args: Any) -> object:
            try:
                result = handler(*args)
            except Exception as error:
                return recover(name, args, error, modules)
            return result if name in returning else None

        return call

    return type("Handlers", (), {exported: guarded(name) for exported, name in names.items()})


def recover(name: str, args: tuple[Any, ...], error: Exception, modules: dict[str, Any]) -> object:
    refusal = error.value if isinstance(error, Err) else None
    # Formatting the traceback would try to open the source files.
    frames = [f"{frame.f_code.co_filename.split('/')[-1]}:{line}" for frame, line in traceback.walk_tb(error.__traceback__)]
    why = str(refusal.value) if refusal else f"{error!r} at {', '.join(reversed(frames[1:] or frames))}"
    if name == "start" and not refusal:
        # The host gives this line as the reason for stopping the plugin.
        runtime.log(runtime.Level.ERROR, f"panicked in start: {why}")
        raise error
    runtime.log(runtime.Level.ERROR, f"{name}: {why}")
    if name == "judge":
        policy = modules["policy"]
        return policy.Judgement(policy.Verdict.ASK, f"its judge failed: {why}", None)
    # Whoever waits on the handler is told, unless they have gone.
    with contextlib.suppress(Err):
        if name == "on_ask":
            modules["assistant"].finish(args[0], Err(types.Error_Failed(why)))
        if name in ("on_run", "on_stdin"):
            run = getattr(args[0], "run", args[0])
            modules["commands"].write_stderr(run, f"error: {why}\n".encode())
            modules["commands"].exit(run, 3 if isinstance(refusal, types.Error_Denied) else 1)
    return None

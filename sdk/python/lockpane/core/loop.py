"""An asyncio event loop that the host drives. It never blocks: each call into the plugin runs what is ready, and returns."""

from __future__ import annotations

import asyncio
import collections
import contextvars
import math
import time
from collections.abc import Callable, Coroutine, Generator
from typing import Any, TypeVar

from lockpane.core import contract, errors

T = TypeVar("T")

# The longest that the host takes, which is 49 days.
MAX_MILLISECONDS = 2**32 - 1


class HostLoop:
    """The part of `asyncio.AbstractEventLoop` that needs no threads, sockets or signals."""

    def __init__(self) -> None:
        self._ready: collections.deque[asyncio.Handle] = collections.deque()
        self._timers: dict[int, asyncio.TimerHandle] = {}
        self._finished: list[asyncio.Future[Any]] = []
        # asyncio's types ask for the whole interface, of which its tasks and futures use only this much.
        self.as_loop: Any = self

    def run_ready(self) -> None:
        """Runs callbacks until none is left, and logs each error that nothing caught."""
        while self._ready:
            handle = self._ready.popleft()
            if not handle.cancelled():
                handle._run()
        finished, self._finished = self._finished, []
        # asyncio would say so only when the future is freed, which is never if the plugin keeps it.
        for error in (future.exception() for future in finished if future._log_traceback):
            errors.log("nothing caught this", error)

    def fire(self, timer: int) -> bool:
        """Returns False if the plugin set the timer itself, with `runtime.set_timer`."""
        handle = self._timers.pop(timer, None)
        if handle is not None:
            self._ready.append(handle)
        return handle is not None

    def watch(self, future: asyncio.Future[Any]) -> None:
        future.add_done_callback(self._finished_with)

    def _finished_with(self, future: asyncio.Future[Any]) -> None:
        self._finished.append(future)

    def time(self) -> float:
        return time.monotonic()

    def call_soon(self, callback: Callable[..., object], *args: Any, context: contextvars.Context | None = None) -> asyncio.Handle:
        handle = asyncio.Handle(callback, args, self.as_loop, context)
        self._ready.append(handle)
        return handle

    def call_later(
        self, delay: float, callback: Callable[..., object], *args: Any, context: contextvars.Context | None = None
    ) -> asyncio.TimerHandle:
        handle = asyncio.TimerHandle(self.time() + delay, callback, args, self.as_loop, context)
        # Rounding first keeps the error of a float from adding a millisecond.
        milliseconds = math.ceil(round(min(max(delay * 1000, 0), MAX_MILLISECONDS), 3))
        self._timers[errors.translated(contract.host("runtime").set_timer, milliseconds)] = handle
        return handle

    def call_at(
        self, when: float, callback: Callable[..., object], *args: Any, context: contextvars.Context | None = None
    ) -> asyncio.TimerHandle:
        return self.call_later(when - self.time(), callback, *args, context=context)

    def _timer_handle_cancelled(self, handle: asyncio.TimerHandle) -> None:
        for timer in [timer for timer, held in self._timers.items() if held is handle]:
            del self._timers[timer]
            contract.host("runtime").cancel_timer(timer)

    def create_future(self) -> asyncio.Future[Any]:
        return asyncio.Future(loop=self.as_loop)

    def create_task(self, coroutine: Coroutine[Any, Any, T] | Generator[Any, None, T], **options: Any) -> asyncio.Task[T]:
        task: asyncio.Task[T] = asyncio.Task(coroutine, loop=self.as_loop, **options)  # type: ignore[arg-type, unused-ignore]
        self.watch(task)
        return task

    def call_exception_handler(self, context: dict[str, Any]) -> None:
        errors.log(context["message"].splitlines()[0], context.get("exception"))

    def get_debug(self) -> bool:
        return False

    def is_running(self) -> bool:
        return True

    def is_closed(self) -> bool:
        return False

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"a plugin's event loop has no {name}, since its sandbox has no threads, sockets or signals")


LOOP = HostLoop()

"""Tickets as futures, and streams as async iterators."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from typing import Any, Generic, Self, TypeVar

from lockpane.core import contract, errors
from lockpane.core.loop import LOOP

T = TypeVar("T")

# What to do when each has something to take. This also keeps the handles from being dropped.
WAITING: dict[int, Callable[[], object]] = {}


def wake(ticket: int) -> None:
    if ticket in WAITING:
        WAITING[ticket]()


class Ticket(asyncio.Future[T]):
    """The outcome of a call that takes time. The call is made whether or not this is awaited.

    Cancelling it, as `asyncio.wait_for` does, takes the request back."""

    def __init__(self) -> None:
        super().__init__(loop=LOOP.as_loop)
        LOOP.watch(self)

    @classmethod
    def of(cls, handle: Any, lift: Callable[[Any], T]) -> Self:
        ticket, number = cls(), handle.id()

        def take() -> None:
            if ticket.done() or (taken := handle.take()) is None:
                return
            try:
                if isinstance(taken, errors.Err):
                    raise errors.from_host(taken.value)
                ticket.set_result(lift(taken.value))
            except Exception as error:
                ticket.set_exception(error)

        def release(_: object) -> None:
            del WAITING[number]
            if ticket.cancelled():
                contract.host("runtime").withdraw(number)
            handle.__exit__(None, None, None)

        WAITING[number] = take
        ticket.add_done_callback(release)
        return ticket


class Resource:
    """Something that the host holds for the plugin."""

    def __init__(self, handle: Any) -> None:
        self.handle = handle
        """The raw binding's own object, which only the SDK uses."""


class Stream(Resource, Generic[T]):
    """Read it with `async for`. It ends with `close`, with its `with` block, or when nothing refers to it."""

    def __init__(self, handle: Any, lift: Callable[[Any], T]) -> None:
        super().__init__(handle)
        self._lift = lift
        self._number: int = handle.id()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> T:
        while self.handle is not None:
            taken = self.handle.take()
            if taken is None:
                await self._until_ready()
            elif isinstance(taken, errors.Err):
                self.close()
                raise errors.from_host(taken.value)
            elif taken.value is None:
                self.close()
            else:
                return self._lift(taken.value)
        raise StopAsyncIteration

    async def _until_ready(self) -> None:
        if self._number in WAITING:
            raise RuntimeError("another task is reading this stream already")
        ready = asyncio.Event()
        WAITING[self._number] = ready.set
        try:
            await ready.wait()
        finally:
            del WAITING[self._number]

    def close(self) -> None:
        handle, self.handle = self.handle, None
        if handle is not None:
            handle.__exit__(None, None, None)
            wake(self._number)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

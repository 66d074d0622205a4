from lockpane.bindings import commands as _commands
from lockpane.bindings.commands import *  # noqa: F403


async def stdin_text(run: int) -> str:
    """All of the caller's standard input, as text."""
    return b"".join([piece async for piece in _commands.read_stdin(run)]).decode(errors="replace")

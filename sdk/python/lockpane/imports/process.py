from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from lockpane.bindings import process as _process
from lockpane.bindings.process import *  # noqa: F403
from lockpane.core.errors import NotFound

# The host takes at most 1 MiB in one call.
_PIECE_BYTES = 512 << 10


@dataclass
class Output:
    status: int
    """Its exit status, or 128 plus the signal."""
    stdout: str
    """Bytes that are not UTF-8 become U+FFFD."""
    stderr: str
    stdout_bytes: bytes


async def output(
    command: Sequence[str],
    *,
    cwd: str | None = None,
    env: Mapping[str, str] | None = None,
    stdin: bytes | str = b"",
    for_caller: _process.Caller | None = None,
) -> Output:
    """Runs a program to its end. A status other than 0 is not an error."""
    data = stdin.encode() if isinstance(stdin, str) else stdin
    status, stdout, stderr = 0, bytearray(), bytearray()
    with _process.start(_process.Program(command, cwd, env or {}), for_caller) as child:
        # If the program has ended or been refused already, its news says which.
        with suppress(NotFound):
            for at in range(0, len(data), _PIECE_BYTES):
                child.write(data[at : at + _PIECE_BYTES])
            child.close_stdin()
        async for news in child:
            match news:
                case _process.News_Stdout(piece):
                    stdout += piece
                case _process.News_Stderr(piece):
                    stderr += piece
                case _process.News_Exited(code):
                    status = code
    return Output(status, stdout.decode(errors="replace"), stderr.decode(errors="replace"), bytes(stdout))

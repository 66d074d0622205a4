from lockpane.bindings import files as _files
from lockpane.bindings.files import *  # noqa: F403

# The most that one `read` gives.
_PIECE_BYTES = 512 << 10


def read_bytes(path: str) -> bytes:
    pieces = [_files.read(path, 0, _PIECE_BYTES)]
    while len(pieces[-1]) == _PIECE_BYTES:
        pieces.append(_files.read(path, len(pieces) * _PIECE_BYTES, _PIECE_BYTES))
    return b"".join(pieces)


def read_text(path: str) -> str:
    return read_bytes(path).decode(errors="replace")

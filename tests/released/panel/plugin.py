"""Keeps a tally in a floating pane, which is an ordinary terminal. The count outlives the session."""

from lockpane.imports import store, ui
from lockpane.imports.types import Caller


def count() -> int:
    return int(store.get("count") or b"0")


def draw(pane: int) -> None:
    ui.write(pane, f"\x1b[?25l\x1b[2J\x1b[H\x1b[1mCount: {count()}\x1b[m\r\nSpace adds one, q closes".encode())


def start() -> None:
    ui.add_action(ui.Action("open", "Open the tally", key=None))


on_grants_changed = start


def on_action(action: str, person: Caller) -> None:
    draw(ui.open_pane("Tally", ui.Position.FLOATING))


def on_key(pane: int, key: str, text: str | None) -> None:
    if key in ("q", "Escape"):
        ui.close_pane(pane)
        return
    if key == "Space":
        store.set("count", str(count() + 1).encode())
    draw(pane)

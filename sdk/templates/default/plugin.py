"""Marks panes whose last command failed."""

from lockpane.imports import status


def start() -> None:
    print("watching for failed commands")


def on_command_finished(pane: int, exit_code: int | None) -> None:
    status.set_badge(pane, f"exit {exit_code}" if exit_code else None)

"""Tells what an agent is doing from the last row of its screen. Record the real one with `lockpane record`."""

from lockpane.imports import pane_read, status, workspace
from lockpane.imports.status import AgentReport, Source, State

AGENT = "my-agent"


def state_of(row: str) -> State:
    if row.endswith("[y/N]"):
        return State.NEEDS_APPROVAL
    if row.startswith("Working"):
        return State.WORKING
    return State.IDLE if row.startswith(">") else State.UNKNOWN


def on_screen_changed(pane: int) -> None:
    job = workspace.foreground(pane, None)
    # The second word is for a script, which follows its interpreter.
    programs = [path for process in job.processes for path in process.argv[:2]]
    if not any(path.split("/")[-1] == AGENT for path in programs):
        return
    row = next(filter(None, reversed(pane_read.read_screen(pane, None).rows)), "")
    report = AgentReport(AGENT, state_of(row), Source.SCREEN, summary=None, evidence=row, fresh_for_milliseconds=None)
    status.report(pane, job.occupant, report)


def on_program_changed(pane: int, occupant: int) -> None:
    on_screen_changed(pane)

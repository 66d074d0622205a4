"""Plays a recording of an agent in a pane. It is run through a link that has the agent's name.

With a third argument it keeps no time: it jumps from a working span to a blocked one and back, and appends to that
file when it drew each and which state should follow.
"""

import json
import sys
import termios
import time
import tty
from pathlib import Path

Output = list[tuple[float, bytes]]


def draw(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.flush()


def in_time(output: Output, start: float) -> None:
    began = time.monotonic() - start
    for at, data in output:
        time.sleep(max(0, began + at - time.monotonic()))
        draw(data)


def by_span(output: Output, spans: list[tuple[float, str]], log: Path) -> None:
    drawn = 0.0
    for until, state in spans:
        # The marker is taken first, so the delay includes reading all that leads up to the state.
        with log.open("a") as file:
            print(time.monotonic(), state, file=file)
        draw(b"".join(data for at, data in output if drawn <= at < until))
        drawn = until
        time.sleep(0.5)


def main() -> None:
    tty.setraw(0)
    cast, start = Path(sys.argv[1]), float(sys.argv[2])
    events = map(json.loads, cast.read_text().splitlines()[1:])
    output = [(at, text.encode()) for at, kind, text in events if kind == "o"]
    labels = json.loads(cast.with_suffix(".labels.json").read_text())["spans"]
    spans = [((span["start"] + span["end"]) / 2, span["state"]) for span in labels]
    while True:
        if len(sys.argv) > 3:
            by_span(output, spans, Path(sys.argv[3]))
        else:
            in_time(output, start)
        start = 0
        termios.tcflush(0, termios.TCIFLUSH)  # the answers to the recording's queries
        draw(b"\x1bc")


if __name__ == "__main__":
    main()

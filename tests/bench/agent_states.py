#!/usr/bin/env python3
"""Measures the following of agents' states in real panes. Exits 1 if a target is missed.

latency     from a stand-in drawing a new state to the event for it; the target is 300 ms at worst
idle        the server's CPU with 20 idle agents, then with 1,000 sleeping processes too; the target is 1% of a core
recordings  replays labelled recordings under each agent's name, with OSC 7501 and without; the targets are 98% of
            spans right throughout, and every blocked one
"""

from __future__ import annotations

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

LATENCY_TARGET_MS = 300
IDLE_TARGET_PERCENT = 1.0
SPANS_TARGET = 0.98
RULE = "─" * 40
SCREENS = {
    "idle": f"{RULE}\n❯ \n{RULE}\n  ? for shortcuts",
    "working": f"✻ Twisting…\n{RULE}\n❯ \n{RULE}\n  esc to interrupt",
    "needs-approval": " Do you want to create a.txt?\n ❯ 1. Yes\n   2. No",
}
LABELS = {"done": "idle", "needs-approval": "blocked", "needs-input": "blocked"}

# Plays [[seconds, text], ...], having noted when it began. Its name makes it an agent.
PLAYER = """\
import json, os, sys, time, tty
frames = json.load(open(sys.argv[1]))
tty.setraw(0)
began = time.monotonic()
open(sys.argv[1] + ".began", "w").write(repr(began))
for at, text in frames:
    time.sleep(max(0, began + at - time.monotonic()))
    sys.stdout.buffer.write(text.encode())
    sys.stdout.flush()
time.sleep(3600)
"""

Frames = list[tuple[float, str]]


class Session:
    def __init__(self, binary: Path, home: Path) -> None:
        self.binary, self.home = binary, home
        self.env = {"HOME": str(home), "LOCKPANE_HOME": f"{home}/lp", "PATH": os.environ["PATH"], "SHELL": "/bin/sh"}
        self.states: dict[int, list[tuple[float, str]]] = {}
        self.scripts: dict[int, Path] = {}

    def run(self, *args: str) -> str:
        return subprocess.check_output([self.binary, *args], env=self.env, cwd=self.home, text=True).strip()

    def listen(self) -> None:
        argv = [str(self.binary), "listen", "--event", "agent.state", "--after", "0"]
        with subprocess.Popen(argv, env=self.env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as listener:
            for event in map(json.loads, listener.stdout or []):
                self.states.setdefault(event["pane"], []).append((time.monotonic(), event["data"]["state"]))

    def play(self, agent: str, size: str, frames: Frames) -> int:
        player, script = self.home / agent, self.home / f"frames{len(self.scripts)}"
        if not player.exists():
            player.write_text(PLAYER)
        script.write_text(json.dumps(frames))
        pane = int(self.run("new-tab", "-d", "--size", size, "--", sys.executable, str(player), str(script)))
        self.scripts[pane] = script
        return pane

    def timeline(self, pane: int, seconds: float) -> list[tuple[float, str]]:
        """Each state and when it showed, on the player's clock, once that has reached `seconds`."""
        note = Path(f"{self.scripts[pane]}.began")
        while not note.exists() or not note.read_text():
            time.sleep(0.05)
        began = float(note.read_text())
        time.sleep(max(0, began + seconds - time.monotonic()))
        return [(at - began, state) for at, state in self.states.get(pane, [])]


@contextmanager
def session(binary: Path) -> Iterator[Session]:
    with tempfile.TemporaryDirectory(prefix="lp", dir="/tmp") as folder:
        started = Session(binary, Path(folder))
        started.run("start")
        try:
            threading.Thread(target=started.listen, daemon=True).start()
            yield started
        finally:
            started.run("kill-server")


def frame(state: str) -> str:
    filler = "".join(f"  {row:0100}\n" for row in range(30))
    return f"\x1b[H\x1b[2J{filler}{SCREENS[state]}".replace("\n", "\r\n")


def latency(s: Session, rounds: int) -> bool:
    steps = [("working", "working"), ("needs-approval", "needs-approval"), ("working", "working"), ("idle", "done")]
    script = [(2 + 0.6 * index, drawn, shown) for index, (drawn, shown) in enumerate(steps * rounds)]
    pane = s.play("claude", "120x40", [(0, frame("idle"))] + [(at, frame(drawn)) for at, drawn, _ in script])
    timeline = s.timeline(pane, script[-1][0] + 1)
    delays: dict[str, list[float]] = {}
    for drawn_at, _, shown in script:
        shown_at = next((at for at, state in timeline if at >= drawn_at and state == shown), float("inf"))
        delays.setdefault(shown, []).append((shown_at - drawn_at) * 1000)
    for state, each in delays.items():
        print(f"to {state:15} median {statistics.median(each):4.0f} ms   worst {max(each):4.0f} ms   {len(each)} times")
    return all(max(each) <= LATENCY_TARGET_MS for each in delays.values())


def idle(s: Session, seconds: float) -> bool:
    for pane in [s.play("claude", "120x40", [(0, frame("idle"))]) for _ in range(20)]:
        s.run("wait", "-t", str(pane), "--until", "idle", "--timeout", "60")
    threads = Path(f"/proc/{json.loads(s.run('info', '--json'))['server_pid']}/task")

    def cpu_seconds() -> float:
        return sum(int(stat.read_text().split()[0]) for stat in threads.glob("*/schedstat")) / 1e9

    shares = []
    for sleepers in (0, 1000):
        pane_id = s.run(
            "new-tab", "--", "bash", "-c", f"for _ in $(seq {sleepers}); do sleep 3600 & done; echo ok; cat"
        )
        s.run("wait", "-t", pane_id, "--match", "ok", "--timeout", "60")
        before = cpu_seconds()
        time.sleep(seconds)
        shares.append((cpu_seconds() - before) / seconds * 100)
        print(f"20 idle agents, {sleepers:4} sleeping processes: {shares[-1]:.3f}% of a core over {seconds:g} s")
    return max(shares) < IDLE_TARGET_PERCENT


def recordings(s: Session, folder: Path) -> bool:
    casts = sorted(folder.glob("*.cast"))
    if not casts:
        sys.exit(f"there are no recordings in {folder}; give --recordings")
    is_met = True
    for is_stripped in (False, True):
        panes = {}
        for cast in casts:
            header, *events = map(json.loads, cast.read_text().splitlines())
            frames = [(at, text) for at, kind, text in events if kind == "o"]
            if is_stripped:
                frames = [(at, re.sub(r"\x1b\]7501;[^\x07\x1b]*(\x07|\x1b\\)", "", text)) for at, text in frames]
            labels = json.loads(cast.with_suffix(".labels.json").read_text())
            panes[s.play(labels["agent"], f"{header['width']}x{header['height']}", frames)] = (cast, labels["spans"])
        wrong, count = [], sum(len(spans) for _, spans in panes.values())
        for pane, (cast, spans) in panes.items():
            timeline = [(float("-inf"), "unknown"), *s.timeline(pane, spans[-1]["end"])]
            for span in spans:
                shown = [state for at, state in timeline if at <= span["start"]][-1:]
                shown += [state for at, state in timeline if span["start"] < at <= span["end"]]
                if any(LABELS.get(state, state) != span["state"] for state in shown):
                    wrong.append(span["state"])
                    print(f"  {cast.stem} at {span['start']} s is {span['state']}, and showed {shown}")
        print(f"OSC 7501 {'stripped' if is_stripped else 'kept'}: {count - len(wrong)} of {count} spans right")
        is_met &= "blocked" not in wrong and 1 - len(wrong) / count >= SPANS_TARGET
    return is_met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", choices=["latency", "idle", "recordings"])
    parser.add_argument("--lockpane", type=Path, default=Path("target/release/lockpane"), help="the binary to measure")
    parser.add_argument("--recordings", type=Path, default=Path("../shared/agents/recordings"), metavar="DIR")
    args = parser.parse_args()
    if not args.lockpane.is_file():
        parser.error(f"there is no {args.lockpane}; run `cargo build --release`, or give --lockpane")

    missed = []
    for name in [args.only] if args.only else ["latency", "idle", "recordings"]:
        with session(args.lockpane.resolve()) as s:
            if name == "recordings":
                is_met = recordings(s, args.recordings)
            else:
                is_met = latency(s, rounds=20) if name == "latency" else idle(s, seconds=30)
        missed += [] if is_met else [name]
    if missed:
        sys.exit(f"missed the target for: {', '.join(missed)}")


if __name__ == "__main__":
    main()

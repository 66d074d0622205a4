#!/usr/bin/env python3
"""The longest wait for a key's echo while something else in the session is slow or stuck. See docs/performance.md."""

import argparse
import contextlib
import fcntl
import json
import os
import random
import signal
import socket
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import muxpane
from muxbench import Bench, Settings
from muxpeers import COLS, ROWS, BenchError, Family, Session

SECONDS = 3
Trouble = Callable[[Session], Iterator[None]]


def call(s: Session, method: str, **params: object) -> socket.socket:
    """Sends the call, and does not wait for its answer."""
    link = socket.socket(socket.AF_UNIX)
    link.connect(str(s.driver.home / "socket"))
    link.sendall(json.dumps({"method": method, "params": params}).encode() + b"\n")
    return link


def open_tab(s: Session, *arguments: str) -> int:
    return int(s.driver.cli("new-tab", "-d", *arguments))


def make_pipe(path: Path) -> None:
    path.unlink(missing_ok=True)
    os.mkfifo(path)


def from_a_pane(s: Session, line: str) -> Callable[[], None]:
    """Returns the function that makes a pane run the line over and over."""
    start = s.driver.home / "start"
    open_tab(s, "--", "sh", "-c", f"until [ -e {start} ]; do sleep 0.05; done; while :; do {line}; sleep 0.2; done")
    return start.touch


# Each trouble prepares, yields, starts, yields, and then cleans up. The keys are timed between the last two.


def nothing(_: Session) -> Iterator[None]:
    yield
    yield


def slow_pattern(s: Session) -> Iterator[None]:
    (s.driver.home / "letters").write_text("ab" * 9000)
    pane = open_tab(s, "--size", "200x100", "--", "cat", str(s.driver.home / "letters"), "-")
    yield
    with call(s, "wait", pane=pane, match=r"(?:[ab\n]?){50000}[0-9]{40}"):
        yield


def long_folder(s: Session) -> Iterator[None]:
    payload = s.driver.home / "payload"
    payload.write_text(json.dumps({"tool_name": "Bash", "tool_input": {"command": "ls"}, "cwd": "/a" * (128 << 10)}))
    start = from_a_pane(s, f"{s.driver.binary} hook claude tool <{payload}")
    yield
    start()
    yield


def pipes(s: Session) -> Iterator[None]:
    layout, config = s.driver.home / "layout.toml", s.driver.home / "lp/config.toml"
    yield
    make_pipe(layout)
    make_pipe(config)
    with call(s, "open-layout", layout=str(layout)), call(s, "reload-config"):
        yield
    config.unlink()


def audit_lock(s: Session) -> Iterator[None]:
    s.driver.cli("plugin", "disable", "worktree")
    start = from_a_pane(s, f"{s.driver.binary} new-tab -d -- true")
    yield
    with open(s.driver.home / "lp/data/audit.head", "rb") as head:
        fcntl.flock(head, fcntl.LOCK_EX)
        start()
        yield


def stalled_disk(s: Session) -> Iterator[None]:
    s.driver.cli("plugin", "disable", "worktree")
    start = from_a_pane(s, f"{s.driver.binary} new-tab -d -- true")
    state = s.driver.home / "lp/state"
    files = [*state.glob("audit/*.jsonl"), *state.glob("logs/sessions/*/*.log")]
    yield
    for file in files:
        make_pipe(file)
    # With no head, the audit log's writer opens its newest file to read it.
    (s.driver.home / "lp/data/audit.head").unlink()
    start()
    yield
    for file in files:
        released = os.open(file, os.O_RDWR)
        file.unlink()
        os.close(released)


def stopped_keeper(s: Session) -> Iterator[None]:
    keeper = json.loads(s.driver.cli("info", "--json"))["keeper_pid"]
    yield
    os.kill(keeper, signal.SIGSTOP)
    try:
        with call(s, "new-tab", command=["cat"], no_focus=True):
            yield
    finally:
        os.kill(keeper, signal.SIGCONT)


def large_layout(s: Session) -> Iterator[None]:
    tab = "[[tabs]]\ncommand = ['cat']\n"
    yield
    with contextlib.ExitStack() as calls:
        # The first is past the limit on panes, and is refused.
        for count in (1000, 890):
            calls.enter_context(call(s, "open-layout", layout="many", text=tab * count, no_focus=True))
        yield


def many_waits(s: Session) -> Iterator[None]:
    pane = open_tab(s, "--", "sh", "-c", "while :; do seq 2000; sleep 0.01; done")
    yield
    with contextlib.ExitStack() as calls:
        for _ in range(250):
            calls.enter_context(call(s, "wait", pane=pane, match="finished"))
        yield


def large_input(s: Session) -> Iterator[None]:
    pane = open_tab(s, "--", "sh", "-c", "stty raw -echo; cat >/dev/null")
    line = json.dumps({"method": "send-keys", "params": {"pane": pane, "keys": ["a" * (7 << 20)], "literal": True}})
    payload = line.encode() + b"\n"
    yield
    with socket.socket(socket.AF_UNIX) as link:
        link.connect(str(s.driver.home / "socket"))
        link.sendall(payload)
        if b"error" in (answer := link.makefile("rb").readline()):
            raise BenchError(answer.decode())
        yield


def long_history(s: Session) -> Iterator[None]:
    (s.driver.home / "lp/config.toml").write_text("[terminal]\nscrollback = 1000000\n")
    s.driver.cli("reload-config")
    rng, lines = random.Random(0), s.driver.home / "lines"
    lines.write_text("".join(muxpane.ascii_line(rng) for _ in range(1_000_000)) + "the end\n")
    pane = open_tab(s, "--", "cat", str(lines), "-")
    s.driver.cli("wait", "-t", str(pane), "--match", "the end")
    s.settle()
    yield
    for cols in (COLS // 3, COLS):
        s.driver.cli("resize-pane", "-t", str(pane), "--size", f"{cols}x{ROWS}")
        time.sleep(SECONDS / 2)
    yield


TROUBLES: list[Trouble] = [nothing, slow_pattern, long_folder, pipes, audit_lock, stalled_disk, stopped_keeper]
TROUBLES += [large_layout, many_waits, large_input, long_history]


def echo_delays(s: Session, trouble: Trouble) -> list[float]:
    s.open().call("echo", True)
    (s.driver.home / "socket").symlink_to(json.loads(s.driver.cli("info", "--json"))["socket"])
    steps, delays = trouble(s), list[float]()
    next(steps)
    starting = threading.Thread(target=next, args=[steps])
    starting.start()
    end = time.monotonic() + SECONDS
    while time.monotonic() < end or starting.is_alive():
        key = ord("a") + len(delays) % 25
        s.terminal.watch(muxpane.echo_glyph(key))
        start = time.monotonic()
        s.terminal.send(bytes([key]))
        delays.append((s.terminal.seen_at(s.timeout) - start) * 1e3)
        time.sleep(0.003)
    next(steps, None)
    return sorted(delays)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lockpane", type=Path, required=True, metavar="BINARY")
    parser.add_argument("--only", choices=[trouble.__name__ for trouble in TROUBLES])
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="ls") as folder:
        bench = Bench(Settings(), Path(folder), {"lockpane": str(args.lockpane.resolve())}, Family())
        for trouble in (it for it in TROUBLES if args.only in (None, it.__name__)):
            with bench.session("lockpane", warm=True) as session:
                delays = echo_delays(session, trouble)
            median, longest = delays[len(delays) // 2], delays[-1]
            print(f"{trouble.__name__}: {len(delays)} keys, median_ms {median:.2f}, longest_ms {longest:.1f}", flush=True)


if __name__ == "__main__":
    main()

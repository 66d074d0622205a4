#!/usr/bin/env python3
"""Measures a confined pane: its proxy beside tinyproxy, and its start beside bubblewrap and an ordinary pane.

Every connection is on loopback, to a server that this starts. Exits 1 if a target is missed.
"""

from __future__ import annotations

import argparse
import os
import pty
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from session import PATIENCE, Session

ROUNDS = 5
STARTS = 60
LARGE = 256 << 20

# Each has a name, the load's arguments, what one connection counts for, and the least ratio to tinyproxy.
LOADS = [
    ("new tunnels a second, 8 at once", ("tunnel", 100, 8), 1, 2.0),
    ("new plain requests a second, 8 at once", ("plain", 100, 8), 1, 2.0),
    ("new tunnels a second, one at a time", ("tunnel", 100, 1), 1, 2.0),
    ("MiB a second through a tunnel", ("tunnel", LARGE, 1), LARGE >> 20, 1.0),
    ("MiB a second in a plain response", ("plain", LARGE, 1), LARGE >> 20, 1.0),
]

BARE = "bwrap --unshare-all --ro-bind / / --dev /dev --proc /proc --tmpfs /tmp -- /bin/true"


def start_tinyproxy(folder: Path) -> tuple[subprocess.Popen[bytes], int]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    config = folder / "tinyproxy.conf"
    config.write_text(f"Port {port}\nListen 127.0.0.1\nTimeout 60\nMaxClients 1024\nLogLevel Critical\n")
    process = subprocess.Popen(["tinyproxy", "-d", "-c", config], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return process, port
    sys.exit("tinyproxy did not start")


def compare_proxies(session: Session, project: Path, load: str) -> bool:
    server = subprocess.Popen([load, "serve"], stdout=subprocess.PIPE, text=True)
    tinyproxy, theirs = start_tinyproxy(session.home)
    try:
        port = server.stdout.readline().strip() if server.stdout else ""
        pane = session.run("new-tab", "--confine", "--cwd", project, "--allow", f"127.0.0.1:{port}", "--readable", load)
        is_met = True
        for name, arguments, weight, target in LOADS:
            words = [port, *map(str, arguments), "2"]
            line = " ".join([load, "${HTTP_PROXY##*:}", *words])
            rounds = [
                (session.run("run", "-t", pane.strip(), "--", line), subprocess.check_output([load, str(theirs), *words]))
                for _ in range(ROUNDS)
            ]
            ours, peer = (statistics.median(float(each[side]) * weight for each in rounds) for side in (0, 1))
            print(f"{name:42} lockpane {ours:7.0f}   tinyproxy {peer:7.0f}   ratio {ours / peer:.2f}, target {target}")
            is_met &= ours / peer >= target
        return is_met
    finally:
        for process in (server, tinyproxy):
            process.kill()
            process.wait()


def compare_starts(session: Session, project: Path, what: str) -> bool:
    def pane(**options: object) -> Callable[[], float]:
        def start() -> float:
            began = time.time()
            opened = session.call("new-tab", cwd=str(project), **options)
            # A wait looks at the screen too seldom to time this, so the shell tells the time in its prompt.
            session.call("wait", pane=opened, match=r"test\$", timeout=PATIENCE)
            took = float(session.run("capture-pane", "-t", opened).split()[0]) - began
            session.call("kill-pane", pane=opened)
            return took

        return start

    def bare() -> float:
        ours, theirs = pty.openpty()
        began = time.perf_counter()
        subprocess.run(BARE.split(), stdin=theirs, stdout=theirs, check=True)
        took = time.perf_counter() - began
        os.close(ours)
        os.close(theirs)
        return took

    def settled(start: Callable[[], float]) -> float:
        # The kernel takes a namespace down after its last process has ended, which would count against the next.
        time.sleep(0.1)
        return start()

    kinds = [pane(confine=True, readable=["~/.bashrc"]), pane(), bare]
    rounds = [[settled(start) for start in kinds] for _ in range(STARTS)]
    confined, ordinary, bubblewrap = (statistics.median(each) * 1000 for each in zip(*rounds, strict=True))
    ratio: float = confined / (ordinary + bubblewrap)
    times = f"confined {confined:.1f}   ordinary {ordinary:.1f}   bubblewrap {bubblewrap:.1f}"
    print(f"{'ms to a prompt, ' + what:42} {times}   ratio {ratio:.2f}, target 1.5")
    return ratio <= 1.5


def make_repository(session: Session, name: str, files: int) -> Path:
    folder = session.home / name
    folder.mkdir()
    for number in range(files):
        (folder / f"file-{number}").write_text(str(number))
    for line in ("init -q", "add --all", "commit -qm Begin"):
        subprocess.run(["git", *line.split()], cwd=folder, env=session.env, check=True)
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lockpane", default="target/release/lockpane", help="the binary to measure")
    parser.add_argument("--load", type=Path, default=Path("target/release/examples/proxy-load"))
    parser.add_argument("--only", choices=["proxy", "start"])
    args = parser.parse_args()
    with Session(args.lockpane) as session:
        (session.home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.test\n")
        (session.home / ".bashrc").write_text("PS1='$EPOCHREALTIME test$ '\n")
        plain = session.home / "plain"
        plain.mkdir()
        results = [] if args.only == "start" else [compare_proxies(session, plain, str(args.load.resolve()))]
        if args.only != "proxy":
            projects = {f"{n:,} files in git": make_repository(session, f"git-{n}", n) for n in (100, 20_000)}
            results += [compare_starts(session, it, what) for what, it in {"no repository": plain, **projects}.items()]
    if not all(results):
        sys.exit("a target was missed")


if __name__ == "__main__":
    main()

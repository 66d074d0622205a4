#!/usr/bin/env python3
"""Times a hook's round trip from inside a pane: process start, the agents plugin, the guard and the audit log.

Measures `lockpane hook` alone, and the whole command that an agent runs, which adds /bin/sh. Exits 1 if either median
is over the target. The commands in the payloads are judged and never run.
"""

from __future__ import annotations

import argparse
import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TARGET_MS = 10.0
WARM_UP = 20


def round_trip_ms(argv: list[str], number: int) -> float:
    # Each differs, so that nothing can be answered from a cache.
    command = f"git status --short && cargo test case_{number} 2>&1 | tail -20"
    payload = json.dumps({"tool_name": "Bash", "tool_input": {"command": command}, "cwd": os.getcwd()})
    start = time.perf_counter()
    ran = subprocess.run(argv, input=payload.encode(), capture_output=True, check=False)
    elapsed = time.perf_counter() - start
    if ran.returncode != 0 or ran.stdout:
        sys.exit(f"the hook objected, with status {ran.returncode}: {ran.stderr.decode()}")
    return elapsed * 1000


def measure_in_pane(rounds: int) -> None:
    settings = json.loads((Path.home() / ".claude/settings.json").read_text())
    routes = {
        "lockpane hook": [os.environ["LOCKPANE_BIN"], "hook", "claude", "tool"],
        "installed command": shlex.split(settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"]),
    }
    times = {name: [round_trip_ms(argv, n) for n in range(WARM_UP + rounds)][WARM_UP:] for name, argv in routes.items()}
    (Path.home() / "times.json").write_text(json.dumps(times))


def measure(binary: Path, rounds: int) -> dict[str, list[float]]:
    with tempfile.TemporaryDirectory(prefix="lp", dir="/tmp") as folder:
        home = Path(folder)
        (home / "project/.git").mkdir(parents=True)
        env = {"HOME": folder, "LOCKPANE_HOME": f"{folder}/lp", "PATH": os.environ["PATH"], "SHELL": "/bin/sh"}

        def lockpane(*args: str) -> str:
            return subprocess.check_output([binary, *args], env=env, cwd=home / "project", text=True).strip()

        lockpane("start")
        try:
            running = {p["name"] for p in json.loads(lockpane("plugin", "list", "--json")) if p["status"] == "running"}
            if missing := {"agents", "guard"} - running:
                sys.exit(f"not running: {', '.join(sorted(missing))}")
            lockpane("integrate", "claude", "--yes")
            inside = [sys.executable, str(Path(__file__).resolve()), "--in-pane", "--rounds", str(rounds)]
            pane = lockpane("new-tab", "--keep", "--", *inside)
            lockpane("wait", "-t", pane, "--exit", "--timeout", "300")
            if not (home / "times.json").exists():
                sys.exit(lockpane("capture-pane", "-t", pane))
            times: dict[str, list[float]] = json.loads((home / "times.json").read_text())
            return times
        finally:
            lockpane("kill-server")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lockpane", type=Path, default=Path("target/release/lockpane"), help="the binary to measure")
    parser.add_argument("--rounds", type=int, default=500, help="at least 2")
    parser.add_argument("--in-pane", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.rounds < 2:
        parser.error("--rounds must be at least 2")
    if args.in_pane:
        return measure_in_pane(args.rounds)
    if not args.lockpane.is_file():
        parser.error(f"there is no {args.lockpane}; run `cargo build --release`, or give --lockpane")

    times = measure(args.lockpane.resolve(), args.rounds)
    for name, each in times.items():
        median, p95 = statistics.median(each), statistics.quantiles(each, n=20)[-1]
        print(f"{name:18} median {median:6.2f} ms   p95 {p95:6.2f} ms   {len(each)} calls")
    if any(statistics.median(each) > TARGET_MS for each in times.values()):
        sys.exit(f"over the target of {TARGET_MS:g} ms at the median")


if __name__ == "__main__":
    main()

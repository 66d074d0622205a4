#!/usr/bin/env python3
"""Times checkpoints beside `git add -A && git write-tree` into a shadow repository. See docs/performance.md.

lockpane is timed by the round trip of an agent's hook, so process start, the guard and the audit log are included.
Exits 1 if a target is missed.
"""

from __future__ import annotations

import argparse
import json
import os
import random
import socket
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

from session import Session

FILES_PER_FOLDER = 20
ROUNDS = 100
GIT_ROUNDS = 10
MOST_ADDED_MS = 10.0


def make_project(folder: Path, files: int) -> list[Path]:
    """Every file differs, and most are a few kilobytes of words, as source code is."""
    dice = random.Random(files)
    words = ["".join(dice.choices("abcdefghijklmnop_", k=dice.randint(2, 12))) for _ in range(3000)]
    lines = [" ".join(dice.choices(words, k=dice.randint(2, 9))) + "\n" for _ in range(50_000)]
    paths = [folder / f"{n // FILES_PER_FOLDER % 40}/{n // FILES_PER_FOLDER}/{n}.txt" for n in range(files)]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(path.name + "".join(dice.choices(lines, k=int(dice.lognormvariate(3.8, 1)))))
    os.sync()
    return paths


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return (time.perf_counter() - start) * 1000


def edit(paths: list[Path]) -> None:
    with random.choice(paths).open("a") as file:
        file.write(f"{time.time()}\n")


def hook(moment: str, project: Path) -> None:
    payload = json.dumps({"tool_name": "Bash", "tool_input": {"command": "make"}, "cwd": str(project)})
    argv = [os.environ["LOCKPANE_BIN"], "hook", "--timeout", "120", "claude", moment]
    subprocess.run(argv, input=payload.encode(), check=True)


def measure_in_pane(output: Path) -> None:
    project = Path.cwd()
    paths = list(project.glob("1/*/*.txt"))
    first, before, after = timed(lambda: hook("tool", project)), [], []
    for _ in range(ROUNDS):
        edit(paths)
        after.append(timed(lambda: hook("done", project)))
        edit(paths)
        before.append(timed(lambda: hook("tool", project)))
    output.write_text(json.dumps([first, statistics.median(before), statistics.median(after)]))


def longest_wait(session: Session, work: Callable[[], object]) -> float:
    """The slowest answer, while `work` runs, from the thread that echoes keys."""
    worker, longest = threading.Thread(target=work), 0.0
    with socket.socket(socket.AF_UNIX) as link:
        link.connect(session.info["socket"])
        answers = link.makefile()
        worker.start()
        while worker.is_alive():
            longest = max(longest, timed(lambda: (link.send(b'{"method":"info","params":{}}\n'), answers.readline())))
            time.sleep(0.005)
    return longest


def through_hooks(session: Session, project: Path) -> tuple[float, float, float, float]:
    output = session.home / "times.json"
    inside = [sys.executable, Path(__file__).resolve(), "--in-pane", output]

    def run() -> None:
        session.wait(int(session.run("new-tab", "--keep", "--cwd", project, "--", *inside)), "--exit")

    longest = longest_wait(session, run)
    first, before, after = json.loads(output.read_text())
    output.unlink()
    return first, before, after, longest


def through_git(session: Session, project: Path, paths: list[Path]) -> tuple[float, float]:
    shadow = session.home / "shadow"
    env = {**session.env, "GIT_DIR": str(shadow), "GIT_WORK_TREE": str(project)}
    subprocess.run(["git", "init", "--quiet"], env=env, cwd=project, check=True)

    def save() -> None:
        subprocess.run("git add -A && git write-tree", shell=True, env=env, cwd=project, check=True, stdout=subprocess.DEVNULL)

    first, later = timed(save), []
    for _ in range(GIT_ROUNDS):
        edit(paths)
        later.append(timed(save))
    return first, statistics.median(later)


def measure(binary: str, files: int) -> bool:
    with Session(binary) as session:
        project = session.home / "project"
        paths = make_project(project, files)
        first, before, after, longest = through_hooks(session, project)
        stored = sum(file.stat().st_size for file in (session.home / "lp/state/snapshots").glob("store.*"))
        session.run("plugin", "disable", "undo")
        _, bare_before, bare_after, bare_longest = through_hooks(session, project)
        os.sync()
        git_first, git_later = through_git(session, project, paths)
        size = sum(path.stat().st_size for path in paths)
    added = before + after - bare_before
    print(f"{files:,} files, {size / 1e6:.0f} MB, of which the store takes {stored / 1e6:.0f}")
    print(f"  first checkpoint      {first:8.1f} ms   git {git_first:8.1f} ms   {git_first / first:5.1f} times as fast")
    print(f"  after a small change  {before:8.1f} ms   git {git_later:8.1f} ms   {git_later / before:5.1f} times as fast")
    print(f"  hooks before and after a call: {before:.1f} and {after:.1f} ms; with no undo, {bare_before:.1f} and {bare_after:.1f}")
    print(f"  added to a call, counting the whole of the hook after it: {added:.1f} ms")
    print(f"  longest wait for a key: {longest:.1f} ms; with no undo, {bare_longest:.1f}")
    return git_first >= 2 * first and added <= MOST_ADDED_MS and (files < 100_000 or git_later >= 10 * before)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lockpane", default="target/release/lockpane", help="the binary to measure")
    parser.add_argument("--files", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--in-pane", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.in_pane:
        return measure_in_pane(args.in_pane)
    met = [measure(args.lockpane, files) for files in args.files]
    if not all(met):
        sys.exit("a target was missed")


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""Times search, info and install on a folder registry of many plugins, each a manifest and nothing else.

Exits 1 if the median search of an unchanged registry is over the target.
"""

from __future__ import annotations

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TARGET_MS = 100.0
ROUNDS = 15
COMPONENT_HEADER = b"\0asm\x0d\0\x01\0"
SECTION_NAME = b"lockpane-manifest"


def sized(payload: bytes) -> bytes:
    """With its length in front, in LEB128."""
    length, prefix = len(payload), b""
    while length >= 0x80:
        prefix += bytes([length & 0x7F | 0x80])
        length >>= 7
    return prefix + bytes([length]) + payload


def component(number: int) -> bytes:
    manifest = f"""name = "plugin-{number}"
version = "1.0.0"
description = "Watches panes for topic{number % 100} and shows a badge when it comes up"
[capabilities]
pane-read = {{ scope = "all", reason = "To look for it on the screen" }}
status = {{ scope = "all", reason = "To show the badge" }}
"""
    return COMPONENT_HEADER + b"\0" + sized(sized(SECTION_NAME) + manifest.encode())


def measure(lockpane: str, folder: Path, count: int) -> float:
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder), "LOCKPANE_HOME": str(folder / "lp")}

    def run_ms(*arguments: str) -> float:
        start = time.perf_counter()
        subprocess.run([lockpane, *arguments], cwd=folder, env=environment, stdout=subprocess.DEVNULL, check=True)
        return (time.perf_counter() - start) * 1000

    def report(what: str, *arguments: str, rounds: int = 1) -> float:
        median = statistics.median(run_ms(*arguments) for _ in range(rounds))
        print(f"{what:<32}{median:>9.0f} ms", flush=True)
        return median

    files = [f"{number}.wasm" for number in range(count + 1)]
    for number, name in enumerate(files):
        (folder / name).write_bytes(component(number))
    run_ms("registry", "init", "big")
    report(f"publish {count} at once", "plugin", "publish", *files[:-1], "--registry", "big")
    report("registry add", "registry", "add", "big", "big")
    report("publish one more", "plugin", "publish", files[-1], "--registry", "big")
    report("search, after that change", "plugin", "search", "topic42")
    search = report("search", "plugin", "search", "topic42", rounds=ROUNDS)
    report("search, listing all", "plugin", "search", rounds=ROUNDS)
    report("info", "plugin", "info", f"plugin-{count}", rounds=ROUNDS)
    report("install", "plugin", "install", f"plugin-{count}", "--grant", "status")
    print(f"index: {max(file.stat().st_size for file in folder.glob('big/metadata/*.targets.json')) / 1e6:.1f} MB")
    return search


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lockpane", default="target/release/lockpane", type=Path)
    parser.add_argument("--plugins", default=10_000, type=int)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        search = measure(str(options.lockpane.resolve()), Path(folder), options.plugins)
    if search > TARGET_MS:
        sys.exit(f"a search is over the target of {TARGET_MS:.0f} ms")


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""Black-box benchmark and stress harness for terminal multiplexers. See docs/performance.md."""

import argparse
import contextlib
import json
import math
import os
import platform
import random
import shutil
import signal
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import muxpane
from muxpeers import COLS, DRIVERS, ROWS, SCROLLBACK, BenchError, Family, Pane, Session, wait_for

MAX_GROWTH_MB, MAX_STALL_S = 64, 2
RESET = "\x18\x1b\\\x1bc"  # cancel any sequence, end any string, full reset
Figures = dict[str, float]


@dataclass(frozen=True)
class Settings:
    runs: int = 5
    payload_mb: int = 32
    keys: int = 300
    many_panes: int = 50
    garbage_mb: int = 50
    osc_mb: int = 100
    stop_s: int = 10
    timeout_s: int = 120


QUICK = Settings(
    runs=1, payload_mb=4, keys=100, many_panes=20, garbage_mb=5, osc_mb=20, stop_s=4, timeout_s=20
)


class OverLimit(Exception):
    """A stress test recovered, so its figures hold, but it broke a limit."""

    def __init__(self, reason: str, figures: Figures) -> None:
        super().__init__(reason)
        self.figures = figures


@dataclass(frozen=True)
class Bench:
    """The measurements. Each takes a session that has not been started and returns figures."""

    settings: Settings
    folder: Path
    binaries: dict[str, str]
    family: Family

    def file(self, kind: str, make: Callable[[], bytes] | None = None) -> Path:
        path = self.folder / f"{kind}.bin"
        if not path.exists():
            path.write_bytes(make() if make else muxpane.payload(kind))
        return path

    def history(self) -> Path:
        """Somewhat more log lines than scrollback holds."""
        rng = random.Random(0)
        lines = (muxpane.ascii_line(rng) for _ in range(SCROLLBACK * 6 // 5))
        return self.file("history", lambda: "".join(lines).encode())

    @contextlib.contextmanager
    def session(self, peer: str, warm: bool) -> Iterator[Session]:
        """A session in a fresh home. A warm one gets the caches that one earlier start left."""
        kept = self.folder / f"warm-{peer}"
        if warm and not kept.exists():
            with self.session(peer, warm=False) as first:
                first.open()
                first.stop()
                first.driver.fill_cache()
                kept.mkdir()
                for name in first.driver.caches:
                    if (first.driver.home / name).is_dir():
                        shutil.copytree(first.driver.home / name, kept / name, symlinks=True)
        with tempfile.TemporaryDirectory(dir=self.folder, prefix="") as home:
            if warm:
                shutil.copytree(kept, home, symlinks=True, dirs_exist_ok=True)
            driver = DRIVERS[peer](self.binaries[peer], Path(home), self.settings.timeout_s)
            with contextlib.closing(Session(driver, self.family)) as session:
                yield session

    def throughput(self, s: Session, kind: str) -> Figures:
        path, repeat = self.file(kind), self.settings.payload_mb
        pane = s.open()
        cols, rows = pane.call("size")
        if cols < muxpane.COLS or rows < muxpane.ROWS:
            raise BenchError(f"a {cols}x{rows} pane is too small for the payloads")
        cpu, received = s.cpu_seconds(), s.terminal.received
        times = s.show_marker(pane, path, repeat)
        s.settle(2)  # work put off until after the reply still counts
        return {
            "mb_per_s": path.stat().st_size * repeat / 1e6 / (times["parsed"] - times["start"]),
            "cpu_s": s.cpu_seconds() - cpu,
            "outer_kb": (s.terminal.received - received) / 1e3,
            "paint_lag_ms": max(0, times["drawn"] - times["parsed"]) * 1e3,
        }

    def type_keys(self, s: Session, pane: Pane) -> Figures:
        pane.call("echo", True)
        rng, delays = random.Random(0), []
        for n in range(self.settings.keys):
            time.sleep(rng.uniform(0.02, 0.05))  # uneven, so as not to lock on to a frame timer
            key = ord("a") + n % 25  # "z" has been drawn already, by Session.open
            s.terminal.watch(muxpane.echo_glyph(key))
            start = time.monotonic()
            s.terminal.send(bytes([key]))
            delays.append((s.terminal.seen_at(s.timeout) - start) * 1e3)
        delays.sort()
        return {f"p{p}_ms": delays[math.ceil(len(delays) * p / 100) - 1] for p in (50, 99)}

    def latency_idle(self, s: Session) -> Figures:
        return self.type_keys(s, s.open())

    def latency_flood(self, s: Session) -> Figures:
        front = s.open(2)
        back = next(pane for pane in s.panes if pane is not front)
        back.call("flood", str(self.file("ascii")))
        start = time.monotonic()
        figures = self.type_keys(s, front)
        back.call("calm")
        parsed = back.call("play", None, 0, "")[1]
        return figures | {"flood_mb_per_s": back.call("progress")[0] / 1e6 / (parsed - start)}

    def memory(self, s: Session, panes: int, full: bool = False) -> Figures:
        front = s.open(panes)
        if full:
            for pane in s.panes:
                pane.call("play", str(self.history()), 1, "")
        s.show_marker(front)
        s.settle()
        return {"pss_mb": s.pss_mb()}

    def idle_cpu(self, s: Session) -> Figures:
        front = s.open(20)
        s.settle()
        cpu = s.cpu_seconds()
        time.sleep(5)
        used = s.cpu_seconds() - cpu
        s.show_marker(front)
        return {"cpu_ms_in_5s": used * 1e3}

    def startup(self, s: Session) -> Figures:
        figures = {}
        for name in ("first_run_ms", "cold_start_ms"):  # empty home, then whatever it cached
            prompt = s.new_marker()
            s.driver.set_program("env", f"PS1={prompt}", "/bin/sh", "-i")
            s.launch(s.driver.start(), prompt)
            figures[name] = (s.terminal.seen_at(s.timeout) - s.terminal.started) * 1e3
            s.settle()
            s.stop()
        return figures

    def cli(self, s: Session) -> Figures:
        marker = s.show_marker(s.open())["marker"]
        target, delays = s.driver.first_pane(), []
        for _ in range(20):
            time.sleep(0.1)
            start = time.monotonic()
            screen = s.driver.capture(target)
            delays.append((time.monotonic() - start) * 1e3)
            if marker not in screen:
                raise BenchError("marker not seen in the captured screen")
        return {"capture_ms": statistics.median(delays)}

    @contextlib.contextmanager
    def stress(self, s: Session, limit_mb: float = MAX_GROWTH_MB) -> Iterator[tuple[Pane, Figures]]:
        """Fill scrollback, watch memory while the body runs, then demand a working pane."""
        pane = s.open()
        s.show_marker(pane, self.history())
        s.settle()
        samples, finished = [s.pss_mb()], threading.Event()

        def sample() -> None:
            while not finished.wait(0.1):
                samples.append(s.pss_mb())

        sampler = threading.Thread(target=sample)
        figures: Figures = {}
        sampler.start()
        start = time.monotonic()
        try:
            yield pane, figures
            figures["took_s"] = s.show_marker(pane)["drawn"] - start
            s.settle(2)
        finally:
            finished.set()
            sampler.join()
        kept = s.pss_mb() - samples[0]
        figures["peak_growth_mb"] = peak = max(max(samples) - samples[0], kept, 0)
        figures["kept_growth_mb"] = max(kept, 0)
        if peak > limit_mb:
            raise OverLimit(f"memory grew by {peak:.0f} MB", figures)
        if figures.get("stall_s", 0) > MAX_STALL_S:
            raise OverLimit(f"the pane stalled for {figures['stall_s']:.1f} s", figures)

    def stress_sigstop(self, s: Session) -> Figures:
        with self.stress(s) as (pane, figures):
            s.terminal.client.send_signal(signal.SIGSTOP)
            s.terminal.draining = False  # a server may hold the terminal itself, as tmux's does
            pane.call("flood", str(self.file("ascii")))
            time.sleep(self.settings.stop_s)
            flooded, figures["stall_s"] = pane.call("progress")
            figures["flood_mb_per_s"] = flooded / 1e6 / self.settings.stop_s
            s.terminal.draining = True
            s.terminal.client.send_signal(signal.SIGCONT)
            pane.call("calm")
        return figures

    def stress_garbage(self, s: Session) -> Figures:
        path = self.file("garbage", lambda: random.Random(0).randbytes(self.settings.garbage_mb * 10**6))
        with self.stress(s) as (pane, figures):
            pane.call("pour", str(path), 1)
            pane.call("play", None, 0, RESET)
        return figures

    def stress_osc(self, s: Session) -> Figures:
        path = self.file("osc", lambda: b"x" * 10**6)
        with self.stress(s, self.settings.osc_mb / 2) as (pane, figures):
            pane.call("send", "\x1b]0;")
            pane.call("pour", str(path), self.settings.osc_mb)
            time.sleep(0.3)  # let the sampler see it before the string is cancelled
            pane.call("play", None, 0, RESET)
        return figures

    def stress_reattach(self, s: Session) -> Figures:
        with self.stress(s) as (pane, figures):
            marker = s.show_marker(pane)["marker"]
            before = s.driver.capture(s.driver.first_pane()).split()
            s.terminal.client.kill()
            s.terminal.client.wait()
            s.launch(s.driver.attach(), marker)
            figures["reattach_ms"] = (s.terminal.seen_at(s.timeout) - s.terminal.started) * 1e3
            after = s.driver.capture(s.driver.first_pane()).split()
            if marker not in after or after != before:
                raise BenchError("the screen changed across the reattach")
        return figures

    def stress_resize(self, s: Session) -> Figures:
        with self.stress(s) as (pane, figures):
            cols, rows = pane.call("size")
            rng = random.Random(0)
            for _ in range(199):
                s.terminal.resize(rng.randrange(80, 240, 2), rng.randrange(20, 70))
                time.sleep(0.005)
            s.terminal.resize(COLS - 9, ROWS - 3)  # an odd width: none of the sizes above
            final = [cols - 9, rows - 3]
            wait_for("the last size reaching the pane", lambda: pane.call("size") == final, s.timeout)
        return figures

    def all(self) -> dict[str, Callable[[Session], Figures]]:
        return {
            **{f"throughput-{k}": partial(self.throughput, kind=k) for k in muxpane.TEXT_PAYLOADS},
            "latency-idle": self.latency_idle,
            "latency-flood": self.latency_flood,
            "memory-one": partial(self.memory, panes=1),
            "memory-many": partial(self.memory, panes=self.settings.many_panes),
            "memory-scrollback": partial(self.memory, panes=10, full=True),
            "idle-cpu": self.idle_cpu,
            "startup": self.startup,
            "cli": self.cli,
            "stress-sigstop": self.stress_sigstop,
            "stress-garbage": self.stress_garbage,
            "stress-osc": self.stress_osc,
            "stress-reattach": self.stress_reattach,
            "stress-resize": self.stress_resize,
        }


def measure(bench: Bench, name: str) -> dict[str, Any]:
    """Run one measurement on every peer, interleaved. One unconfirmed run voids a peer's figures."""
    stress = name.startswith("stress")
    bare = name.startswith(("throughput", "latency-idle", "startup"))
    peers = [peer for peer in bench.binaries if bare or peer != "pty"]
    results: dict[str, Any] = {p: {"status": "ok", "reason": None, "metrics": {}} for p in peers}
    samples: dict[str, list[Figures]] = {peer: [] for peer in peers}
    for run in range(1 if stress else bench.settings.runs):
        for peer in (peers[(run + n) % len(peers)] for n in range(len(peers))):
            if results[peer]["status"] != "ok":
                continue
            start = time.monotonic()
            try:
                with bench.session(peer, warm=name != "startup") as session:
                    samples[peer].append(bench.all()[name](session))
            except OverLimit as over:
                samples[peer].append(over.figures)
                results[peer].update(status="fail", reason=str(over))
            except (BenchError, OSError, ValueError, LookupError) as error:
                samples[peer].clear()
                reason = str(error) if isinstance(error, BenchError) else repr(error)
                results[peer].update(status="fail" if stress else "error", reason=reason)
            outcome = results[peer]["reason"] or "ok"
            print(f"{name} {peer} #{run + 1} ({time.monotonic() - start:.1f} s): {outcome}", file=sys.stderr)
    for peer in sorted(peers, key=lambda peer: peer != "tmux"):
        for metric in samples[peer][0] if samples[peer] else ():
            values = [round(figures[metric], 4) for figures in samples[peer]]
            entry = {"median": statistics.median(values), "samples": values, "vs_tmux": None}
            results[peer]["metrics"][metric] = entry
            base = results.get("tmux", {}).get("metrics", {}).get(metric, {}).get("median")
            if base and not stress:
                entry["vs_tmux"] = round(statistics.median(values) / base, 3)
    return results


def table(results: dict[str, dict[str, Any]], peers: list[str]) -> str:
    def cell(peer: str, result: dict[str, Any] | None, metric: str) -> str:
        if result is None:
            return "-"
        if metric == "result":
            return "pass" if result["status"] == "ok" else result["status"].upper()
        if (entry := result["metrics"].get(metric)) is None:
            return str(result["status"]).upper()
        text = f"{entry['median']:.{0 if entry['median'] >= 100 else 2}f}"
        return text if peer == "tmux" or entry["vs_tmux"] is None else f"{text} ({entry['vs_tmux']:.2f}x)"

    rows, notes = [["measurement", "metric", *peers]], []
    for name, by_peer in results.items():
        metrics = list(dict.fromkeys(m for result in by_peer.values() for m in result["metrics"]))
        if name.startswith("stress") or not metrics:
            metrics.insert(0, "result")
        for n, metric in enumerate(metrics):
            rows.append(["" if n else name, metric, *(cell(p, by_peer.get(p), metric) for p in peers)])
        notes += [
            f"{r['status'].upper()} {name} {p}: {r['reason']}" for p, r in by_peer.items() if r["reason"]
        ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return "\n".join(
        [*lines, "", "(Nx) is the value over tmux's. Lower is better, except *mb_per_s.", *notes]
    )


def version(peer: str, binary: str, folder: Path) -> str:
    if not binary:
        return ""
    driver = DRIVERS[peer](binary, folder / f"version-{peer}", 10)
    try:
        return driver.cli(driver.version_flag).strip()
    except BenchError:
        return "unknown"


def leave_network() -> None:
    """Start over under `unshare -n`: the whole harness, so no peer pays for it on each call."""
    here = os.readlink("/proc/self/ns/net")
    if os.environ.setdefault("MUXBENCH_OUTER_NET", here) == here:
        flags = "-n" if os.geteuid() == 0 else "-rn"
        os.execvp("unshare", ["unshare", flags, sys.executable, *sys.argv])


def main() -> int:
    family = Family()
    names = list(Bench(QUICK, Path(), {}, family).all())
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"measurements: {' '.join(names)}")
    parser.add_argument("--peers", help=f"comma-separated, of {','.join(DRIVERS)} (default: all found)")
    parser.add_argument("--only", help="comma-separated measurements, or groups such as 'memory'")
    parser.add_argument("--quick", action="store_true", help="one run, smaller inputs, short timeouts")
    parser.add_argument("--runs", type=int, help="runs per peer to take the median of")
    parser.add_argument("--timeout", type=int, metavar="S", help="longest wait for any one step")
    parser.add_argument("--json", nargs="?", const="-", metavar="FILE", help="write JSON (no FILE: stdout)")
    for peer in list(DRIVERS)[1:]:
        parser.add_argument(f"--{peer}", default=peer, metavar="BINARY")
    args = parser.parse_args()

    paths = {peer: shutil.which(getattr(args, peer)) for peer in list(DRIVERS)[1:]}
    found = {"pty": ""} | {peer: os.path.abspath(path) for peer, path in paths.items() if path}
    peers = args.peers.split(",") if args.peers else list(found)
    given = [peer for peer in paths if getattr(args, peer) != peer]
    if missing := [peer for peer in peers + given if peer not in found]:
        parser.error(f"unknown peer or no such binary: {missing[0]}")
    binaries = {peer: found[peer] for peer in peers}
    if args.only:
        groups = {w: [n for n in names if w in (n, n.partition("-")[0])] for w in args.only.split(",")}
        if unknown := [word for word, members in groups.items() if not members]:
            parser.error(f"unknown measurement: {unknown[0]}")
        names = [name for name in names if any(name in members for members in groups.values())]
    settings = QUICK if args.quick else Settings()
    overrides = {k: v for k, v in (("runs", args.runs), ("timeout_s", args.timeout)) if v is not None}
    if min(overrides.values(), default=1) < 1:
        parser.error("--runs and --timeout must be at least 1")
    settings = replace(settings, **overrides)

    if "herdr" in binaries:
        leave_network()
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: sys.exit(128 + number))  # unwind, so as to clean up
    load = os.getloadavg()[0]
    with tempfile.TemporaryDirectory(prefix="mb") as folder:
        bench = Bench(settings, Path(folder), binaries, family)
        versions = {peer: version(peer, binary, bench.folder) for peer, binary in binaries.items()}
        results = {name: measure(bench, name) for name in names}
    machine = {"kernel": platform.release(), "cpus": os.cpu_count(), "load_at_start": round(load, 2)}
    report = {"machine": machine, "settings": asdict(settings), "versions": versions, "results": results}
    if args.json == "-":
        print(json.dumps(report, indent=1))
    else:
        print(", ".join(filter(None, versions.values())))
        print(*(f"{key}={value}" for key, value in (machine | asdict(settings)).items()), end="\n\n")
        print(table(results, list(binaries)))
        if args.json:
            Path(args.json).write_text(json.dumps(report, indent=1) + "\n")
    statuses = {result["status"] for by_peer in results.values() for result in by_peer.values()}
    return 1 if "error" in statuses else 3 if "fail" in statuses else 0


if __name__ == "__main__":
    sys.exit(main())

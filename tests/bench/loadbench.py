#!/usr/bin/env python3
"""lockpane under load: what the plugins cost, one that spins, and ten times the usual size. See docs/performance.md."""

import argparse
import contextlib
import hashlib
import json
import math
import os
import random
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import muxpane
from muxbench import Bench, Figures, Settings
from muxpeers import COLS, ROWS, BenchError, Family, Session, wait_for

AGENT_PANES, AGENT_SECONDS = 20, 40
STATES = {"working": {"working"}, "blocked": {"needs-approval", "needs-input"}}


def percentile(values: list[float], share: float) -> float:
    return sorted(values)[math.ceil(len(values) * share) - 1]


def timed_ms(work: Callable[[], object]) -> float:
    start = time.monotonic()
    work()
    return (time.monotonic() - start) * 1e3


def connect(s: Session) -> socket.socket:
    link = socket.socket(socket.AF_UNIX)
    link.connect(json.loads(s.driver.cli("info", "--json"))["socket"])
    return link


@contextlib.contextmanager
def stalls(s: Session) -> Iterator[list[float]]:
    """Times calls that the thread which echoes keys must answer, in ms, for as long as the body runs."""
    delays: list[float] = []
    finished = threading.Event()
    with connect(s) as link, link.makefile("rb") as answers:

        def ask() -> None:
            link.sendall(b'{"id": 1, "method": "approvals", "params": {}}\n')
            answers.readline()

        def keep_asking() -> None:
            while not finished.wait(0.001):
                delays.append(timed_ms(ask))

        asker = threading.Thread(target=keep_asking)
        asker.start()
        try:
            yield delays
        finally:
            finished.set()
            asker.join()


def renamed(component: bytes, name: str) -> bytes:
    """The probe under another name of the same length."""
    return component.replace(b'name = "probe"', f'name = "{name:x<5}"'.encode())


@dataclass(frozen=True)
class Load:
    bench: Bench
    probe: Path
    recordings: Path

    def replay(self, s: Session, cast: Path, *arguments: str) -> tuple[int, int]:
        """The new pane's id and process."""
        agent, _, size = cast.stem.split("-")
        link = s.driver.home / agent
        if not link.exists():
            link.symlink_to(Path(__file__).resolve().with_name("replayer.py"))
        program = (sys.executable, str(link), str(cast), *arguments)
        pane = int(s.driver.cli("new-tab", "--size", size, "--", *program))
        return pane, next(row["pid"] for row in json.loads(s.driver.cli("list-panes", "--json")) if row["id"] == pane)

    def busy_agents(self, s: Session) -> set[int]:
        """Starts them at seeded places in their recordings, and returns every pane's process."""
        casts, rng = sorted(self.recordings.glob("*.cast")), random.Random(0)
        s.open()
        pids = {self.replay(s, casts[n % len(casts)], str(rng.uniform(0, 20)))[1] for n in range(AGENT_PANES)}
        time.sleep(3)
        return pids | {s.panes[0].pid}

    def agents_cpu(self, s: Session, plugins: bool) -> Figures:
        if not plugins:
            for plugin in json.loads(s.driver.cli("plugin", "list", "--json")):
                s.driver.cli("plugin", "disable", plugin["name"])
        programs = self.busy_agents(s)
        before = s.family.cpu_seconds(programs)
        time.sleep(AGENT_SECONDS)
        used = s.family.cpu_seconds(programs) - before
        followed = len(json.loads(s.driver.cli("agents", "--json")))
        if plugins and followed != AGENT_PANES:
            raise BenchError(f"only {followed} agents were recognised")
        return {"percent_of_a_core": used / AGENT_SECONDS * 100}

    def agents_delay(self, s: Session) -> Figures:
        """From drawing a working or blocked screen to the event, in five more panes beside the busy ones."""
        self.busy_agents(s)
        heard: list[tuple[float, int, str]] = []
        with connect(s) as link:
            link.sendall(b'{"id": 1, "method": "listen", "params": {"events": ["agent.state"]}}\n')

            def listen() -> None:
                for item in (json.loads(line)["item"] for line in link.makefile("rb")):
                    heard.append((time.monotonic(), item["pane"], item["data"]["state"]))

            threading.Thread(target=listen, daemon=True).start()
            logs = {cast: s.driver.home / f"{cast.stem}.log" for cast in sorted(self.recordings.glob("*-tour-*.cast"))}
            panes = {self.replay(s, cast, "0", str(log))[0]: log for cast, log in logs.items()}
            time.sleep(AGENT_SECONDS)
            link.shutdown(socket.SHUT_RDWR)
        delays = []
        for pane, log in panes.items():
            drawn = [(float(at), state) for at, state in map(str.split, log.read_text().splitlines())]
            for (_, before), (at, state), (until, _) in zip(drawn[1:], drawn[2:], drawn[3:-2], strict=False):
                if state in STATES and state != before:
                    shown = (when for when, where, what in heard if where == pane and what in STATES[state])
                    delays.append((next((when for when in shown if at <= when < until), math.inf) - at) * 1e3)
        figures = {"p50_ms": statistics.median(delays), "p99_ms": percentile(delays, 0.99)}
        return figures | {"changes": len(delays), "missed": delays.count(math.inf)}

    def echo(self, s: Session, spinning: bool) -> Figures:
        s.driver.cli("plugin", "install", str(self.probe), "--grant", "commands")
        pane, finished = s.open(), threading.Event()

        def spin() -> None:
            # Enabling it again skips the wait that follows each fault.
            while not finished.is_set():
                subprocess.run([s.driver.binary, "probe", "loop"], env=s.driver.env, capture_output=True)
                s.driver.cli("plugin", "disable", "probe")
                s.driver.cli("plugin", "enable", "probe")

        spinner = threading.Thread(target=spin if spinning else None)
        spinner.start()
        cpu, start = s.cpu_seconds(), time.monotonic()
        figures = self.bench.type_keys(s, pane)
        figures["percent_of_a_core"] = (s.cpu_seconds() - cpu) / (time.monotonic() - start) * 100
        finished.set()
        spinner.join()
        return figures

    def panes(self, s: Session, count: int) -> Figures:
        front = s.open()
        cpu = s.cpu_seconds()
        opening = [timed_ms(lambda: s.driver.cli("new-tab", "-d", "--", "cat")) for _ in range(count - 1)]
        # A pane's journal is tidied a second after it opens, which must count for few panes as it does for many.
        time.sleep(2)
        s.settle()
        programs = {row["pid"] for row in json.loads(s.driver.cli("list-panes", "--json"))}
        return {
            "open_one_ms": statistics.median(opening[-20:]),
            "cpu_to_open_s": s.family.cpu_seconds(programs) - cpu,
            "list_ms": timed_ms(lambda: s.driver.cli("list-panes")),
            "pss_mb": s.family.pss_mb(programs),
        } | self.bench.type_keys(s, front)

    def history(self, s: Session, count: int) -> Figures:
        (s.driver.home / "lp/config.toml").write_text(f"[terminal]\nscrollback = {count + 100}\n")
        rng, needle, path = random.Random(0), s.new_marker(), s.driver.home / "lines"
        path.write_text(f"needle {needle}\r\n" + "".join(muxpane.ascii_line(rng) for _ in range(count)))
        pane = s.open()
        s.show_marker(pane, path)
        s.settle()
        figures = {"pss_mb": s.pss_mb()}
        with stalls(s) as delays:
            s.terminal.watch(needle)
            start = time.monotonic()
            s.terminal.send(b"\x02/needle\r")
            figures["search_ms"] = (s.terminal.seen_at(s.timeout) - start) * 1e3
        figures["search_stall_ms"] = max(delays, default=0)
        s.terminal.send(b"q")
        with stalls(s) as delays:
            for cols in (COLS // 3, COLS):
                before = pane.call("size")
                s.terminal.resize(cols, ROWS)
                wait_for("the new size", lambda size=before: pane.call("size") != size, s.timeout)  # type: ignore[misc]
                s.settle()
        return figures | {"resize_stall_ms": max(delays)}

    def plugins(self, s: Session, count: int) -> Figures:
        for number in range(count):
            copy = s.driver.home / "copy.wasm"
            copy.write_bytes(renamed(self.probe.read_bytes(), f"p{number}"))
            s.driver.cli("plugin", "install", str(copy), "--grant", "events")
        s.driver.fill_cache()
        start_ms = timed_ms(lambda: s.driver.cli("start"))
        s.driver.cli("kill-server")
        pane = s.open()
        return {"start_ms": start_ms, "pss_mb": s.pss_mb()} | self.bench.type_keys(s, pane)

    def audit(self, s: Session, count: int) -> Figures:
        s.driver.cli("plugin", "disable", "worktree")
        lengthen_audit_log(s.driver.home / "lp", count)
        return {
            "verify_ms": timed_ms(lambda: s.driver.cli("audit", "verify")),
            "last_ms": timed_ms(lambda: s.driver.cli("audit", "--last", "10")),
            "start_ms": timed_ms(lambda: s.driver.cli("start")),
            "record_ms": timed_ms(lambda: s.driver.cli("plugin", "revoke", "detect", "status")),
        }

    def all(self) -> dict[str, tuple[Callable[..., Figures], list[object]]]:
        """Each measurement, and the values that it is compared at."""
        return {
            "agents-cpu": (self.agents_cpu, [False, True]),
            "agents-delay": (lambda s, _: self.agents_delay(s), [AGENT_PANES]),
            "spinning": (self.echo, [False, True]),
            "panes": (self.panes, [50, 500]),
            "history": (self.history, [10_000, 100_000]),
            "plugins": (self.plugins, [5, 50]),
            "audit": (self.audit, [100_000, 1_000_000]),
        }


def lengthen_audit_log(home: Path, count: int) -> None:
    """Repeats the last record, chained and split into files as docs/audit.md describes."""
    head_file = home / "data/audit.head"
    head = json.loads(head_file.read_text())
    (last,) = (home / "state/audit").glob("*.jsonl")
    record, digits = json.loads(last.read_text().splitlines()[-1]), len(last.stem.removeprefix("audit-"))
    del record["hash"]
    while head["seq"] < count:
        head["file"], head["bytes"] = head["seq"] + 1, 0
        with open(last.with_name(f"audit-{head['file']:0{digits}}.jsonl"), "wb") as file:
            while head["seq"] < count and head["bytes"] < 15 << 20:
                head["seq"] += 1
                body = json.dumps(record | {"seq": head["seq"], "prev": head["hash"]}, separators=(",", ":"))[:-1]
                head["hash"] = hashlib.sha256(body.encode()).hexdigest()
                head["bytes"] += file.write(f'{body},"hash":"{head["hash"]}"}}\n'.encode())
    head_file.write_text(json.dumps(head))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lockpane", type=Path, required=True, metavar="BINARY")
    parser.add_argument("--probe", type=Path, required=True, metavar="WASM", help="tests/plugins/probe, built")
    parser.add_argument("--only", help="comma-separated measurements")
    args = parser.parse_args()
    shared = Path(os.environ.get("LOCKPANE_SHARED", Path(__file__).resolve().parents[3] / "shared"))
    with tempfile.TemporaryDirectory(prefix="lb") as folder:
        bench = Bench(Settings(), Path(folder), {"lockpane": str(args.lockpane.resolve())}, Family())
        measurements = Load(bench, args.probe.resolve(), shared / "agents/recordings").all()
        names = args.only.split(",") if args.only else list(measurements)
        if unknown := set(names) - set(measurements):
            parser.error(f"{unknown.pop()} is not one of {', '.join(measurements)}")
        for name in names:
            measure, values = measurements[name]
            for value in values:
                with bench.session("lockpane", warm=True) as session:
                    figures = measure(session, value)
                print(f"{name} {value}:", ", ".join(f"{key} {figure:.4g}" for key, figure in figures.items()), flush=True)


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""Churns panes, clients and plugins, and exits 1 unless the server's and keeper's use of the machine stays flat.

Each round ends as it began, and is then measured. The first quarter of the rounds fills the bounded histories; the
last quarter is compared with the second. Linux only.
"""

from __future__ import annotations

import argparse
import json
import random
import statistics
import sys
import time

from session import Client, Session, usage

MEMORY_GROWTH = 0.10
LEAST_ROUNDS = 40

FLOOD = r"""seq 20000; i=0; while [ $i -lt 200 ]; do i=$((i + 1))
printf '\033]2;%s\007\033]8;;https://a.test/%s\007x\033]8;;\007' $$-$i $$-$i; done; echo; echo flooded; exec cat"""

# Its tool call is judged, and never run.
AGENT = r"""state() { printf '\033]7501;state=%s:app=stand-in\007' $1; }; state idle
while read -r line; do state working; sleep 0.3
echo '{"tool_name":"Bash","tool_input":{"command":"ls"},"cwd":"/"}' | lockpane hook claude tool; state idle; done"""


def churn(session: Session, dice: random.Random, plugin: str) -> None:
    shell = int(session.run("new-tab"))
    flood = int(session.run("split-pane", "-t", shell, "--", "sh", "-c", FLOOD))
    agent = int(session.run("new-tab", "--", "sh", "-c", AGENT))
    session.run("new-tab", "--", "true")
    clients = [Client(session, dice.randint(60, 200), dice.randint(20, 60), *way) for way in ([], ["--relay"], ["-r"])]
    session.wait(flood, "--match", "flooded")
    session.wait(shell, "--match", r"test\$$")
    session.run("run", "-t", shell, "echo done")
    session.wait(agent, "--until", "idle")
    session.run("prompt", "-t", agent, "--wait", "go")

    session.run("send-keys", "-t", shell, "lockpane kill-pane -t 1; echo status $?", "Enter")
    while not (waiting := session.call("approvals")):
        time.sleep(0.05)
    session.run("deny", waiting[0]["id"])
    session.wait(shell, "--match", "status 3")

    session.run("plugin", "disable", plugin)
    session.run("plugin", "enable", plugin)
    dice.shuffle(clients)
    clients[0].resize(dice.randint(60, 200), dice.randint(20, 60))
    clients[0].send(b"\x02d")
    clients[1].process.terminate()
    clients[2].process.kill()
    for client in clients:
        client.close()
    for pane in session.call("list-panes"):
        if pane["id"] != 1:
            session.call("kill-pane", pane=pane["id"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lockpane", default="target/release/lockpane")
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--pause", type=float, default=0.5, help="seconds between rounds")
    options = parser.parse_args()

    dice = random.Random(8)
    samples: list[dict[str, int]] = []
    with Session(options.lockpane) as session:
        plugins = [plugin["name"] for plugin in json.loads(session.run("plugin", "list", "--json"))]
        began = time.monotonic()
        while time.monotonic() - began < options.minutes * 60:
            churn(session, dice, plugins[len(samples) % len(plugins)])
            time.sleep(options.pause)
            pids = {process: session.info[f"{process}_pid"] for process in ("server", "keeper")}
            samples.append({f"{name} {what}": n for name, pid in pids.items() for what, n in usage(pid).items()})
            print(f"{time.monotonic() - began:5.0f} s", json.dumps(samples[-1]), file=sys.stderr)
        restarts = sum(plugin["restarts"] for plugin in json.loads(session.run("plugin", "list", "--json")))

    rounds, quarter = len(samples), len(samples) // 4
    print(f"{rounds} rounds: {4 * rounds} panes, {3 * rounds} clients, {rounds} plugin reloads, {restarts} faults")
    if rounds < LEAST_ROUNDS:
        print(f"FAILED: under {LEAST_ROUNDS} rounds show nothing; give it longer")
        return 1
    failed = restarts > 0
    for what in samples[0]:
        early, late = ([sample[what] for sample in part] for part in (samples[quarter : 2 * quarter], samples[-quarter:]))
        if what.endswith(("KiB", "mappings")):
            before, after = statistics.median(early), statistics.median(late)
            is_flat = after <= before * (1 + MEMORY_GROWTH)
        else:
            # A count can be caught before the last of a round has closed, but a leak raises its least value.
            before, after = min(early), min(late)
            is_flat = after <= before
        print(f"{what:20} {before:8.0f} {after:8.0f}  {'flat' if is_flat else 'GREW'}")
        failed |= not is_flat
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())

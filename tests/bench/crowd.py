#!/usr/bin/env python3
"""Times key echo and calls with 200 panes and 10 clients, and exits 1 if either is over its target. Linux only.

Every pane has a full screen, one in ten prints ten lines a second, and one floods. All the clients show the same pane.
"""

from __future__ import annotations

import argparse
import statistics
import sys
import time

from session import Client, Session, usage

PANES, CLIENTS, KEYS = 200, 10, 300
ECHO_TARGET_MS, CALL_TARGET_MS = 100.0, 1000.0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lockpane", default="target/release/lockpane")
    with Session(parser.parse_args().lockpane) as session:
        for number in range(3, PANES):
            rest = "while date; do sleep 0.1; done" if number % 10 == 0 else "exec cat"
            session.call("new-tab", command=["sh", "-c", f"seq 100; {rest}"])
        session.call("new-tab", command=["yes"])
        echo = int(session.run("new-tab", "--", "sh", "-c", "stty raw -echo; echo ready; exec cat"))
        session.wait(echo, "--match", "ready")
        clients = [Client(session, 200 - index, 50) for index in range(CLIENTS)]
        info = session.call("info")
        assert (info["panes"], info["clients"]) == (PANES, CLIENTS), info

        echoes: list[float] = []
        calls: list[float] = []
        for number in range(KEYS):
            # No chrome draws these, and each is new to the screen.
            client, key = clients[number % CLIENTS], chr(0x4E00 + number).encode()
            began = time.perf_counter()
            client.send(key)
            client.wait_for(key)
            echoed = time.perf_counter()
            session.call("list-panes")
            echoes.append((echoed - began) * 1000)
            calls.append((time.perf_counter() - echoed) * 1000)
            time.sleep(0.03)
        print(f"{PANES} panes, {CLIENTS} clients; the server holds {usage(info['server_pid'])['KiB'] >> 10} MiB")

    failed = False
    for name, times, target in (("key echo", echoes, ECHO_TARGET_MS), ("list-panes", calls, CALL_TARGET_MS)):
        median, p99 = statistics.median(times), statistics.quantiles(times, n=100)[-1]
        print(f"{name}: median {median:.1f} ms, p99 {p99:.1f} ms (target {target:.0f})")
        failed |= p99 > target
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())

"""A lockpane session in a home of its own, and real clients on pseudo-terminals, for soak.py and crowd.py."""

from __future__ import annotations

import fcntl
import json
import os
import pty
import shutil
import socket
import struct
import subprocess
import tempfile
import termios
import threading
from pathlib import Path
from typing import Any

PATIENCE = 120.0


class Session:
    def __init__(self, binary: str) -> None:
        self.binary = str(Path(shutil.which(binary) or binary).resolve())
        self.home = Path(tempfile.mkdtemp(prefix="lp", dir="/tmp"))
        (self.home / ".bashrc").write_text("PS1='test$ '\n")
        self.env = {
            "HOME": str(self.home),
            "LOCKPANE_HOME": str(self.home / "lp"),
            "PATH": "/usr/bin:/bin",
            "SHELL": "/bin/bash",
            "TERM": "xterm-256color",
            "LANG": "C.UTF-8",
        }

    def __enter__(self) -> Session:
        self.run("start")
        self.info = json.loads(self.run("info", "--json"))
        return self

    def __exit__(self, *_: object) -> None:
        self.run("kill-server")
        shutil.rmtree(self.home)

    def run(self, *args: object) -> str:
        argv = [self.binary, *map(str, args)]
        ran = subprocess.run(argv, env=self.env, cwd=self.home, capture_output=True, text=True, check=False)
        if ran.returncode:
            raise RuntimeError(f"{argv} exited with status {ran.returncode}: {ran.stderr}")
        return ran.stdout

    def call(self, method: str, **params: object) -> Any:
        with socket.socket(socket.AF_UNIX) as link:
            link.connect(self.info["socket"])
            link.sendall(json.dumps({"method": method, "params": params}).encode() + b"\n")
            answer = json.loads(link.makefile().readline())
        if "result" not in answer:
            raise RuntimeError(f"{method}: {answer}")
        return answer["result"]

    def wait(self, pane: int, *condition: str) -> None:
        self.run("wait", "-t", pane, "--timeout", PATIENCE, *condition)


class Client:
    def __init__(self, session: Session, cols: int, rows: int, *options: str) -> None:
        self.terminal, theirs = pty.openpty()
        self.resize(cols, rows)
        argv = ["setsid", "--ctty", session.binary, "attach", *options]
        self.process = subprocess.Popen(argv, env=session.env, stdin=theirs, stdout=theirs, stderr=theirs)
        os.close(theirs)
        self.drawn = b""
        self.changed = threading.Condition()
        self.reader = threading.Thread(target=self.drain, daemon=True)
        self.reader.start()
        self.wait_for(b"\x1b[?1049h")

    def drain(self) -> None:
        try:
            while piece := os.read(self.terminal, 1 << 16):
                with self.changed:
                    self.drawn = self.drawn[-(1 << 16) :] + piece
                    self.changed.notify_all()
        except OSError:
            pass  # Linux reports a closed terminal so.

    def resize(self, cols: int, rows: int) -> None:
        fcntl.ioctl(self.terminal, termios.TIOCSWINSZ, struct.pack("4H", rows, cols, 0, 0))

    def send(self, keys: bytes) -> None:
        with self.changed:
            self.drawn = b""
        os.write(self.terminal, keys)

    def wait_for(self, text: bytes) -> None:
        """Looks only at what was drawn since the last keys."""
        with self.changed:
            if not self.changed.wait_for(lambda: text in self.drawn, PATIENCE):
                raise RuntimeError(f"the client never drew {text!r}")

    def close(self) -> None:
        self.process.wait(PATIENCE)
        self.reader.join()
        os.close(self.terminal)


def usage(pid: int) -> dict[str, int]:
    """Memory is what the process itself has dirtied, which the page cache does not sway."""
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return {
        "KiB": sum(int(status[key].split()[0]) for key in ("RssAnon", "RssShmem")),
        "descriptors": len(os.listdir(f"/proc/{pid}/fd")),
        "threads": int(status["Threads"]),
        "mappings": len(Path(f"/proc/{pid}/maps").read_text().splitlines()),
    }

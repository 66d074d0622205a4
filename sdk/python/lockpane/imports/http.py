import json as _json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from lockpane.bindings import http as _http
from lockpane.bindings.http import *  # noqa: F403


@dataclass
class Fetched:
    """A response with all of its body."""

    status: int
    headers: dict[str, str]
    """Names are in lower case. The values of a repeated header are joined with commas."""
    body: bytes

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    def text(self) -> str:
        """Bytes that are not UTF-8 become U+FFFD, and a byte-order mark is dropped."""
        return self.body.decode(errors="replace").removeprefix("\ufeff")

    def json(self) -> Any:
        return _json.loads(self.text())


async def fetch(
    url: str,
    *,
    method: str | None = None,
    headers: Mapping[str, str] | None = None,
    body: bytes | str = b"",
    json: Any = None,
    timeout: float | None = None,
) -> Fetched:
    """Makes a request, and reads the whole response. To read it piece by piece, use `send`.

    `json` is a body to send as JSON, with its content type. The method is `POST` if there is a body, and otherwise `GET`.
    `timeout` is in seconds. Redirects are not followed."""
    sent = {name.lower(): value for name, value in (headers or {}).items()}
    if json is not None:
        body = _json.dumps(json)
        sent.setdefault("content-type", "application/json")
    method = (method or ("POST" if body else "GET")).upper()
    response = await _http.send(_http.Request(method, url, sent, body, None if timeout is None else round(timeout * 1000)))
    received: dict[str, str] = {}
    for name, value in response.headers:
        received[name] = f"{received[name]}, {value}" if name in received else value
    with response.body as pieces:
        return Fetched(response.status, received, b"".join([piece async for piece in pieces]))

import json
from typing import Any

from lockpane.bindings import store as _store
from lockpane.bindings.store import *  # noqa: F403


def get_json(key: str, fallback: Any = None) -> Any:
    found = _store.get(key)
    return fallback if found is None else json.loads(found)


def set_json(key: str, value: Any) -> None:
    _store.set(key, json.dumps(value))

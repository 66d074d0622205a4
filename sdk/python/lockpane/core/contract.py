"""Looks up the contract's types and functions, by paths such as `status.report` and `types.caller.name`."""

import functools
import importlib
from typing import Any

from lockpane.bindings.schema import INTERFACES

# A type, definition, signature or member, as `bindings/schema.py` describes it. Names are as the WIT spells them.
Schema = dict[str, Any]

DEFINITIONS: dict[str, Schema] = {}
SIGNATURES: dict[str, Schema] = {}

for interface in INTERFACES:
    SIGNATURES |= {f"{interface['name']}.{it['name']}": it for it in interface["functions"]}
    for definition in interface["definitions"]:
        path = f"{interface['name']}.{definition['name']}"
        DEFINITIONS[path] = definition
        if definition["kind"] == "resource":
            SIGNATURES |= {f"{path}.{it['name']}": it for it in definition["of"]["methods"]}


def snake_case(name: str) -> str:
    return name.replace("-", "_")


def class_name(name: str) -> str:
    return "".join(word.capitalize() for word in name.split("-"))


@functools.cache
def host(interface: str) -> Any:
    """The raw bindings of an interface, which componentize-py makes only for those that the manifest allows."""
    try:
        return importlib.import_module(f"lockpane_host.imports.{snake_case(interface)}")
    except ModuleNotFoundError:
        raise ImportError(f"importing {snake_case(interface)} needs [capabilities.{interface}] in plugin.toml") from None


@functools.cache
def bindings(interface: str) -> Any:
    """The SDK's own types for an interface."""
    return importlib.import_module(f"lockpane.bindings.{snake_case(interface)}")

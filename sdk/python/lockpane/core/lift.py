"""Turns what the raw bindings give into the SDK's own types."""

import functools
import json
from typing import Any

from lockpane.core import contract
from lockpane.core.contract import Schema
from lockpane.core.waiting import Stream, Ticket


def lift(type_: Schema, raw: Any) -> Any:
    of: Any = type_.get("of")
    match type_["kind"]:
        case "json":
            return json.loads(raw)
        case "list":
            return [lift(of, item) for item in raw]
        case "option":
            return None if raw is None else lift(of, raw)
        case "tuple":
            return tuple(map(lift, of, raw))
        case "ticket":
            return Ticket.of(raw, functools.partial(lift, of))
        case "stream":
            return Stream(raw, functools.partial(lift, of))
        case "named":
            return lift_named(of["interface"], of["name"], raw)
    return raw


def lift_named(interface: str, name: str, raw: Any) -> Any:
    definition, module = contract.DEFINITIONS[f"{interface}.{name}"], contract.bindings(interface)
    own, of = getattr(module, contract.class_name(name)), definition["of"]
    match definition["kind"]:
        case "record":
            return own(*(lift(field["type"], value) for field, value in zip(of, vars(raw).values(), strict=True)))
        case "variant":
            made = type(raw).__name__
            case = next(case["type"] for case in of if made.endswith(f"_{contract.class_name(case['name'])}"))
            return getattr(module, made)(*([] if case["kind"] == "unit" else [lift(case, raw.value)]))
        case "enum":
            return own[raw.name]
        case "flags":
            return own(raw.value)
        case "resource":
            return own(raw, functools.partial(lift, of["item"])) if of["item"] else own(raw)
    return raw

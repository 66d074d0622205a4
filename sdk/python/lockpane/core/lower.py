"""Checks what a plugin hands to the host. The raw bindings would trap on a value of the wrong type."""

import importlib
import json
from collections.abc import Iterable, Mapping
from typing import Any, NoReturn

from lockpane.core import contract, errors
from lockpane.core.contract import Schema

TEXT: Schema = {"kind": "string"}
PAIRS: Schema = {"kind": "list", "of": {"kind": "tuple", "of": [TEXT, TEXT]}}
PART: Schema = {"kind": "named", "of": {"interface": "types", "name": "part"}}

RESULTS: Any = importlib.import_module("componentize_py_types")


def lower(type_: Schema, value: Any, place: str) -> Any:
    """`place` names the value in an error."""
    of: Any = type_.get("of")
    match type_["kind"]:
        case "bool":
            return value if isinstance(value, bool) else refuse(place, "True or False", value)
        case "integer":
            least, limit = (-(2 ** (of["bits"] - 1)), 2 ** (of["bits"] - 1)) if of["signed"] else (0, 2 ** of["bits"])
            is_right = isinstance(value, int) and least <= value < limit
            return int(value) if is_right else refuse(place, f"a whole number from {least} to {limit - 1}", value)
        case "char":
            return lower(TEXT, value, place) if len(str(value)) == 1 else refuse(place, "one character", value)
        case "string":
            return value.encode(errors="replace").decode() if isinstance(value, str) else refuse(place, "a str", value)
        case "json":
            return json.dumps(value)
        case "bytes":
            if isinstance(value, str):
                return value.encode(errors="replace")
            return bytes(value) if isinstance(value, bytes | bytearray | memoryview) else refuse(place, "bytes", value)
        case "pairs":
            return lower(PAIRS, value.items() if isinstance(value, Mapping) else value, place)
        case "list":
            if of == PART and (value is None or isinstance(value, str)):
                value = [value] if value else []
            if isinstance(value, str | bytes) or not isinstance(value, Iterable):
                refuse(place, "a list", value)
            return [lower(of, item, f"{place}[{index}]") for index, item in enumerate(value)]
        case "option":
            return None if value is None else lower(of, value, place)
        case "tuple":
            if not isinstance(value, tuple | list) or len(value) != len(of):
                refuse(place, f"a tuple of {len(of)}", value)
            return tuple(lower(of[index], item, f"{place}[{index}]") for index, item in enumerate(value))
        case "outcome":
            return RESULTS.Err(errors.to_host(value)) if isinstance(value, Exception) else RESULTS.Ok(lower(of, value, place))
        case "named":
            if type_ == PART and isinstance(value, str):
                value = contract.bindings("types").Part(value)
            return lower_named(of["interface"], of["name"], value, place)
    return None


def lower_named(interface: str, name: str, value: Any, place: str) -> Any:
    definition, made = contract.DEFINITIONS[f"{interface}.{name}"], contract.class_name(name)
    own, host, of = getattr(contract.bindings(interface), made), contract.host(interface), definition["of"]
    match definition["kind"]:
        case "alias":
            return lower(of, value, place)
        case "enum":
            names = [case["name"] for case in of]
            return getattr(host, made)[own(value).name] if value in names else refuse(place, f"one of {', '.join(names)}", value)
        case _ if not isinstance(value, own) or (definition["kind"] == "variant" and type(value) is own):
            refuse(place, f"a {contract.snake_case(interface)}.{made}", value)
        case "record":
            fields = ((field["type"], contract.snake_case(field["name"])) for field in of)
            return getattr(host, made)(*(lower(type_, getattr(value, key), f"{place}.{key}") for type_, key in fields))
        case "variant":
            made = type(value).__name__
            case = next(case["type"] for case in of if made.endswith(f"_{contract.class_name(case['name'])}"))
            return getattr(host, made)(*([] if case["kind"] == "unit" else [lower(case, value.value, f"{place}.value")]))
        case "flags":
            return getattr(host, made)(value.value)
    return value.handle


def refuse(place: str, wanted: str, value: object) -> NoReturn:
    raise TypeError(f"{place} must be {wanted}, but is {value!r:.60}")

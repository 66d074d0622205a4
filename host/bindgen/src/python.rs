//! Writes the Python bindings. Types have the names that componentize-py gives them.

use heck::{ToShoutySnakeCase, ToSnakeCase, ToUpperCamelCase};
use serde_json::Value;

use crate::File;
use crate::model::{Definition, Function, Interface, Member, Shape, Type, first_optional};

const HEADER: &str = "# lockpane writes this file from its WIT.\n";

/// The modules have names that begin with `_`, so that `import *` leaves them out. `list` is reached through
/// `builtins`, because an interface has a function of that name.
const IMPORTS: &str = "\
from __future__ import annotations

import builtins as _builtins
import collections.abc as _abc
import dataclasses as _dataclasses
import enum as _enum
import typing as _typing

from lockpane.core import calls as _calls, waiting as _waiting
";

/// The words of the contract that cannot name a field or a parameter.
const RESERVED: [&str; 4] = ["from", "in", "is", "pass"];

pub fn files(interfaces: &[Interface], schema: &str) -> Vec<File> {
    let schema = format!("{HEADER}import json\n\nINTERFACES = json.loads(r'''{schema}''')\n");
    let mut files = vec![("lockpane/bindings/schema.py".into(), schema)];
    files.extend(["bindings", "exports", "imports"].map(|it| (format!("lockpane/{it}/__init__.py"), HEADER.into())));
    for interface in interfaces {
        let (name, folder) =
            (interface.name.to_snake_case(), if interface.is_exported { "exports" } else { "imports" });
        files.push((format!("lockpane/bindings/{name}.py"), module(interface)));
        let public = format!("{HEADER}from lockpane.bindings.{name} import *  # noqa: F403\n");
        files.push((format!("lockpane/{folder}/{name}.py"), public));
    }
    files
}

fn module(interface: &Interface) -> String {
    let name = &interface.name;
    let mut text = format!("{HEADER}# ruff: noqa: F401\n{}\n{IMPORTS}", docstring(&interface.docs, ""));
    for foreign in interface.foreign_names() {
        let (ty, from) = (foreign.name.to_upper_camel_case(), foreign.interface.to_snake_case());
        text += &format!("from lockpane.bindings.{from} import {ty} as {ty}\n");
    }
    let functions = if interface.is_exported { &[][..] } else { &interface.functions };
    if !functions.is_empty() {
        text += &format!("\n_host = _calls.host({name:?})\n");
    }
    for it in &interface.definitions {
        text += &format!("\n\n{}", definition(name, it));
    }
    for it in functions {
        text += &format!("\n\n{}", function(name, it, false));
    }
    text
}

fn definition(interface: &str, Definition { name: wit_name, docs, is_input, shape }: &Definition) -> String {
    let (name, docs) = (wit_name.to_upper_camel_case(), docstring(docs, "    "));
    let lines = |members: &[Member], line: &dyn Fn(usize, &Member) -> String| -> String {
        let line = |(at, it): (usize, &Member)| format!("    {}\n{}", line(at, it), docstring(&it.docs, "    "));
        members.iter().enumerate().map(line).collect()
    };
    match shape {
        Shape::Alias(ty) => format!("{name} = {}\n", spell(ty, false)),
        Shape::Record(fields) => {
            let field = |at, it: &Member| {
                let default = it.default.as_ref().filter(|_| *is_input && at >= first_optional(fields));
                let default = default.map(|value| format!(" = {}", literal(value, &it.ty))).unwrap_or_default();
                format!("{}: {}{default}", identifier(&it.name), spell(&it.ty, *is_input))
            };
            format!("@_dataclasses.dataclass\nclass {name}:\n{docs}{}", lines(fields, &field))
        }
        Shape::Enum(cases) => {
            let case = |_, it: &Member| format!("{} = {:?}", it.name.to_shouty_snake_case(), it.name);
            format!("class {name}(_enum.StrEnum):\n{docs}{}", lines(cases, &case))
        }
        Shape::Flags(flags) => {
            let flag = |_, it: &Member| format!("{} = _enum.auto()", it.name.to_shouty_snake_case());
            format!("class {name}(_enum.Flag):\n{docs}{}", lines(flags, &flag))
        }
        Shape::Variant(cases) => variant(&name, &docs, cases, *is_input),
        Shape::Resource { methods, item } => {
            let base = item.as_ref().map_or("Resource".into(), |item| format!("Stream[{}]", spell(item, false)));
            let methods: Vec<_> =
                methods.iter().map(|it| function(&format!("{interface}.{wit_name}"), it, true)).collect();
            format!("class {name}(_waiting.{base}):\n{docs}\n{}", methods.join("\n"))
        }
    }
}

/// A class, with a subclass for each case. A case that holds nothing is also a constant, as that of an enum is.
fn variant(name: &str, docs: &str, cases: &[Member], is_input: bool) -> String {
    let (mut declared, mut classes, mut constants) = (String::new(), String::new(), String::new());
    for case in cases {
        let (class, constant) =
            (format!("{name}_{}", case.name.to_upper_camel_case()), case.name.to_shouty_snake_case());
        let mut body = format!("value: {}", spell(&case.ty, is_input));
        if case.ty == Type::Unit {
            body = "pass".into();
            declared += &format!("    {constant}: _typing.ClassVar[{name}]\n");
            constants += &format!("{name}.{constant} = {class}()\n");
        }
        let docs = docstring(&case.docs, "    ");
        classes += &format!("\n\n@_dataclasses.dataclass(frozen=True)\nclass {class}({name}):\n{docs}    {body}\n");
    }
    let declared = if declared.is_empty() { "    pass\n".into() } else { declared };
    format!("class {name}:\n{docs}{declared}{classes}\n\n{constants}").trim_end().to_owned() + "\n"
}

fn function(owner: &str, Function { name, docs, params, result }: &Function, is_method: bool) -> String {
    let param = |(at, it): (usize, &Member)| {
        let default = if at >= first_optional(params) { " = None" } else { "" };
        format!("{}: {}{default}", identifier(&it.name), spell(&it.ty, true))
    };
    let (indent, target) = if is_method { ("    ", "self.handle") } else { ("", "_host") };
    let declared: Vec<_> =
        is_method.then(|| "self".into()).into_iter().chain(params.iter().enumerate().map(param)).collect();
    let passed: String = params.iter().map(|it| format!(", {}", identifier(&it.name))).collect();
    let (call, docs) =
        (format!("_calls.call({target}, \"{owner}.{name}\"{passed})"), docstring(docs, &format!("{indent}    ")));
    let spelled = spell(result, false);
    let body = if *result == Type::Unit { call } else { format!("return _typing.cast({spelled:?}, {call})") };
    format!("{indent}def {}({}) -> {spelled}:\n{docs}{indent}    {body}\n", identifier(name), declared.join(", "))
}

/// An input may be written in more ways than the host gives it.
fn spell(ty: &Type, is_input: bool) -> String {
    let inner = |ty: &Type| spell(ty, is_input);
    match ty {
        Type::Unit => "None".into(),
        Type::Bool => "bool".into(),
        Type::Integer { .. } => "int".into(),
        Type::Char | Type::String => "str".into(),
        Type::Json => "_typing.Any".into(),
        Type::Bytes if is_input => "bytes | str".into(),
        Type::Bytes => "bytes".into(),
        Type::Pairs if is_input => "_abc.Mapping[str, str] | _abc.Sequence[tuple[str, str]]".into(),
        Type::Pairs => "_builtins.list[tuple[str, str]]".into(),
        Type::List(item) if is_input && item.is_part() => "_abc.Sequence[Part | str] | None".into(),
        Type::List(item) if is_input => format!("_abc.Sequence[{}]", inner(item)),
        Type::List(item) => format!("_builtins.list[{}]", inner(item)),
        Type::Option(of) => format!("{} | None", inner(of)),
        Type::Tuple(types) => format!("tuple[{}]", types.iter().map(inner).collect::<Vec<_>>().join(", ")),
        Type::Outcome(of) => format!("{} | Exception", inner(of)),
        Type::Ticket(of) => format!("_waiting.Ticket[{}]", inner(of)),
        Type::Stream(of) => format!("_waiting.Stream[{}]", inner(of)),
        Type::Named(named) => named.name.to_upper_camel_case(),
    }
}

fn literal(value: &Value, ty: &Type) -> String {
    match (value, ty) {
        (Value::Null, _) => "None".into(),
        (Value::Bool(is_set), _) => if *is_set { "True" } else { "False" }.into(),
        (_, Type::Bytes) => "b\"\"".into(),
        (Value::Array(_), _) => "()".into(),
        (Value::String(case), Type::Named(_)) => format!("{}.{}", spell(ty, false), case.to_shouty_snake_case()),
        _ => value.to_string(),
    }
}

fn identifier(name: &str) -> String {
    name.to_snake_case() + if RESERVED.contains(&name) { "_" } else { "" }
}

fn docstring(docs: &str, indent: &str) -> String {
    if docs.is_empty() {
        return String::new();
    }
    let escaped = docs.replace('\\', "\\\\").replace('"', "\\\"");
    let quoted = format!("\"\"\"{escaped}\"\"\"");
    quoted.lines().map(|line| format!("{indent}{line}").trim_end().to_owned() + "\n").collect()
}

//! Writes the TypeScript bindings, which JavaScript plugins use too.

use heck::{ToLowerCamelCase, ToUpperCamelCase};

use crate::File;
use crate::model::{Definition, Function, Interface, Member, Shape, Type, first_optional};

const HEADER: &str = "// lockpane writes this file from its WIT.\n\n";

/// The words of the contract that cannot name a function or a parameter.
const RESERVED: [&str; 5] = ["case", "default", "delete", "in", "new"];

pub fn files(interfaces: &[Interface], schema: &str) -> Vec<File> {
    let typed = "import type { Interface } from \"../core/schema.ts\";\n\nexport const interfaces: Interface[]";
    // As a string it takes less room in a plugin than as code.
    let mut files = vec![("bindings/schema.ts".into(), format!("{HEADER}{typed} = JSON.parse({schema:?});\n"))];
    for interface in interfaces {
        let name = &interface.name;
        files.push((format!("bindings/{name}.ts"), module(interface)));
        files.push((format!("{name}.ts"), format!("{HEADER}export * from \"./bindings/{name}.ts\";\n")));
    }
    files
}

fn module(interface: &Interface) -> String {
    let name = &interface.name;
    let mut text = format!("{HEADER}{}\n", comment(&interface.docs, ""));
    if !interface.is_exported {
        text += "import * as core from \"../core/calls.ts\";\n";
    }
    for foreign in interface.foreign_names() {
        let (ty, from) = (foreign.name.to_upper_camel_case(), &foreign.interface);
        text += &format!("import type {{ {ty} }} from \"./{from}.ts\";\nexport type {{ {ty} }};\n");
    }
    if !interface.is_exported && !interface.functions.is_empty() {
        text += &format!("import * as host from \"lockpane:host/{name}\";\n");
    }
    for it in &interface.definitions {
        text += &format!("\n{}{}", comment(&it.docs, ""), definition(name, it));
    }
    for it in &interface.functions {
        let written = if interface.is_exported { handler(it) } else { function(name, it) };
        text += &format!("\n{}{written}", comment(&it.docs, ""));
    }
    text
}

fn definition(interface: &str, Definition { name: wit_name, is_input, shape, .. }: &Definition) -> String {
    let name = wit_name.to_upper_camel_case();
    let lines = |members: &[Member], line: &dyn Fn(&Member) -> String| -> String {
        members.iter().map(|it| format!("{}  {}\n", comment(&it.docs, "  "), line(it))).collect()
    };
    let union = |cases: String| format!("export type {name} =\n{};\n", cases.trim_end());
    match shape {
        Shape::Alias(ty) => format!("export type {name} = {};\n", spell(ty, false)),
        Shape::Record(fields) => {
            let field = |it: &Member| {
                let mark = if *is_input && it.default.is_some() { "?" } else { "" };
                format!("{}{mark}: {};", it.name.to_lower_camel_case(), spell(&it.ty, *is_input))
            };
            format!("export interface {name} {{\n{}}}\n", lines(fields, &field))
        }
        Shape::Flags(flags) => {
            let flag = |it: &Member| format!("{}: boolean;", it.name.to_lower_camel_case());
            format!("export interface {name} {{\n{}}}\n", lines(flags, &flag))
        }
        Shape::Enum(cases) => union(lines(cases, &|it| format!("| {:?}", it.name))),
        Shape::Variant(cases) => union(lines(cases, &|Member { name, ty, .. }| match ty {
            Type::Unit if *is_input => format!("| {name:?} | {{ tag: {name:?} }}"),
            Type::Unit => format!("| {{ tag: {name:?} }}"),
            _ => format!("| {{ tag: {name:?}; val: {} }}", spell(ty, *is_input)),
        })),
        Shape::Resource { methods, item } => {
            let base = item.as_ref().map_or("Resource".into(), |item| format!("Stream<{}>", spell(item, false)));
            let path = format!("{interface}.{wit_name}");
            let method = |it: &Function| {
                let (docs, name, body) = (comment(&it.docs, "  "), &it.name, arguments(it));
                let body = format!("return core.call(this.handle, \"{path}.{name}\", {body});");
                format!("{docs}  {}{} {{\n    {body}\n  }}\n", name.to_lower_camel_case(), signature(it))
            };
            let methods = methods.iter().map(method).collect::<Vec<_>>().join("\n");
            format!("export class {name} extends core.{base} {{\n{methods}}}\ncore.register({path:?}, {name});\n")
        }
    }
}

fn function(interface: &str, function: &Function) -> String {
    let (public, local) = (function.name.to_lower_camel_case(), identifier(&function.name));
    let body = format!("return core.call(host, \"{interface}.{}\", {});", function.name, arguments(function));
    let written = format!("function {local}{} {{\n  {body}\n}}\n", signature(function));
    if local == public { format!("export {written}") } else { format!("{written}export {{ {local} as {public} }};\n") }
}

/// Any handler may be `async`, and some give their answer by returning it.
fn handler(Function { name, params, result, .. }: &Function) -> String {
    let params: Vec<_> =
        params.iter().map(|it| format!("{}: {}", identifier(&it.name), spell(&it.ty, false))).collect();
    let result = match result {
        Type::Unit => "unknown".into(),
        ty => format!("{0} | Promise<{0}>", spell(ty, true)),
    };
    format!("export type {} = ({}) => {result};\n", name.to_upper_camel_case(), params.join(", "))
}

fn signature(Function { params, result, .. }: &Function) -> String {
    let param = |(at, it): (usize, &Member)| {
        let mark = if at >= first_optional(params) { "?" } else { "" };
        format!("{}{mark}: {}", identifier(&it.name), spell(&it.ty, true))
    };
    format!("({}): {}", params.iter().enumerate().map(param).collect::<Vec<_>>().join(", "), spell(result, false))
}

fn arguments(function: &Function) -> String {
    format!("[{}]", function.params.iter().map(|it| identifier(&it.name)).collect::<Vec<_>>().join(", "))
}

/// An input may be written in more ways than the host gives it.
fn spell(ty: &Type, is_input: bool) -> String {
    let inner = |ty: &Type| spell(ty, is_input);
    match ty {
        Type::Unit => "void".into(),
        Type::Bool => "boolean".into(),
        Type::Integer { bits: 64, .. } if is_input => "bigint | number".into(),
        Type::Integer { bits: 64, .. } => "bigint".into(),
        Type::Integer { .. } => "number".into(),
        Type::Char | Type::String => "string".into(),
        Type::Json => "unknown".into(),
        Type::Bytes if is_input => "Uint8Array | string".into(),
        Type::Bytes => "Uint8Array".into(),
        Type::Pairs if is_input => "Record<string, string> | Iterable<readonly [string, string]>".into(),
        Type::Pairs => "[string, string][]".into(),
        Type::List(item) if is_input && item.is_part() => "ReadonlyArray<Part | string> | string | null".into(),
        Type::List(item) if is_input => format!("ReadonlyArray<{}>", inner(item)),
        Type::List(item) => format!("Array<{}>", inner(item)),
        Type::Option(of) if is_input => format!("{} | null | undefined", inner(of)),
        Type::Option(of) => format!("{} | null", inner(of)),
        Type::Tuple(types) => format!("[{}]", types.iter().map(inner).collect::<Vec<_>>().join(", ")),
        Type::Outcome(of) => format!("{} | globalThis.Error", inner(of)),
        Type::Ticket(of) => format!("core.Ticket<{}>", inner(of)),
        Type::Stream(of) => format!("core.Stream<{}>", inner(of)),
        Type::Named(named) => named.name.to_upper_camel_case(),
    }
}

fn identifier(name: &str) -> String {
    name.to_lower_camel_case() + if RESERVED.contains(&name) { "_" } else { "" }
}

fn comment(docs: &str, indent: &str) -> String {
    let docs = docs.replace("*/", "*\\/");
    match docs.lines().count() {
        0 => String::new(),
        1 => format!("{indent}/** {docs} */\n"),
        _ => {
            let lines: String =
                docs.lines().map(|line| format!("{indent} * {line}").trim_end().to_owned() + "\n").collect();
            format!("{indent}/**\n{lines}{indent} */\n")
        }
    }
}

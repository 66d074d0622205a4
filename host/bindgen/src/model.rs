//! The contract as the SDKs see it. Its JSON form is the schema by which they check and convert values.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::Value;

#[derive(Debug, Serialize)]
pub struct Interface {
    pub name: String,
    #[serde(skip)]
    pub docs: String,
    /// The plugin has its functions, and the host calls them.
    #[serde(skip)]
    pub is_exported: bool,
    pub definitions: Vec<Definition>,
    pub functions: Vec<Function>,
}

#[derive(Debug, Serialize)]
pub struct Definition {
    pub name: String,
    #[serde(skip)]
    pub docs: String,
    /// A plugin writes values of this type, so it takes defaults and short forms.
    #[serde(skip)]
    pub is_input: bool,
    #[serde(flatten)]
    pub shape: Shape,
}

#[derive(Debug, Serialize)]
#[serde(tag = "kind", content = "of", rename_all = "lowercase")]
pub enum Shape {
    Alias(Type),
    Record(Vec<Member>),
    Variant(Vec<Member>),
    Enum(Vec<Member>),
    Flags(Vec<Member>),
    Resource { methods: Vec<Function>, item: Option<Type> },
}

#[derive(Debug, Serialize)]
pub struct Function {
    pub name: String,
    #[serde(skip)]
    pub docs: String,
    pub params: Vec<Member>,
    /// What it gives if it succeeds. An error is always thrown.
    pub result: Type,
}

/// A field, case, flag or parameter.
#[derive(Debug, Serialize)]
pub struct Member {
    pub name: String,
    #[serde(skip)]
    pub docs: String,
    #[serde(rename = "type")]
    pub ty: Type,
    /// What stands for it when it is left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default: Option<Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", content = "of", rename_all = "lowercase")]
pub enum Type {
    Unit,
    Bool,
    Integer {
        bits: u8,
        signed: bool,
    },
    Char,
    String,
    /// A string that holds JSON, which the SDKs write and parse.
    Json,
    Bytes,
    /// A list of names and values, which may be given as a map.
    Pairs,
    List(Box<Type>),
    Option(Box<Type>),
    Tuple(Vec<Type>),
    /// A `result` that a plugin hands to the host.
    Outcome(Box<Type>),
    Ticket(Box<Type>),
    Stream(Box<Type>),
    Named(Name),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Name {
    pub interface: String,
    pub name: String,
}

impl Type {
    /// Whether it is a part of a badge or a segment, for which plain text can stand.
    pub fn is_part(&self) -> bool {
        matches!(self, Self::Named(Name { interface, name }) if interface == "types" && name == "part")
    }

    /// The named types that it is written with.
    pub fn names(&self) -> Vec<&Name> {
        match self {
            Self::Named(name) => vec![name],
            Self::Tuple(types) => types.iter().flat_map(Self::names).collect(),
            Self::List(of) | Self::Option(of) | Self::Outcome(of) | Self::Ticket(of) | Self::Stream(of) => of.names(),
            _ => Vec::new(),
        }
    }
}

impl Function {
    fn types(&self) -> impl Iterator<Item = &Type> {
        self.params.iter().map(|param| &param.ty).chain([&self.result])
    }
}

impl Shape {
    pub fn types(&self) -> Vec<&Type> {
        match self {
            Self::Alias(ty) => vec![ty],
            Self::Record(members) | Self::Variant(members) => members.iter().map(|member| &member.ty).collect(),
            Self::Enum(_) | Self::Flags(_) => Vec::new(),
            Self::Resource { methods, item } => methods.iter().flat_map(Function::types).chain(item).collect(),
        }
    }
}

impl Interface {
    /// The types of other interfaces that it is written with.
    pub fn foreign_names(&self) -> BTreeSet<&Name> {
        let defined = self.definitions.iter().flat_map(|definition| definition.shape.types());
        let types = defined.chain(self.functions.iter().flat_map(Function::types));
        types.flat_map(Type::names).filter(|name| name.interface != self.name).collect()
    }
}

/// The index from which every member has a default. Only those can be left out of a list of arguments.
pub fn first_optional(members: &[Member]) -> usize {
    members.iter().rposition(|member| member.default.is_none()).map_or(0, |last| last + 1)
}

//! Reads the WIT into the model.
//!
//! A resource with a `take` method is a ticket if its name ends in `-ticket`, and otherwise a stream. A type that the
//! SDKs could not convert fails lockpane's own build.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, bail};
use wit_parser::{self as wit, Docs, Handle, InterfaceId, Resolve, TypeDefKind, TypeId, TypeOwner, WorldItem};

use crate::conventions;
use crate::model::{Definition, Function, Interface, Member, Name, Shape, Type};

pub fn read(folder: &Path) -> Result<Vec<Interface>> {
    let mut resolve = Resolve::new();
    let (package, _) = resolve.push_dir(folder)?;
    let world = &resolve.worlds[resolve.select_world(&[package], Some("plugin"))?];
    let items = world.imports.values().map(|item| (item, false)).chain(world.exports.values().map(|item| (item, true)));
    let mut interfaces = Vec::new();
    for (item, is_exported) in items {
        let WorldItem::Interface { id, .. } = item else { bail!("the world holds more than interfaces") };
        interfaces.push(Reader(&resolve).interface(*id, is_exported)?);
    }
    mark_inputs(&mut interfaces);
    Ok(interfaces)
}

/// Marks every type that a call's parameter or a handler's result can hold.
fn mark_inputs(interfaces: &mut [Interface]) {
    let mut left: Vec<&Type> = Vec::new();
    for interface in &*interfaces {
        let methods = interface.definitions.iter().flat_map(|definition| match &definition.shape {
            Shape::Resource { methods, .. } => &methods[..],
            _ => &[],
        });
        for function in interface.functions.iter().chain(methods) {
            match interface.is_exported {
                true => left.push(&function.result),
                false => left.extend(function.params.iter().map(|param| &param.ty)),
            }
        }
    }
    let mut inputs = BTreeSet::new();
    while let Some(ty) = left.pop() {
        for name in ty.names().into_iter().filter(|&name| inputs.insert(name.clone())) {
            let definitions = interfaces.iter().filter(|it| it.name == name.interface).flat_map(|it| &it.definitions);
            let shapes = definitions.filter(|it| it.name == name.name).map(|it| &it.shape);
            left.extend(shapes.filter(|shape| !matches!(shape, Shape::Resource { .. })).flat_map(Shape::types));
        }
    }
    for interface in interfaces {
        for definition in &mut interface.definitions {
            let name = Name { interface: interface.name.clone(), name: definition.name.clone() };
            definition.is_input = inputs.contains(&name);
        }
    }
}

struct Reader<'a>(&'a Resolve);

impl Reader<'_> {
    fn interface(&self, id: InterfaceId, is_exported: bool) -> Result<Interface> {
        let interface = &self.0.interfaces[id];
        let name = interface.name.clone().context("an interface has no name")?;
        let mut definitions = Vec::new();
        for (type_name, &ty) in &interface.types {
            let path = format!("{name}.{type_name}");
            if let Some(shape) = self.shape(&path, ty).with_context(|| format!("in {path}"))? {
                let docs = text(&self.0.types[ty].docs);
                definitions.push(Definition { name: type_name.clone(), docs, is_input: false, shape });
            }
        }
        let free = interface.functions.values().filter(|function| function.kind.resource().is_none());
        let functions = free.map(|function| self.function(&name, function)).collect::<Result<_>>()?;
        Ok(Interface { name, docs: text(&interface.docs), is_exported, definitions, functions })
    }

    /// Returns `None` for a type of another interface, and for a ticket or a stream that needs no class of its own.
    fn shape(&self, path: &str, id: TypeId) -> Result<Option<Shape>> {
        let member = |name: &String, docs: &Docs, ty: Option<&wit::Type>| -> Result<Member> {
            let ty = ty.map_or(Ok(Type::Unit), |ty| self.ty(ty))?;
            Ok(Member { name: name.clone(), docs: text(docs), ty, default: None })
        };
        let field = |field: &wit::Field| -> Result<Member> {
            let member = member(&field.name, &field.docs, Some(&field.ty))?;
            Ok(Member { default: conventions::field_default(&format!("{path}.{}", field.name), &member.ty), ..member })
        };
        Ok(Some(match &self.0.types[id].kind {
            TypeDefKind::Type(wit::Type::Id(_)) => return Ok(None),
            TypeDefKind::Type(ty) => Shape::Alias(self.ty(ty)?),
            TypeDefKind::Record(record) => Shape::Record(record.fields.iter().map(field).collect::<Result<_>>()?),
            TypeDefKind::Variant(variant) => {
                let cases = variant.cases.iter().map(|case| member(&case.name, &case.docs, case.ty.as_ref()));
                Shape::Variant(cases.collect::<Result<_>>()?)
            }
            TypeDefKind::Enum(it) => {
                Shape::Enum(it.cases.iter().map(|case| member(&case.name, &case.docs, None)).collect::<Result<_>>()?)
            }
            TypeDefKind::Flags(it) => {
                Shape::Flags(it.flags.iter().map(|flag| member(&flag.name, &flag.docs, None)).collect::<Result<_>>()?)
            }
            TypeDefKind::Resource if !matches!(self.resource(id)?, Type::Named(_)) => return Ok(None),
            TypeDefKind::Resource => {
                let interface = self.name(id)?.interface;
                let methods = self.own_methods(id).map(|method| self.function(&interface, method));
                let item = self.taken(id)?.map(item_of).transpose()?;
                Shape::Resource { methods: methods.collect::<Result<_>>()?, item }
            }
            other => bail!("the SDKs cannot name a {}", other.as_str()),
        }))
    }

    fn function(&self, interface: &str, function: &wit::Function) -> Result<Function> {
        let convert = |param: &str, ty: &wit::Type| {
            let ty = self.ty(ty).with_context(|| format!("in {interface}.{}", function.name));
            ty.map(|ty| match ty {
                Type::Outcome(of) if param.is_empty() => conventions::with_json(interface, param, *of),
                ty => conventions::with_json(interface, param, ty),
            })
        };
        let mut params = Vec::new();
        for param in function.params.iter().skip(function.kind.resource().is_some().into()) {
            let ty = convert(&param.name, &param.ty)?;
            let default = conventions::param_default(&ty);
            params.push(Member { name: param.name.clone(), docs: String::new(), ty, default });
        }
        let result = function.result.as_ref().map_or(Ok(Type::Unit), |ty| convert("", ty))?;
        Ok(Function { name: function.item_name().into(), docs: text(&function.docs), params, result })
    }

    fn ty(&self, ty: &wit::Type) -> Result<Type> {
        let integer = |bits, signed| Ok(Type::Integer { bits, signed });
        let id = match *ty {
            wit::Type::Bool => return Ok(Type::Bool),
            wit::Type::Char => return Ok(Type::Char),
            wit::Type::String => return Ok(Type::String),
            wit::Type::U8 => return integer(8, false),
            wit::Type::U16 => return integer(16, false),
            wit::Type::U32 => return integer(32, false),
            wit::Type::U64 => return integer(64, false),
            wit::Type::S32 => return integer(32, true),
            wit::Type::S64 => return integer(64, true),
            wit::Type::Id(id) => id,
            other => bail!("the SDKs cannot convert {other:?}"),
        };
        let definition = &self.0.types[id];
        Ok(match &definition.kind {
            TypeDefKind::Type(used @ wit::Type::Id(_)) => self.ty(used)?,
            TypeDefKind::Handle(Handle::Own(id) | Handle::Borrow(id)) => self.ty(&wit::Type::Id(*id))?,
            TypeDefKind::Resource => self.resource(id)?,
            _ if definition.name.is_some() => Type::Named(self.name(id)?),
            TypeDefKind::List(wit::Type::U8) => Type::Bytes,
            TypeDefKind::List(item) => match self.ty(item)? {
                Type::Tuple(pair) if pair == [Type::String, Type::String] => Type::Pairs,
                item => Type::List(item.into()),
            },
            TypeDefKind::Option(of) => Type::Option(self.ty(of)?.into()),
            TypeDefKind::Tuple(it) => Type::Tuple(it.types.iter().map(|ty| self.ty(ty)).collect::<Result<_>>()?),
            TypeDefKind::Result(it) => Type::Outcome(it.ok.as_ref().map_or(Ok(Type::Unit), |ok| self.ty(ok))?.into()),
            other => bail!("the SDKs cannot convert a {}", other.as_str()),
        })
    }

    fn resource(&self, id: TypeId) -> Result<Type> {
        let name = self.name(id)?;
        Ok(match self.taken(id)? {
            Some(outcome) if name.name.ends_with("-ticket") => Type::Ticket(outcome.into()),
            Some(taken) if self.own_methods(id).next().is_none() => Type::Stream(item_of(taken)?.into()),
            _ => Type::Named(name),
        })
    }

    /// What a resource's `take` gives when it succeeds.
    fn taken(&self, resource: TypeId) -> Result<Option<Type>> {
        let Some(take) = self.methods(resource).find(|method| method.item_name() == "take") else { return Ok(None) };
        if let Some(Type::Option(ready)) = take.result.as_ref().map(|ty| self.ty(ty)).transpose()?
            && let Type::Outcome(taken) = *ready
        {
            return Ok(Some(*taken));
        }
        bail!("{} does not give an option of a result", take.name)
    }

    fn methods(&self, resource: TypeId) -> impl Iterator<Item = &wit::Function> {
        let functions = self.0.interfaces.iter().flat_map(|(_, interface)| interface.functions.values());
        functions.filter(move |function| function.kind.resource() == Some(resource))
    }

    /// Those that the SDKs' tickets and streams do not hide.
    fn own_methods(&self, resource: TypeId) -> impl Iterator<Item = &wit::Function> {
        self.methods(resource).filter(|method| !["id", "take"].contains(&method.item_name()))
    }

    fn name(&self, id: TypeId) -> Result<Name> {
        let definition = &self.0.types[id];
        let TypeOwner::Interface(owner) = definition.owner else { bail!("a type is outside every interface") };
        let names = self.0.interfaces[owner].name.clone().zip(definition.name.clone());
        names.map(|(interface, name)| Name { interface, name }).context("a type has no name")
    }
}

fn item_of(taken: Type) -> Result<Type> {
    match taken {
        Type::Option(item) => Ok(*item),
        _ => bail!("a stream's `take` cannot say that it has ended; a ticket's name ends in `-ticket`"),
    }
}

fn text(docs: &Docs) -> String {
    docs.contents.clone().unwrap_or_default()
}

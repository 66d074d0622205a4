//! What a shell remembers from one command to the next. Copying it is cheap, since every subshell does.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::rc::Rc;

use brush_parser::ast::FunctionBody;

use crate::place::Place;
use crate::unknown::{FETCHED, NAME, VARIABLE};

#[derive(Clone, Default)]
pub struct Scope {
    pub cwd: String,
    /// Where the shell still is if the last `cd` failed and nothing checked.
    pub cwd_if_cd_failed: Option<String>,
    pub previous_cwd: Option<String>,
    pub pushed_folders: Rc<Vec<String>>,
    /// `$1` and on, where they are known.
    pub parameters: Option<Rc<[String]>>,
    pub exits_on_error: bool,
    /// The file that this shell is running, which is its `$0`.
    pub script: Option<Rc<str>>,
    /// Its variables are still those of the process that asks, but for what the line has set.
    pub has_askers_environment: bool,
    /// It stops at a variable that is not set, or has tested one.
    pub checks_variables: bool,
    /// `*` takes hidden files too.
    pub globs_hidden: bool,
    pub(super) functions: Rc<BTreeMap<String, Rc<FunctionBody>>>,
    variables: Rc<BTreeMap<String, Variable>>,
}

#[derive(Clone, PartialEq)]
struct Variable {
    /// Several for an array.
    values: Rc<[String]>,
    is_exported: bool,
}

impl Scope {
    pub fn new(cwd: String) -> Self {
        Self { cwd, ..Self::default() }
    }

    /// For a shell that this one starts.
    pub fn for_child(&self) -> Self {
        let exported = self.variables.iter().filter(|(_, variable)| variable.is_exported);
        let variables = Rc::new(exported.map(|(name, variable)| (name.clone(), variable.clone())).collect());
        Self {
            variables,
            cwd_if_cd_failed: self.cwd_if_cd_failed.clone(),
            script: self.script.clone(),
            has_askers_environment: self.has_askers_environment,
            ..Self::new(self.cwd.clone())
        }
    }

    pub fn size(&self) -> usize {
        self.variables.len() + self.functions.len() + self.pushed_folders.len()
    }

    pub fn set(&mut self, name: &str, values: Vec<String>) {
        let is_exported = self.variables.get(name).is_some_and(|variable| variable.is_exported);
        Rc::make_mut(&mut self.variables).insert(name.into(), Variable { values: values.into(), is_exported });
    }

    /// Whether the line has set it.
    pub fn has(&self, name: &str) -> bool {
        self.variables.contains_key(name)
    }

    pub fn export(&mut self, name: &str) {
        if let Some(variable) = Rc::make_mut(&mut self.variables).get_mut(name) {
            variable.is_exported = true;
        }
    }

    pub fn names_starting<'a>(&'a self, start: &'a str) -> impl Iterator<Item = &'a str> {
        let from = self.variables.range::<str, _>((Bound::Included(start), Bound::Unbounded));
        from.map(|(name, _)| name.as_str()).take_while(move |name| name.starts_with(start))
    }

    /// `None` if only the real shell knows.
    pub fn get(&self, name: &str, place: &Place) -> Option<Vec<String>> {
        if let Some(variable) = self.variables.get(name) {
            return Some(variable.values.to_vec());
        }
        let value = match name {
            "@" | "*" => return self.parameters.as_deref().map(<[String]>::to_vec),
            "HOME" | "ZDOTDIR" => place.home.clone(),
            "PWD" => self.cwd.clone(),
            "0" | "BASH_SOURCE" => self.script.as_deref()?.into(),
            "OLDPWD" => self.previous_cwd.clone()?,
            "TMPDIR" => "/tmp".into(),
            "XDG_CONFIG_HOME" => place.with_home("~/.config"),
            "LOCKPANE_HOME" => place.lockpane.first()?.clone(),
            "SHELL" | "BASH" => "/bin/sh".into(),
            "USER" | "LOGNAME" if place.home.starts_with("/home/") => crate::place::file_name(&place.home).into(),
            "PPID" => "PPID".into(),
            "$" | "!" | "?" | "#" | "RANDOM" | "UID" | "USER" | "LOGNAME" | "HOSTNAME" => NAME.into(),
            _ => {
                let index = name.parse::<usize>().ok()?.checked_sub(1)?;
                self.parameters.as_ref()?.get(index).cloned().unwrap_or_default()
            }
        };
        Some(vec![value])
    }

    /// After commands that may not have run: what they changed is no longer known.
    pub fn doubt_variables_since(&mut self, before: &Self) {
        if Rc::ptr_eq(&self.variables, &before.variables) {
            return;
        }
        for (name, variable) in Rc::make_mut(&mut self.variables) {
            let is_fetched = variable.values.iter().any(|value| value.contains(FETCHED));
            if !is_fetched && before.variables.get(name).is_none_or(|old| old.values != variable.values) {
                variable.values = [VARIABLE.to_string()].into();
            }
        }
    }

    /// The same, and of the two folders that the shell may be in, it keeps the one where more can go wrong.
    pub fn doubt_since(&mut self, before: Self, place: &Place) {
        self.doubt_variables_since(&before);
        if before.cwd != self.cwd && !place.is_in_project(&before.cwd) {
            self.cwd = before.cwd;
        } else if before.cwd != self.cwd {
            self.cwd_if_cd_failed = Some(before.cwd);
        }
    }
}

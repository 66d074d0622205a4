//! Visits every command in a script, in order. Each step takes what is on standard input and returns what it prints.
//!
//! Invariant: every branch is visited, whatever its condition, and so is a function that nothing calls.

use std::mem;
use std::rc::Rc;

use brush_parser::ast::{
    self, AndOr, AssignmentName, AssignmentValue, Command, CommandPrefixOrSuffixItem as Item, CompoundCommand,
    ExtendedTestExpr, IoFileRedirectKind as Kind, IoFileRedirectTarget as Target, IoRedirect,
};

use crate::line::Line;
use crate::place::{file_name, is_everything};
use crate::rules::Access;
use crate::unknown::{NAME, OUTPUT, VARIABLE};

/// Where a command's input comes from and its output goes.
struct Streams {
    input: String,
    /// Each file that standard output goes to, and whether it is appended to.
    files: Vec<(String, bool)>,
    /// The process substitutions that it goes to.
    readers: Vec<ast::CompoundList>,
}

impl Streams {
    fn new(input: &str) -> Self {
        Self { input: input.to_owned(), files: Vec::new(), readers: Vec::new() }
    }
}

impl Line<'_> {
    /// Judges a script in the present shell.
    pub fn script(&mut self, text: &str, input: &str) -> String {
        self.nested(text.len(), |line| match super::parse(text) {
            Ok(program) => program.complete_commands.iter().map(|list| line.list(list, input)).collect(),
            Err(fault) => {
                line.fault(fault);
                OUTPUT.into()
            }
        })
    }

    /// Judges a script and what it leaves behind: its traps, and functions that a later line could call.
    pub fn whole_script(&mut self, text: &str, input: &str) -> String {
        let outer = (mem::take(&mut self.traps), mem::take(&mut self.uncalled));
        let output = self.script(text, input);
        for trap in mem::take(&mut self.traps) {
            self.script(&trap, "");
        }
        while let Some((name, body)) = self.uncalled.pop() {
            self.in_subshell(|line| line.call(&name, &body, None, ""));
        }
        (self.traps, self.uncalled) = outer;
        output
    }

    pub fn in_subshell<T>(&mut self, inside: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.scope.clone();
        self.spend(outer.size() * Self::WORD_COST);
        let result = inside(self);
        self.scope = outer;
        result
    }

    fn perhaps(&mut self, inside: impl FnOnce(&mut Self) -> String) -> String {
        let before = self.scope.clone();
        self.spend(before.size() * Self::WORD_COST);
        let output = inside(self);
        self.scope.doubt_since(before, &self.place);
        output
    }

    fn list(&mut self, list: &ast::CompoundList, input: &str) -> String {
        let each = |ast::CompoundListItem(chain, separator): &ast::CompoundListItem| match separator {
            ast::SeparatorOperator::Async => self.in_subshell(|line| line.forking(|line| line.chain(chain, input))),
            ast::SeparatorOperator::Sequence => self.chain(chain, input),
        };
        list.0.iter().map(each).collect()
    }

    fn chain(&mut self, chain: &ast::AndOrList, input: &str) -> String {
        let started_in = self.scope.cwd.clone();
        let mut output = self.pipeline(&chain.first, input);
        let certain = self.scope.clone();
        for next in &chain.additional {
            output += &match next {
                AndOr::And(pipeline) => self.pipeline(pipeline, input),
                AndOr::Or(pipeline) => self.perhaps(|line| line.pipeline(pipeline, input)),
            };
        }
        self.scope.doubt_variables_since(&certain);
        let is_checked = self.scope.exits_on_error || matches!(chain.additional.last(), Some(AndOr::Or(_)));
        let is_plain = matches!(chain.first.seq[..], [Command::Simple(_)]);
        if self.scope.cwd != started_in && is_plain && !is_checked {
            self.scope.cwd_if_cd_failed = Some(started_in);
        }
        output
    }

    fn pipeline(&mut self, pipeline: &ast::Pipeline, input: &str) -> String {
        match &pipeline.seq[..] {
            [only] => self.command(only, input),
            several => several.iter().fold(input.to_owned(), |input, command| {
                self.in_subshell(|line| line.forking(|line| line.command(command, &input)))
            }),
        }
    }

    fn forking(&mut self, inside: impl FnOnce(&mut Self) -> String) -> String {
        self.forks += 1;
        let output = inside(self);
        self.forks -= 1;
        output
    }

    fn command(&mut self, command: &Command, input: &str) -> String {
        if !self.spend(Self::WORD_COST + input.len()) {
            return String::new();
        }
        match command {
            Command::Simple(simple) => self.simple(simple, input),
            Command::Compound(compound, redirects) => {
                self.redirected(redirects.as_ref(), input, |line, input| line.compound(compound, input))
            }
            Command::ExtendedTest(test, redirects) => {
                self.redirected(redirects.as_ref(), input, |line, _| line.test(&test.expr))
            }
            Command::Function(ast::FunctionDefinition { fname, body }) => {
                let body = Rc::new(body.clone());
                Rc::make_mut(&mut self.scope.functions).insert(fname.value.clone(), body.clone());
                self.uncalled.push((fname.value.clone(), body));
                String::new()
            }
        }
    }

    fn compound(&mut self, compound: &CompoundCommand, input: &str) -> String {
        match compound {
            CompoundCommand::BraceGroup(group) => self.list(&group.list, input),
            CompoundCommand::Subshell(subshell) => self.in_subshell(|line| line.list(&subshell.list, input)),
            CompoundCommand::Coprocess(coprocess) => self.in_subshell(|line| line.command(&coprocess.body, "")),
            CompoundCommand::Arithmetic(arithmetic) => {
                self.expand_here_document(&arithmetic.expr.value);
                String::new()
            }
            CompoundCommand::ArithmeticForClause(clause) => {
                for part in [&clause.initializer, &clause.condition, &clause.updater].into_iter().flatten() {
                    self.expand_here_document(&part.value);
                }
                if let Some((counter, _)) = clause.initializer.as_ref().and_then(|first| first.value.split_once('=')) {
                    self.scope.set(counter.trim(), vec![NAME.into()]);
                }
                self.perhaps(|line| line.list(&clause.body.list, input))
            }
            CompoundCommand::ForClause(clause) => self.for_loop(clause, input),
            CompoundCommand::WhileClause(clause) | CompoundCommand::UntilClause(clause) => {
                self.list(&clause.0, input) + &self.perhaps(|line| line.list(&clause.1.list, input))
            }
            CompoundCommand::IfClause(clause) => {
                let mut output = self.list(&clause.condition, input);
                output += &self.perhaps(|line| line.list(&clause.then, input));
                for other in clause.elses.iter().flatten() {
                    let lists = other.condition.iter().chain([&other.body]);
                    output += &self.perhaps(|line| lists.map(|list| line.list(list, input)).collect());
                }
                output
            }
            CompoundCommand::CaseClause(clause) => {
                for word in clause.cases.iter().flat_map(|case| &case.patterns).chain([&clause.value]) {
                    self.expand_unsplit(&word.value);
                }
                let bodies = clause.cases.iter().filter_map(|case| case.cmd.as_ref());
                bodies.map(|body| self.perhaps(|line| line.list(body, input))).collect()
            }
        }
    }

    fn for_loop(&mut self, clause: &ast::ForClauseCommand, input: &str) -> String {
        let mut values: Vec<String> = match &clause.values {
            Some(words) => words.iter().flat_map(|word| self.expand(&word.value)).collect(),
            None => self.expand("\"$@\""),
        };
        if values.is_empty() {
            values.push(VARIABLE.into());
        }
        let each = |value: String| {
            // One file at a time, so `${file%.zip}` of `*.zip` is not everything.
            let is_some_files = !is_everything(file_name(&value));
            let value = if is_some_files { value.replace('*', NAME.encode_utf8(&mut [0; 4])) } else { value };
            self.scope.set(&clause.variable_name, vec![value]);
            self.list(&clause.body.list, input)
        };
        values.into_iter().map(each).collect()
    }

    fn test(&mut self, test: &ExtendedTestExpr) -> String {
        let mut pending = vec![test];
        while let Some(test) = pending.pop() {
            match test {
                ExtendedTestExpr::And(left, right) | ExtendedTestExpr::Or(left, right) => {
                    pending.extend([&**left, right])
                }
                ExtendedTestExpr::Not(inner) | ExtendedTestExpr::Parenthesized(inner) => pending.push(inner),
                ExtendedTestExpr::UnaryTest(_, word) => drop(self.expand_unsplit(&word.value)),
                ExtendedTestExpr::BinaryTest(_, left, right) => {
                    self.expand_unsplit(&left.value);
                    self.expand_unsplit(&right.value);
                }
            }
        }
        String::new()
    }

    fn simple(&mut self, command: &ast::SimpleCommand, input: &str) -> String {
        let prefix = command.prefix.iter().flat_map(|prefix| &prefix.0);
        let mut streams = Streams::new(input);
        let mut words = command.word_or_name.as_ref().map(|name| self.expand(&name.value)).unwrap_or_default();
        let declares = ["export", "local", "declare", "typeset", "readonly"];
        let declares = words.first().is_some_and(|name| declares.contains(&name.as_str()));
        for item in command.suffix.iter().flat_map(|suffix| &suffix.0) {
            match item {
                Item::AssignmentWord(assignment, _) if declares => words.push(self.assign(assignment)),
                Item::Word(word) | Item::AssignmentWord(_, word) => words.extend(self.expand(&word.value)),
                Item::IoRedirect(redirect) => self.redirect(redirect, &mut streams),
                Item::ProcessSubstitution(_, subshell) => {
                    let output = self.in_subshell(|line| line.list(&subshell.list, input));
                    words.push(self.pipe_holding(output));
                }
            }
        }
        let mut assignments = Vec::new();
        for item in prefix {
            match item {
                Item::IoRedirect(redirect) => self.redirect(redirect, &mut streams),
                Item::AssignmentWord(assignment, _) => assignments.push(assignment),
                Item::Word(_) | Item::ProcessSubstitution(..) => {}
            }
        }
        let output = if words.is_empty() {
            assignments.into_iter().for_each(|assignment| drop(self.assign(assignment)));
            // As in `$(< file)`.
            if streams.input == input { String::new() } else { streams.input.clone() }
        } else if assignments.is_empty() {
            self.call_or_run(&words, &streams.input)
        } else {
            let outer = self.scope.clone();
            let names: Vec<_> = assignments.into_iter().map(|assignment| self.assign(assignment)).collect();
            names.iter().for_each(|name| self.scope.export(name));
            let output = self.call_or_run(&words, &streams.input);
            for name in names {
                self.scope.set(&name, outer.get(&name, &self.place).unwrap_or_else(|| vec![VARIABLE.into()]));
            }
            output
        };
        self.deliver(output, streams)
    }

    /// Returns the variable's name.
    fn assign(&mut self, assignment: &ast::Assignment) -> String {
        let (name, is_element) = match &assignment.name {
            AssignmentName::VariableName(name) => (name, false),
            AssignmentName::ArrayElementName(name, _) => (name, true),
        };
        let old = (assignment.append || is_element).then(|| self.scope.get(name, &self.place));
        let mut values = old.map(|old| old.unwrap_or_else(|| vec![VARIABLE.into()])).unwrap_or_default();
        match &assignment.value {
            AssignmentValue::Scalar(word) => {
                let start = values.pop_if(|_| !is_element).unwrap_or_default();
                values.push(start + &self.expand_unsplit(&word.value));
            }
            AssignmentValue::Array(items) => items.iter().for_each(|(_, word)| values.extend(self.expand(&word.value))),
        }
        self.set_variable(name, values);
        name.clone()
    }

    fn call_or_run(&mut self, words: &[String], input: &str) -> String {
        match self.scope.functions.get(&words[0]).cloned() {
            Some(body) => self.call(&words[0], &body, Some(words[1..].into()), input),
            None => {
                let name = &words[0];
                let is_known = name.contains('/') || self.installed.contains(name) || self.programs.builtins.has(name);
                self.may_have_moved |= !is_known && !self.is_guessing;
                self.run(words, input)
            }
        }
    }

    fn call(
        &mut self,
        name: &str,
        body: &Rc<ast::FunctionBody>,
        parameters: Option<Rc<[String]>>,
        input: &str,
    ) -> String {
        if let Some((_, forks)) = self.calls.iter().find(|(called, _)| called == name) {
            if self.forks > *forks {
                self.raise("fork-bomb", name);
            }
            return OUTPUT.into();
        }
        self.uncalled.retain(|(_, other)| !Rc::ptr_eq(other, body));
        self.calls.push((name.to_owned(), self.forks));
        let outer = mem::replace(&mut self.scope.parameters, parameters);
        let output = self.nested(self.uncalled.len(), |line| {
            line.redirected(body.1.as_ref(), input, |line, input| line.compound(&body.0, input))
        });
        self.scope.parameters = outer;
        self.calls.pop();
        output
    }

    fn redirected(
        &mut self,
        redirects: Option<&ast::RedirectList>,
        input: &str,
        inside: impl FnOnce(&mut Self, &str) -> String,
    ) -> String {
        let mut streams = Streams::new(input);
        redirects.iter().flat_map(|list| &list.0).for_each(|redirect| self.redirect(redirect, &mut streams));
        let output = inside(self, &streams.input);
        self.deliver(output, streams)
    }

    fn redirect(&mut self, redirect: &IoRedirect, streams: &mut Streams) {
        let (word, is_output, appends) = match redirect {
            IoRedirect::HereString(_, word) => return streams.input = self.expand_unsplit(&word.value) + "\n",
            IoRedirect::HereDocument(_, here) if here.requires_expansion => {
                return streams.input = self.expand_here_document(&here.doc.value);
            }
            IoRedirect::HereDocument(_, here) => return streams.input.clone_from(&here.doc.value),
            IoRedirect::File(_, _, Target::Fd(_)) => return,
            IoRedirect::File(_, Kind::Read, Target::ProcessSubstitution(_, subshell)) => {
                return streams.input = self.in_subshell(|line| line.list(&subshell.list, &streams.input));
            }
            IoRedirect::File(_, _, Target::ProcessSubstitution(_, subshell)) => {
                return streams.readers.push(subshell.list.clone());
            }
            IoRedirect::File(
                _,
                Kind::Read | Kind::DuplicateInput,
                Target::Filename(word) | Target::Duplicate(word),
            ) => {
                for path in self.expand(&word.value) {
                    self.access(Access::Read, &path);
                    streams.input = self.content_of(&path).unwrap_or_else(|| OUTPUT.into());
                }
                return;
            }
            IoRedirect::File(fd, kind, Target::Filename(word) | Target::Duplicate(word)) => {
                (word, matches!(fd, None | Some(1)), matches!(kind, Kind::Append))
            }
            IoRedirect::OutputAndError(word, appends) => (word, true, *appends),
        };
        for path in self.expand(&word.value) {
            self.access(Access::Write, &path);
            if is_output {
                streams.files.push((path, appends));
            }
        }
    }

    fn deliver(&mut self, output: String, streams: Streams) -> String {
        for reader in &streams.readers {
            self.in_subshell(|line| line.list(reader, &output));
        }
        for (path, appends) in &streams.files {
            let before = if *appends { self.content_of(path).unwrap_or_default() } else { String::new() };
            self.remember(path, before + &output);
        }
        if streams.files.is_empty() && self.spend(output.len()) { output } else { String::new() }
    }
}

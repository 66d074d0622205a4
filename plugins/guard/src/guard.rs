//! Judges one request by the floor, the person's rules and a repository's.

use std::mem;

use crate::disk::{Blind, Disk, Inspect};
use crate::facts::Facts;
use crate::judge::{Finding, Judge};
use crate::line::Line;
use crate::loss::Change;
use crate::place::{Context, Place, RunsFirst};
use crate::programs::Programs;
use crate::rules::{Access, Rule, Verdict, parse_floor, program_name};
use crate::scratch::Scratch;
use crate::shell::{Fault, MAX_SCRIPT_BYTES, has_history_expansion};
use crate::sources::Source;
use crate::{effects, paths, shell, tools, unknown};

/// Pagers and editors end on these, and leave the rest of the line to the shell.
const QUIT_KEYS: [&str; 4] = ["q", "Q", "ZZ", "ZQ"];

/// In the order in which they are tried, so the more telling reason comes first.
const FLOOR: [&str; 5] = [
    include_str!("../rules/shell.toml"),
    include_str!("../rules/files.toml"),
    include_str!("../rules/git.toml"),
    include_str!("../rules/machine.toml"),
    include_str!("../rules/services.toml"),
];

pub struct Guard {
    floor: Vec<Rule>,
    programs: Programs,
    facts: Facts,
}

/// What the guard knows beyond the request itself.
pub struct Sight<'a> {
    pub inspect: &'a dyn Inspect,
    /// What the asking pane has made before. What this request would make is added.
    pub scratch: &'a mut Scratch,
}

impl Default for Guard {
    fn default() -> Self {
        Self {
            floor: FLOOR.into_iter().flat_map(parse_floor).collect(),
            programs: Programs::built_in(),
            facts: Facts::built_in(),
        }
    }
}

impl Guard {
    /// Judges a request by its text alone.
    pub fn judge(&self, action: &str, resource: &str, context: &Context, sources: &[&Source]) -> Finding {
        self.judge_seeing(
            action,
            resource,
            context,
            sources,
            Sight { inspect: &Blind, scratch: &mut Scratch::default() },
        )
    }

    /// `resource` is a command line for `execute`, a path for `read` and `write`, and a call for `use-tool`.
    pub fn judge_seeing(
        &self,
        action: &str,
        resource: &str,
        context: &Context,
        sources: &[&Source],
        sight: Sight,
    ) -> Finding {
        let added: Vec<&Rule> = sources.iter().flat_map(|source| source.rules()).collect();
        let disk = Disk::new(sight.inspect);
        let line = &mut self.new_line(&added, &disk, context);
        line.scratch = mem::take(sight.scratch);
        // Most of a long call is content, which is not parsed as a script is.
        if resource.len() > MAX_SCRIPT_BYTES && action != "use-tool" {
            line.fault(Fault::TooLong);
        } else {
            let resource = unknown::clean(resource);
            match action {
                "execute" if context.typed => self.judge_typed(line, &resource, context),
                "execute" => judge_script(line, &resource),
                // An agent's search can name its files with a pattern such as `*.{pem,key}`.
                "read" => {
                    let choices = shell::expand_braces(line, &resource);
                    for path in choices.iter().map(String::as_str).filter(|it| *it != &*resource).chain([&*resource]) {
                        paths::access(line, Access::Read, &line.place.with_home(path));
                    }
                }
                "use-tool" => tools::use_tool(line, &resource),
                "write" => paths::destroy(line, Change::Rewrite, &line.place.with_home(&resource)),
                _ => {}
            }
        }
        if let Some(mistake) = sources.iter().find_map(|source| source.mistake()) {
            line.judge.is_excused = false;
            line.raise("broken-rules", mistake);
        }
        *sight.scratch = mem::take(&mut line.scratch);
        let is_recoverable = line.tally.is_recoverable();
        let mut finding = line.judge.finding().unwrap_or_else(|| Finding {
            verdict: Verdict::Allow,
            rule: "no-objection".into(),
            reason: if is_recoverable {
                "This destroys work that undo can bring back"
            } else {
                "No rule objects to this"
            }
            .into(),
            recoverable: None,
        });
        if finding.verdict == Verdict::Allow {
            finding.recoverable = is_recoverable.then_some(true);
        }
        if finding.verdict == Verdict::Ask && self.is_waived(&finding.rule, context) {
            finding.verdict = Verdict::Allow;
        }
        finding
    }

    fn new_line<'a>(&'a self, added: &'a [&'a Rule], disk: &'a Disk<'a>, context: &Context) -> Line<'a> {
        let (judge, place) = (Judge::new(&self.floor, added, &self.facts), Place::new(context, &self.programs));
        let mut line = Line::new(judge, &self.programs, &self.facts, disk, place, &context.cwd);
        line.judge.in_sandbox = context.sandbox.as_ref().map(|sandbox| sandbox.has_own_git_folder);
        // A line that is typed into a pane, or started by a plugin, runs with variables that the guard cannot see.
        line.scope.has_askers_environment = !context.typed && context.plugin.is_none();
        line
    }

    /// Whether a rule's question is left out because a plugin answers for the command. A process runs out of sight,
    /// so the person's own rules and a repository's still ask about one.
    fn is_waived(&self, rule: &str, context: &Context) -> bool {
        let is_built_in = self.floor.iter().any(|built_in| built_in.id == rule);
        // Rules that cannot be read may have denied it.
        context.vouched && rule != "broken-rules" && (is_built_in || context.plugin.is_none())
    }

    fn may_move(&self, first: &RunsFirst, context: &Context, job_may_be_shell: bool) -> bool {
        let disk = Disk::new(&Blind);
        let mut earlier = self.new_line(&[], &disk, context);
        earlier.installed = &first.programs;
        shell::whole_script(&mut earlier, &unknown::clean(&first.script), "");
        if job_may_be_shell {
            earlier.is_guessing = true;
            unknown::clean(&first.read_by_job)
                .lines()
                .for_each(|typed| drop(shell::whole_script(&mut earlier, typed, "")));
        }
        first.has_unseen || earlier.may_have_moved
    }

    fn judge_typed(&self, line: &mut Line, text: &str, context: &Context) {
        let program = program_name(context.program.as_deref().unwrap_or_default());
        let is_screen = self.programs.screen_programs.has(program);
        let is_client = self.programs.database_clients.has(program);
        let is_interpreter = self.programs.interpreter.iter().any(|each| each.names.has(program));
        if is_client {
            effects::read_statements(line, text);
        } else if is_interpreter {
            effects::read_code(line, text);
        }
        // Code runs in its interpreter's folder, wherever the shell goes afterwards.
        let may_be_shell = !is_screen && !is_client && !is_interpreter;
        line.is_adrift = self.programs.remote_shells.has(program)
            || context.runs_first.as_ref().is_some_and(|first| self.may_move(first, context, may_be_shell));
        if !may_be_shell {
            // These have a shell escape, and what they leave unread goes to the shell after them.
            line.is_guessing = true;
            for typed in text.lines() {
                shell::whole_script(line, typed.trim_start_matches([':', '!', '\\', '%', ' ']), "");
                if let Some(after_quitting) =
                    QUIT_KEYS.iter().find_map(|key| typed.strip_prefix(key)).filter(|_| is_screen)
                {
                    shell::whole_script(line, after_quitting, "");
                    // The shell would do the editing, not the screen program.
                    if context.uncertain {
                        line.raise("uncertain-line", "");
                    }
                }
            }
        } else if context.may_be_prose {
            line.is_guessing = true;
            shell::whole_script(line, text, "");
            // A slip of syntax in one line does not keep a shell from running those before it.
            text.lines().filter(|typed| *typed != text).for_each(|typed| drop(shell::whole_script(line, typed, "")));
        } else {
            judge_script(line, text);
            if has_history_expansion(text) {
                line.raise("history-expansion", "");
            }
        }
        if context.uncertain && !is_screen {
            line.raise("uncertain-line", "");
        }
    }
}

fn judge_script(line: &mut Line, text: &str) {
    if shell::whole_script(line, text, "").contains(unknown::SECRET) {
        line.raise("print-secret-variable", "");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_floor_only_asks_and_each_rule_has_a_name_of_its_own() {
        let floor = Guard::default().floor;
        for (index, rule) in floor.iter().enumerate() {
            assert_eq!(rule.verdict, Verdict::Ask, "{}", rule.id);
            assert!(floor[..index].iter().all(|earlier| earlier.id != rule.id), "{} is there twice", rule.id);
        }
    }
}

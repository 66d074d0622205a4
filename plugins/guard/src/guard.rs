//! Judges one request by the floor, the person's rules and a repository's.

use crate::line::{Finding, Line};
use crate::place::{Context, Place, RunsFirst};
use crate::programs::Programs;
use crate::rules::{Access, Rule, Verdict, parse_floor, program_name};
use crate::shell::{Fault, MAX_SCRIPT_BYTES, has_history_expansion};
use crate::sources::Source;
use crate::unknown;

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
}

impl Default for Guard {
    fn default() -> Self {
        Self { floor: FLOOR.into_iter().flat_map(parse_floor).collect(), programs: Programs::built_in() }
    }
}

impl Guard {
    /// `resource` is a command line for `execute`, a path for `read` and `write`, and a call for `use-tool`.
    pub fn judge(&self, action: &str, resource: &str, context: &Context, sources: &[&Source]) -> Finding {
        let added: Vec<&Rule> = sources.iter().flat_map(|source| source.rules()).collect();
        let mut line =
            Line::new(&self.floor, &added, &self.programs, Place::new(context, &self.programs), &context.cwd);
        // Most of a long call is content, which is not parsed as a script is.
        if resource.len() > MAX_SCRIPT_BYTES && action != "use-tool" {
            line.fault(Fault::TooLong);
        } else {
            let resource = unknown::clean(resource);
            match action {
                "execute" if context.typed => self.judge_typed(&mut line, &resource, context),
                "execute" => drop(line.whole_script(&resource, "")),
                // An agent's search can name its files with a pattern such as `*.{pem,key}`.
                "read" => {
                    let choices = line.expand_braces(&resource);
                    for path in choices.iter().map(String::as_str).filter(|it| *it != &*resource).chain([&*resource]) {
                        line.access(Access::Read, &line.place.with_home(path));
                    }
                }
                "use-tool" => line.use_tool(&resource),
                "write" => line.access(Access::Write, &line.place.with_home(&resource)),
                _ => {}
            }
        }
        if let Some(mistake) = sources.iter().find_map(|source| source.mistake()) {
            line.is_excused = false;
            line.raise("broken-rules", mistake);
        }
        let mut finding = line.finish().unwrap_or_else(|| Finding {
            verdict: Verdict::Allow,
            rule: "no-objection".into(),
            reason: "No rule objects to this".into(),
        });
        if finding.verdict == Verdict::Ask && self.is_waived(&finding.rule, context) {
            finding.verdict = Verdict::Allow;
        }
        finding
    }

    /// Whether a rule's question is left out because a plugin answers for the command. A process runs out of sight,
    /// so the person's own rules and a repository's still ask about one.
    fn is_waived(&self, rule: &str, context: &Context) -> bool {
        let is_built_in = self.floor.iter().any(|built_in| built_in.id == rule);
        // Rules that cannot be read may have denied it.
        context.vouched && rule != "broken-rules" && (is_built_in || context.plugin.is_none())
    }

    fn may_move(&self, first: &RunsFirst, context: &Context, job_may_be_shell: bool) -> bool {
        let mut earlier =
            Line::new(&self.floor, &[], &self.programs, Place::new(context, &self.programs), &context.cwd);
        earlier.installed = &first.programs;
        earlier.whole_script(&unknown::clean(&first.script), "");
        if job_may_be_shell {
            earlier.is_guessing = true;
            unknown::clean(&first.read_by_job).lines().for_each(|typed| drop(earlier.whole_script(typed, "")));
        }
        first.has_unseen || earlier.may_have_moved
    }

    fn judge_typed(&self, line: &mut Line, text: &str, context: &Context) {
        let program = program_name(context.program.as_deref().unwrap_or_default());
        let is_screen = self.programs.screen_programs.has(program);
        let is_client = self.programs.database_clients.has(program);
        let is_interpreter = self.programs.interpreter.iter().any(|each| each.names.has(program));
        if is_client {
            line.read_statements(text);
        } else if is_interpreter {
            line.read_code(text);
        }
        // Code runs in its interpreter's folder, wherever the shell goes afterwards.
        let may_be_shell = !is_screen && !is_client && !is_interpreter;
        line.is_adrift = self.programs.remote_shells.has(program)
            || context.runs_first.as_ref().is_some_and(|first| self.may_move(first, context, may_be_shell));
        if !may_be_shell {
            // These have a shell escape, and what they leave unread goes to the shell after them.
            line.is_guessing = true;
            for typed in text.lines() {
                line.whole_script(typed.trim_start_matches([':', '!', '\\', '%', ' ']), "");
                if let Some(after_quitting) =
                    QUIT_KEYS.iter().find_map(|key| typed.strip_prefix(key)).filter(|_| is_screen)
                {
                    line.whole_script(after_quitting, "");
                    // The shell would do the editing, not the screen program.
                    if context.uncertain {
                        line.raise("uncertain-line", "");
                    }
                }
            }
        } else if context.may_be_prose {
            line.is_guessing = true;
            line.whole_script(text, "");
            // A slip of syntax in one line does not keep a shell from running those before it.
            text.lines().filter(|typed| *typed != text).for_each(|typed| drop(line.whole_script(typed, "")));
        } else {
            line.whole_script(text, "");
            if has_history_expansion(text) {
                line.raise("history-expansion", "");
            }
        }
        if context.uncertain && !is_screen {
            line.raise("uncertain-line", "");
        }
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

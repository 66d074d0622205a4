//! Expands a word as a shell would: quotes, `~`, variables and substitutions. Globs are left for paths to deal with.

use super::{braces, scan, walk};
use crate::environment;
use crate::line::Line;
use crate::rules::wildcard;
use crate::unknown::{NAME, VARIABLE};

/// Trimming by a pattern tries every length, so a longer value counts as unknown.
const MAX_TRIMMED_BYTES: usize = 256;

#[derive(Clone, Copy, PartialEq)]
enum Quoting {
    /// What is substituted is split at blanks.
    Bare,
    /// As in an assignment: quotes count, but nothing is split.
    Unsplit,
    Double,
    HereDocument,
}

#[derive(Default)]
struct Fields {
    done: Vec<String>,
    open: Option<String>,
}

impl Fields {
    fn push(&mut self, text: &str) {
        self.open.get_or_insert_default().push_str(text);
    }

    fn end(&mut self) {
        self.done.extend(self.open.take());
    }

    fn substitute(&mut self, values: &[String], quoting: Quoting) {
        for (index, value) in values.iter().enumerate() {
            if index > 0 {
                self.end();
            }
            if quoting != Quoting::Bare {
                self.push(value);
                continue;
            }
            for (index, part) in value.split([' ', '\t', '\n']).enumerate() {
                if index > 0 {
                    self.end();
                }
                if !part.is_empty() {
                    self.push(part);
                }
            }
        }
    }

    fn finish(mut self) -> Vec<String> {
        self.end();
        self.done
    }
}

pub(super) fn expand(line: &mut Line, word: &str) -> Vec<String> {
    let mut fields = Fields::default();
    for word in braces::expand_braces(line, word) {
        expand_into(line, &mut fields, &word, Quoting::Bare);
        fields.end();
    }
    fields.finish()
}

pub(super) fn expand_unsplit(line: &mut Line, word: &str) -> String {
    expand_joined(line, word, Quoting::Unsplit)
}

pub(super) fn expand_here_document(line: &mut Line, text: &str) -> String {
    expand_joined(line, text, Quoting::HereDocument)
}

fn expand_joined(line: &mut Line, text: &str, quoting: Quoting) -> String {
    let mut fields = Fields::default();
    expand_into(line, &mut fields, text, quoting);
    fields.finish().join(" ")
}

fn expand_into(line: &mut Line, fields: &mut Fields, text: &str, quoting: Quoting) {
    let is_quoted = matches!(quoting, Quoting::Double | Quoting::HereDocument);
    let mut at = 0;
    while let Some(c) = text[at..].chars().next() {
        let rest = &text[at..];
        let starts_piece = match rest.as_bytes() {
            [b'`', ..] | [b'$', b'(' | b'{' | b'[', ..] | [b'$', b'\\', b'\n', ..] => true,
            [b'\'' | b'"', ..] | [b'$', b'\'', ..] => !is_quoted,
            _ => false,
        };
        at += match c {
            _ if starts_piece => match scan::end_of(rest, 0) {
                Ok(end) => {
                    expand_piece(line, fields, &rest[..end], quoting);
                    end
                }
                Err(fault) => return line.fault(fault),
            },
            '\\' => escape(fields, rest, quoting),
            '$' if !is_quoted && rest.starts_with("$\"") => 1,
            '$' if name_length(&rest[1..]) > 0 => {
                let length = if rest.as_bytes()[1].is_ascii_digit() { 1 } else { name_length(&rest[1..]) };
                substitute(line, fields, &environment::values(line, &rest[1..=length]), quoting);
                1 + length
            }
            '~' if !is_quoted && (at == 0 || text[..at].ends_with('=')) => tilde(line, fields, rest),
            _ => {
                fields.push(&rest[..c.len_utf8()]);
                c.len_utf8()
            }
        };
    }
}

fn expand_piece(line: &mut Line, fields: &mut Fields, piece: &str, quoting: Quoting) {
    let inside = |opener: usize| &piece[opener..piece.len() - 1];
    let values = match piece.as_bytes() {
        [b'\'', ..] => return fields.push(inside(1)),
        [b'$', b'\'', ..] => return fields.push(&unescape(inside(2))),
        [b'"', ..] => {
            if piece != "\"$@\"" {
                fields.push("");
            }
            return expand_into(line, fields, inside(1), Quoting::Double);
        }
        [b'$', b'{', b' ' | b'\t' | b'\n' | b'|', ..] => vec![substitution(line, inside(3))],
        [b'$', b'{', ..] => parameter(line, inside(2)),
        _ if !piece.contains(';') && (piece.starts_with("$[") || scan::is_arithmetic(piece)) => {
            expand_here_document(line, inside(2));
            vec![NAME.into()]
        }
        [b'`', ..] => vec![substitution(line, &inside(1).replace("\\`", "`").replace("\\$", "$"))],
        _ => vec![substitution(line, inside(2))],
    };
    substitute(line, fields, &values, quoting);
}

fn substitute(line: &mut Line, fields: &mut Fields, values: &[String], quoting: Quoting) {
    if line.spend(values.iter().map(|value| value.len() + 1).sum()) {
        fields.substitute(values, quoting);
    }
}

fn substitution(line: &mut Line, script: &str) -> String {
    let output = walk::in_subshell(line, |line| walk::walk_script(line, script, ""));
    output.trim_end_matches('\n').to_owned()
}

fn tilde(line: &mut Line, fields: &mut Fields, text: &str) -> usize {
    let after = text[1..].trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "._-+".contains(c));
    if !after.is_empty() && !after.starts_with('/') {
        fields.push("~");
        return 1;
    }
    let user = &text[1..text.len() - after.len()];
    let variable = |name| line.scope.get(name, &line.place).map_or(VARIABLE.into(), |values| values.concat());
    let folder = match user {
        "" => variable("HOME"),
        "+" => variable("PWD"),
        "-" => variable("OLDPWD"),
        "root" => "/root".into(),
        _ => format!("/home/{user}"),
    };
    fields.push(&folder);
    1 + user.len()
}

/// What is between `${` and `}`.
fn parameter(line: &mut Line, inside: &str) -> Vec<String> {
    let (name, mut operation) = inside.split_at(name_length(inside));
    let mut values = environment::known(line, name);
    if let Some((index, after)) = operation.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        expand_here_document(line, index);
        if let Ok(index) = index.parse::<usize>() {
            values = values.map(|values| values.into_iter().skip(index).take(1).collect());
        }
        operation = after;
    }
    let after_colon = operation.strip_prefix(':').unwrap_or(operation);
    let operator = after_colon.chars().next().filter(|c| "-=?+#%".contains(*c));
    let is_greedy = operation.starts_with("##") || operation.starts_with("%%");
    let operand = expand_unsplit(line, &after_colon[usize::from(operator.is_some()) + usize::from(is_greedy)..]);
    let is_set = values.as_ref().is_some_and(|values| values.iter().any(|value| !value.is_empty()));
    match (operator, values) {
        (None, Some(values)) if operation.is_empty() => values,
        (Some('-' | '=' | '?'), Some(values)) if is_set => values,
        (Some('-' | '=' | '+'), _) if !operand.is_empty() => {
            if operator == Some('=') {
                line.scope.set(name, vec![operand.clone()]);
            }
            vec![operand]
        }
        // The shell stops if it is empty, which is the accident that this spelling is there to prevent.
        (Some('?'), _) => {
            line.scope.checks_variables = true;
            vec![NAME.into()]
        }
        (Some(side @ ('#' | '%')), Some(values)) => {
            values.iter().map(|value| trimmed(value, &operand, side == '#', is_greedy)).collect()
        }
        (None, None) if operation.is_empty() => vec![environment::stand_in(line, name)],
        _ if name == "#" => vec![NAME.into()],
        _ => vec![VARIABLE.into()],
    }
}

/// Of the variable's name that `text` starts with.
fn name_length(text: &str) -> usize {
    match text.bytes().take_while(|&byte| byte.is_ascii_alphanumeric() || byte == b'_').count() {
        0 => usize::from(text.starts_with(['@', '*', '#', '?', '$', '!', '-'])),
        length => length,
    }
}

fn escape(fields: &mut Fields, text: &str, quoting: Quoting) -> usize {
    let escapes = |c: &char| match quoting {
        Quoting::Double => "$`\\\n\"".contains(*c),
        Quoting::HereDocument => "$`\\\n".contains(*c),
        _ => true,
    };
    let Some(c) = text[1..].chars().next().filter(escapes) else {
        fields.push("\\");
        return 1;
    };
    if c != '\n' {
        fields.push(&text[1..=c.len_utf8()]);
    }
    1 + c.len_utf8()
}

fn trimmed(value: &str, pattern: &str, from_start: bool, is_greedy: bool) -> String {
    if value.len().max(pattern.len()) > MAX_TRIMMED_BYTES {
        return VARIABLE.into();
    }
    let cuts = (0..=value.len()).filter_map(|at| value.split_at_checked(at));
    let cuts = cuts.map(|(start, end)| if from_start { (start, end) } else { (end, start) });
    let kept = cuts.filter(|(removed, _)| wildcard::matches(pattern, removed)).map(|(_, kept)| kept);
    let kept = if is_greedy { kept.min_by_key(|kept| kept.len()) } else { kept.max_by_key(|kept| kept.len()) };
    kept.unwrap_or(value).to_owned()
}

/// The backslash escapes of `$'...'` and `printf`.
pub fn unescape(text: &str) -> String {
    let (mut plain, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once('\\') {
        plain.push_str(before);
        let (skip, radix, most) = match after.as_bytes().first() {
            Some(b'x') => (1, 16, 2),
            Some(b'u') => (1, 16, 4),
            Some(b'U') => (1, 16, 8),
            _ => (0, 8, 3),
        };
        let digits = after[skip..].chars().take(most).take_while(|c| c.is_digit(radix)).count();
        let number = u32::from_str_radix(&after[skip..skip + digits], radix).ok().and_then(char::from_u32);
        let (c, length) = match (number, after.chars().next()) {
            (Some(c), _) if crate::unknown::is_stand_in(c) => (char::REPLACEMENT_CHARACTER, skip + digits),
            (Some('\0'), _) => ('\n', skip + digits),
            (Some(c), _) => (c, skip + digits),
            (None, Some('n')) => ('\n', 1),
            (None, Some('t')) => ('\t', 1),
            (None, Some(c @ ('\\' | '\'' | '"'))) => (c, 1),
            (None, _) => ('\\', 0),
        };
        plain.push(c);
        rest = &after[length..];
    }
    plain + rest
}

//! Secrets that are known by what they are called: in assignments, headers, options, markup, queries and sentences.

use std::ops::Range;

use super::names::{self, Hint, is_bare, is_in_name};
use super::value::{Syntax, Value, rest_of_quoted, sample, value, value_if};
use super::{Found, is_among, is_blank, looks, run_end, run_start, shaped, sql, within};

/// How far a `value` may stand from the name that it belongs to, and how far back earlier words are read.
const REACH: usize = 160;

/// This fits the longest list of keys that anyone writes by hand.
const MAX_LIST_BYTES: usize = 4 << 10;

const SCHEMES: [&str; 9] = ["bearer", "basic", "token", "digest", "negotiate", "ntlm", "apikey", "key", "bot"];

/// The first words of `set NAME VALUE`, as shells, Dockerfiles and many tools' `config` spell it.
const SETTERS: [&str; 9] =
    ["set", "setx", "setenv", "env", "arg", "config", "define", "proxy_set_header", "add_header"];

/// These words follow "password" in a sentence, and are not passwords.
const ORDINARY_WORDS: &str = "a again also an and are as at auth authentication blank but by change correct empty \
    error failure field file for from has hash here in incorrect input invalid is length login long manager mismatch \
    must needed new no not now of ok on only or policy prompt reset right safe secret secure set short should still \
    strong the there this to too unknown valid was weak will with wrong your";

pub fn find(bytes: &[u8], is_unfinished: bool, found: &mut Found) {
    let (mut at, mut value_due_by) = (0, 0);
    while at < bytes.len() {
        if !is_in_name(bytes[at]) {
            at += if matches!(bytes[at..], [b'\\', b'n' | b'r' | b't', ..]) { 2 } else { 1 };
            continue;
        }
        let (start, end) = (at, run_end(bytes, at, is_in_name));
        let name = &bytes[start..end];
        let is_awaited = start < value_due_by && is_value_label(name);
        let hint = if is_awaited { Some(Hint::Secret) } else { names::hint(name) };
        let hint = hint.or_else(|| in_query(bytes, start, name));
        let before = found.len();
        if let Some(hint) = hint {
            Named { bytes, start, end, hint, is_unfinished }.find(found);
        } else if name == b"Bearer" || name == b"bearer" {
            let is_wanted = |text: &[u8], _: &Value| !looks::is_plain(text) || !is_ordinary(text) && text.len() > 12;
            found.extend(after_blank(bytes, end).and_then(|next| value_if(bytes, next, Syntax::Shell, is_wanted)));
        } else {
            sql::find(bytes, name, end, found);
        }
        // Kubernetes, Terraform, .NET and many others name a setting in one field, and give its value in the next.
        let is_next_setting = || is_among(name, &["name", "key", "variable"]) && !bytes[..start].ends_with(b"</");
        if found.len() > before || start < value_due_by && is_next_setting() {
            value_due_by = 0;
        } else if hint >= Some(Hint::Secret) && !is_awaited {
            value_due_by = end + REACH;
        }
        at = found[before..].last().map_or(end, |secret| secret.end.max(end));
    }
}

/// One occurrence of a name that hints at a secret.
struct Named<'a> {
    bytes: &'a [u8],
    start: usize,
    end: usize,
    hint: Hint,
    is_unfinished: bool,
}

impl Named<'_> {
    fn find(&self, found: &mut Found) {
        let bytes = self.bytes;
        let closed = run_end(within(bytes, self.end, 8), self.end, |byte| b"\"'\\]`*".contains(&byte));
        let next = run_end(within(bytes, closed, REACH), closed, is_blank);
        let is_element = self.start > 0 && bytes[self.start - 1] == b'<';
        match bytes[next..] {
            [b'>', ..] if is_element => found.extend(self.element(next + 1)),
            [b'=', b'=', ..] | [b':', b':', ..] | [b':', b'/', b'/', ..] => {}
            [b'=', b'>', ..] | [b':' | b'?', b'=', ..] => self.assigned(next + 2, true, found),
            // In a shell, `TOKEN= cmd` assigns nothing and runs `cmd`.
            [b'=', ..] if next == self.end => self.assigned(next + 1, false, found),
            // The name is the user in a URL, whose password ends at the `@`.
            [b':', ..] if bytes[..self.start].ends_with(b"//") || bytes[..self.end].ends_with(b"/passwd") => {}
            [b'=' | b':', ..] => self.assigned(next + 1, true, found),
            [b',', ..] if closed > self.end => found.extend(self.next_in_list(next + 1)),
            [b'(', b'"' | b'\'', ..] if next == self.end && self.hint == Hint::Password => {
                found.extend(value(bytes, next + 1, Syntax::Data).map(|value| value.at));
            }
            [b'(', b'"' | b'\'', ..] if self.name().ends_with(b".auth") => self.list(next + 1, found),
            _ if self.name().starts_with(b"-") => found.extend(self.option_value(closed)),
            _ if closed == self.end && next > closed => found.extend(self.next_word(next)),
            _ => {}
        }
    }

    fn name(&self) -> &[u8] {
        &self.bytes[self.start..self.end]
    }

    /// Whether a value that is certainly this name's is a secret.
    fn is_secret(&self, text: &[u8], value: &Value) -> bool {
        let is_blank_form = text.starts_with(b"<") && text.ends_with(b">") || text.starts_with(b"${");
        match self.hint {
            _ if is_blank_form || !value.is_quoted && looks::is_code(text) => false,
            // SQLCipher takes its key with `PRAGMA key`.
            Hint::Maybe if self.bytes[..self.start].ends_with(b"PRAGMA ") => true,
            // So short a run of hex is an id or a hash.
            Hint::Maybe if text.len() <= 16 && text.iter().all(u8::is_ascii_hexdigit) => false,
            Hint::Maybe => looks::is_opaque(text) && !looks::is_file(text),
            Hint::Secret => !looks::is_path(text),
            Hint::Password => true,
        }
    }

    /// `is_spaced` is for configuration and source code, where blanks may come first and operators mean nothing.
    fn assigned(&self, after_sign: usize, is_spaced: bool, found: &mut Found) {
        let bytes = self.bytes;
        if !is_spaced {
            let is_wanted = |text: &[u8], value: &Value| self.is_secret(text, value);
            let secret = value_if(bytes, after_sign, Syntax::Shell, is_wanted);
            return found.extend(secret.map(|secret| self.to_closing_quote(after_sign, secret)));
        }
        let start = self.past_type(run_end(bytes, after_sign, |byte| is_blank(byte) || byte == b'*'));
        match bytes[start..] {
            [b'[' | b'(', b'"' | b'\'' | b' ' | b'\r' | b'\n', ..] => self.list(start + 1, found),
            [b'|' | b'>', b'-' | b'+' | b'\r' | b'\n', ..] => self.indented(start, true, found),
            [b'\r' | b'\n', ..] => self.indented(start, false, found),
            _ => found.extend(self.after_scheme(start).or_else(|| self.scalar(start))),
        }
    }

    /// Skips the type in `token: str = "..."`.
    fn past_type(&self, start: usize) -> usize {
        let end = run_end(within(self.bytes, start, 20), start, |byte| byte.is_ascii_alphabetic() || byte == b'&');
        if end > start && self.bytes[end..].starts_with(b" = ") { end + 3 } else { start }
    }

    fn scalar(&self, start: usize) -> Option<Range<usize>> {
        let (bytes, name) = (self.bytes, self.name());
        let starts_line = starts_line(bytes, self.start);
        let quote_before = bytes[..self.start].last().filter(|byte| b"\"'".contains(byte));
        let mut secret = value_if(bytes, start, Syntax::Data, |text, value| {
            // "unexpected token: found", "PASS: test_one", "pass: 12" and `token: token,` hold no secret.
            let is_header = quote_before.is_some() && quote_before == bytes.get(value.at.end);
            let is_remark = !is_header && (!starts_line || !ends_line(bytes, value.at.end)) || name == b"PASS";
            let is_count = text.len() < 4 && !text.iter().any(u8::is_ascii_alphabetic);
            let is_wordy = looks::is_plain(text) || name == b"PASS" && !looks::is_opaque(text);
            let is_common = is_bare(name) && (self.hint < Hint::Password || name == b"passwd");
            let is_passed_on = names::hint(text.trim_ascii_end().strip_suffix(b",").unwrap_or(b"")).is_some();
            let is_prose = !value.is_quoted
                && !self.is_cut_short(value)
                && (is_common && (is_count || is_wordy && is_remark)
                    || !starts_line && is_bare(name) && is_ordinary(text)
                    || is_passed_on && looks::is_plain(text)
                    || text == b"{");
            !is_prose && self.is_secret(text, value)
        })?;
        let is_cookie = name.to_ascii_lowercase().ends_with(b"cookie");
        while secret.start == start && bytes.get(secret.end) == Some(&b' ') {
            let Some(more) = sample(bytes, secret.end + 1, Syntax::Data).filter(|more| !more.is_quoted) else { break };
            let text = &bytes[more.at];
            let is_pair = is_cookie && bytes[secret.end - 1] == b';' && text.contains(&b'=');
            // YAML and INI take the rest of the line, so a passphrase needs no quotes.
            let is_phrase = starts_line
                && self.hint == Hint::Password
                && bytes[secret.end - 1].is_ascii_alphanumeric()
                && text.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'!');
            if !is_pair && !is_phrase {
                break;
            }
            secret.end = value(bytes, secret.end + 1, Syntax::Data)?.at.end;
        }
        Some(secret)
    }

    /// The credentials in `Authorization: Bearer ...`.
    fn after_scheme(&self, start: usize) -> Option<Range<usize>> {
        let bytes = self.bytes;
        let start = run_end(within(bytes, start, 4), start, |byte| b"\"'\\".contains(&byte));
        let end = run_end(within(bytes, start, 20), start, is_in_name);
        let (scheme, next) = (&bytes[start..end], after_blank(bytes, end)?);
        let is_header = self.name().to_ascii_lowercase().ends_with(b"authorization");
        let is_listed = self.hint > Hint::Maybe && is_among(scheme, &SCHEMES);
        let is_wanted = |text: &[u8], _: &Value| is_listed || is_header && !looks::is_plain(text);
        let is_scheme = is_listed || is_header && !scheme.is_empty() && !looks::is_opaque(scheme);
        // An empty range says that the scheme is no secret either, when a variable follows it.
        is_scheme.then(|| value_if(bytes, next, Syntax::Data, is_wanted).or(is_listed.then_some(next..next)))?
    }

    /// Each string of a list, such as `api_keys = ["...", "..."]`.
    fn list(&self, mut at: usize, found: &mut Found) {
        let bytes = within(self.bytes, at, MAX_LIST_BYTES);
        let is_plural = self.name().strip_suffix(b"s").and_then(names::hint) >= Some(Hint::Secret);
        loop {
            at = run_end(bytes, at, |byte| byte.is_ascii_whitespace() || byte == b',');
            let Some(item) = value(bytes, at, Syntax::Data).filter(|item| item.is_quoted) else { return };
            let text = &bytes[item.at.clone()];
            if !(self.is_secret(text, &item) || is_plural && !looks::is_plain(text)) {
                return;
            }
            at = run_end(bytes, item.at.end, |byte| b"\"'\\".contains(&byte));
            found.push(item.at);
        }
    }

    /// YAML's value on the lines below: all of a block, or else a single word that is no key.
    fn indented(&self, from: usize, is_block: bool, found: &mut Found) {
        let bytes = self.bytes;
        if !starts_line(bytes, self.start) || self.hint == Hint::Maybe {
            return;
        }
        let depth = self.start - run_start(bytes, self.start, REACH, |byte| byte != b'\n');
        let mut end = run_end(within(bytes, from, 4), from, |byte| byte != b'\n');
        while bytes.get(end) == Some(&b'\n') {
            let start = run_end(bytes, end + 1, is_blank);
            if start - (end + 1) <= depth {
                return;
            }
            if !is_block {
                let start = start + if bytes[start..].starts_with(b"- ") { 2 } else { 0 };
                let is_alone = |text: &[u8], value: &Value| {
                    !text.ends_with(b":") && ends_line(bytes, value.at.end) && !looks::is_plain(text)
                };
                return found.extend(value_if(bytes, start, Syntax::Data, is_alone));
            }
            end = run_end(bytes, start, |byte| byte != b'\n');
            found.push(start..start + bytes[start..end].trim_ascii_end().len());
        }
    }

    /// The text of `<password>...</password>`.
    fn element(&self, start: usize) -> Option<Range<usize>> {
        let bytes = within(self.bytes, start, MAX_LIST_BYTES);
        let start = run_end(bytes, start, |byte| byte.is_ascii_whitespace());
        let (start, closing) = if bytes[start..].starts_with(b"<![CDATA[") { (start + 9, b']') } else { (start, b'<') };
        let end = run_end(bytes, start, |byte| byte != closing && byte != b'<');
        let at = start..start + bytes[start..end].trim_ascii_end().len();
        // With no closing tag, it is a blank to fill in, as in `login <password> now`.
        let is_closed = bytes[end..].starts_with(b"</") || bytes[end..].starts_with(b"]]>");
        let is_open = self.is_unfinished && end == self.bytes.len();
        let text = &bytes[at.clone()];
        // A property list names a setting in a `<key>`, and that name is not its value.
        let is_label = self.hint == Hint::Maybe && names::hint(text).is_some();
        let value = Value { at, is_quoted: true };
        ((is_closed || is_open) && !is_label && self.is_secret(text, &value)).then_some(value.at)
    }

    /// The second of `"--password", "..."` or of `define('DB_PASSWORD', '...')`.
    fn next_in_list(&self, after_comma: usize) -> Option<Range<usize>> {
        let bytes = self.bytes;
        let opening = run_start(bytes, self.start, 4, |byte| b"\"'\\ ".contains(&byte));
        let is_call = bytes[..opening].ends_with(b"(");
        let start = run_end(within(bytes, after_comma, REACH), after_comma, |byte| byte.is_ascii_whitespace());
        let is_option = self.name().starts_with(b"-");
        let is_wanted = |text: &[u8], value: &Value| {
            let is_its = is_option || !is_bare(self.name()) && names::hint(text).is_none() || !looks::is_plain(text);
            value.is_quoted && is_its && !text.starts_with(b"-") && self.is_secret(text, value)
        };
        (is_option || is_call).then(|| self.after_scheme(start).or(value_if(bytes, start, Syntax::Data, is_wanted)))?
    }

    /// The word after an option such as `--token`, which may be on the next line.
    fn option_value(&self, end: usize) -> Option<Range<usize>> {
        let (bytes, mut start) = (self.bytes, run_end(self.bytes, end, is_blank));
        let is_continued = bytes[start..].starts_with(b"\\\n") || bytes[..start].ends_with(b"\\");
        let is_broken = is_continued || bytes[start..].starts_with(b"\n");
        if is_broken {
            start = run_end(within(bytes, start, REACH), start, |byte| byte.is_ascii_whitespace() || byte == b'\\');
        }
        let is_wanted = |text: &[u8], value: &Value| {
            // A manual's `--token TOKEN  The token to use`, and Docker's `--secret id=NAME`, hold none.
            let is_described = !value.is_quoted && start > end + 1 && looks::is_plain(text) && !is_continued;
            let is_option = !value.is_quoted && text.starts_with(b"-") && !looks::is_opaque(text);
            let is_unrelated = is_broken && !is_continued && !looks::is_mixed(text);
            !is_described && !is_option && !is_unrelated && !text.starts_with(b"id=") && self.is_secret(text, value)
        };
        (start > end).then(|| value_if(bytes, start, Syntax::Shell, is_wanted))?
    }

    /// A value with nothing but blanks or a few words before it, as in `.netrc`, SQL or a sentence.
    fn next_word(&self, next: usize) -> Option<Range<usize>> {
        let (bytes, name) = (self.bytes, self.name());
        if name.ends_with(b".") || name == b"passwd" {
            return None;
        }
        let (start, is_linked) = past_link(bytes, next).map_or((next, false), |start| (start, true));
        // Its prefix stays in view, to say what kind it is.
        if start < bytes.len() && shaped::token(within(bytes, start, REACH), start, false).is_some() {
            return None;
        }
        // PostgreSQL and SQL Server put a letter before some strings.
        let start = start + usize::from(matches!(bytes[start..], [b'E' | b'N', b'\'', ..]));
        let is_directive = !is_linked && self.is_directive(start);
        let is_wanted = |text: &[u8], value: &Value| {
            let word = text.strip_suffix(b".").or(text.strip_suffix(b",")).unwrap_or(text);
            let is_last = word.len() < text.len() || ends_line(bytes, value.at.end);
            let has_symbol = word.iter().any(|byte| b"!@#$%^&*+".contains(byte)) && !looks::is_plain(word);
            let is_odd = word.len() >= 6 && (looks::is_mixed(word) || has_symbol);
            let is_fit = match self.hint {
                _ if is_directive => value.is_quoted || !is_ordinary(word) && !word.starts_with(b"-"),
                _ if looks::is_file(word) && !has_symbol || matches!(word, [b'(' | b'[' | b'-' | b'*', ..]) => false,
                Hint::Password if value.is_quoted || is_odd || self.is_cut_short(value) => true,
                Hint::Password if is_linked => is_last && word.len() >= 4 && !is_ordinary(word),
                Hint::Password => word.len() >= 16 && word.contains(&b'-'),
                Hint::Secret if is_odd && (is_linked || value.is_quoted || !is_bare(name)) => true,
                _ => looks::is_opaque(word),
            };
            is_fit && self.is_secret(text, value)
        };
        let syntax = if is_directive && !starts_line(bytes, self.start) { Syntax::Shell } else { Syntax::Data };
        let secret = self.after_scheme(start).filter(|_| is_directive);
        let secret = secret.or_else(|| value_if(bytes, start, syntax, is_wanted))?;
        let ends_clause = !is_directive && secret.start == start && bytes[secret.clone()].ends_with(b",");
        Some(secret.start..secret.end - usize::from(ends_clause))
    }

    /// Whether it stands where a program reads `NAME VALUE`, so that even a plain word after it is a secret.
    fn is_directive(&self, start: usize) -> bool {
        let (bytes, name) = (self.bytes, self.name());
        let ends = sample(bytes, start, Syntax::Shell).is_some_and(|value| ends_line(bytes, value.at.end));
        let word_start = run_start(bytes, self.start, REACH, |byte| !byte.is_ascii_whitespace());
        let earlier = &bytes[word_start.saturating_sub(REACH)..word_start];
        let words = earlier.rsplit(|byte| byte.is_ascii_whitespace() || b"\"'".contains(byte));
        let mut words = words.filter(|word| !word.is_empty() && !word.starts_with(b"-"));
        let [last, second_last] = [(); 2].map(|()| words.next().unwrap_or_default());
        let starts = starts_line(bytes, self.start);
        let is_set = !starts && (is_among(last, &SETTERS) || last.ends_with(b":set")) && (ends || !is_bare(name));
        let is_netrc = matches!(second_last, b"login" | b"machine" | b"account") && !is_ordinary(last);
        let is_lower_case = !name[0].is_ascii_uppercase();
        match self.hint {
            Hint::Password => is_set || is_lower_case && (is_netrc || starts && ends),
            Hint::Secret => is_set,
            Hint::Maybe => false,
        }
    }

    /// The whole of the value, if the name and the value were quoted together.
    fn to_closing_quote(&self, after_sign: usize, secret: Range<usize>) -> Range<usize> {
        let [earlier @ .., quote @ (b'\'' | b'"')] = &self.bytes[..self.start] else { return secret };
        let rest = rest_of_quoted(self.bytes, after_sign, *quote).filter(|_| secret.start == after_sign);
        // In `sh -c 'TOKEN=x make'`, a command follows.
        let last_word = earlier[earlier.len().saturating_sub(REACH)..]
            .trim_ascii_end()
            .rsplit(|&byte| byte == b' ')
            .next()
            .unwrap_or_default();
        let is_one_word = self.name().starts_with(b"-")
            || last_word == b"env"
            || last_word.starts_with(b"-") && !last_word.ends_with(b"c") && last_word != b"--command";
        rest.filter(|rest| rest.end > secret.end && (is_one_word || !self.bytes[rest.clone()].contains(&b' ')))
            .unwrap_or(secret)
    }

    /// Whether the rest of the value has yet to be typed, in which case its look says nothing.
    fn is_cut_short(&self, value: &Value) -> bool {
        self.is_unfinished && value.at.end == self.bytes.len()
    }
}

fn is_value_label(name: &[u8]) -> bool {
    is_among(name, &["value", "--value", "ParameterValue", "default", "string"])
}

/// Names that stand for a secret only in a URL's query.
fn in_query(bytes: &[u8], start: usize, name: &[u8]) -> Option<Hint> {
    let is_parameter = start > 0 && matches!(bytes[start - 1], b'?' | b'&');
    (is_parameter && is_among(name, &["code", "sid", "session", "sessionid", "session_id", "appid"]))
        .then_some(Hint::Maybe)
}

/// Where the value starts after "is", or after "for USER is" and the like.
fn past_link(bytes: &[u8], mut start: usize) -> Option<usize> {
    let bytes = within(bytes, start, REACH);
    let is_about = |at: usize| bytes[at..].get(..4).is_some_and(|word| is_among(word, &["for ", "of t"]));
    for _ in 0..if is_about(start) { 6 } else { 1 } {
        let end = run_end(bytes, start, |byte| !byte.is_ascii_whitespace());
        let (word, next) = (&bytes[start..end], after_blank(bytes, end)?);
        if is_among(word, &["is", "was", "to", "=", "is:"]) || word.ends_with(b":") && looks::is_plain(word) {
            return Some(next);
        }
        start = next;
    }
    None
}

fn is_ordinary(word: &[u8]) -> bool {
    let word = word.strip_suffix(b":").or(word.strip_suffix(b".")).unwrap_or(word);
    let is_inflected = word.ends_with(b"ed") || word.ends_with(b"ing");
    is_inflected && word.len() <= 12 && word.iter().all(u8::is_ascii_alphabetic)
        || ORDINARY_WORDS.split(' ').any(|ordinary| word.eq_ignore_ascii_case(ordinary.as_bytes()))
}

fn after_blank(bytes: &[u8], end: usize) -> Option<usize> {
    Some(run_end(bytes, end, is_blank)).filter(|&next| next > end)
}

/// Indentation, a comment's or diff's mark and a line's number do not count.
fn starts_line(bytes: &[u8], at: usize) -> bool {
    let before = &bytes[..run_start(bytes, at, REACH, |byte| !byte.is_ascii_alphabetic() && byte != b'\n')];
    before.is_empty() || before.ends_with(b"\n") || before.ends_with(b"\\n")
}

fn ends_line(bytes: &[u8], at: usize) -> bool {
    let end = run_end(within(bytes, at, REACH), at, |byte| b" \t\r;\"'".contains(&byte));
    matches!(bytes[end..], [] | [b'\n' | b'#' | b'&' | b'|' | b'>', ..])
}

//! Secrets that are known by the lines around them: a key's body wherever it has been cut, a Kubernetes secret's data,
//! and the lines of `.pgpass`.

use std::ops::Range;

use super::value::{Syntax, value};
use super::{Found, is_blank, looks, run_end, run_start};

/// Keys are written in lines of 64, 70 or 76 characters.
const KEY_LINE: Range<usize> = 60..80;

/// A program that draws its own narrow box breaks those lines again. This many short ones count as a long one.
const MIN_SHORT_LINES: usize = 3;

/// After a label such as a file's name, a shorter word is more likely to be something else.
const MIN_LABELLED_BYTES: usize = 16;

/// What the nearest `-----BEGIN` or `-----END` line says that some lines of base64 are.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Armour {
    Unknown,
    Public,
    Private,
}

pub fn find(bytes: &[u8], found: &mut Found) {
    let (mut armour, mut run) = (Armour::Unknown, Found::new());
    let mut data = DataBlock { is_in_secret: is_kubernetes_secret(bytes), depth: None };
    for line in lines(bytes) {
        let text = &bytes[line.clone()];
        let boundary = |mark: &[u8]| text.contains(&b'-').then(|| memchr::memmem::find(text, mark)).flatten();
        if let Some(end) = boundary(b"-----END ") {
            run.extend(body(bytes, line.start..line.start + end));
            end_run(bytes, &mut run, Armour::of(&text[end..]), found);
            armour = Armour::Unknown;
        } else if let Some(begin) = boundary(b"-----BEGIN ") {
            end_run(bytes, &mut run, armour, found);
            armour = Armour::of(&text[begin..]);
        } else if let Some(body) = body(bytes, line.clone()) {
            run.push(body);
        } else if !run.is_empty() {
            end_run(bytes, &mut run, std::mem::replace(&mut armour, Armour::Unknown), found);
        } else if !text.contains(&b':') && !text.trim_ascii().is_empty() {
            // Only headers and a blank line come between a key's first line and its body.
            armour = Armour::Unknown;
        }
        found.extend(data.secret_in(bytes, line.clone()).or_else(|| pgpass(bytes, line)));
    }
    end_run(bytes, &mut run, armour, found);
}

impl Armour {
    fn of(boundary: &[u8]) -> Self {
        let has = |word: &[u8]| memchr::memmem::find(&boundary[..boundary.len().min(60)], word).is_some();
        if has(b"PRIVATE") || has(b"SECRET") || has(b"Static key") { Self::Private } else { Self::Public }
    }
}

/// A line break that is escaped in a string literal counts too.
fn lines(bytes: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let breaks = memchr::memchr2_iter(b'\n', b'\\', bytes).filter_map(|at| match bytes[at..] {
        [b'\n', ..] => Some(at..at + 1),
        [b'\\', b'n', ..] => Some(at..at + 2),
        _ => None,
    });
    let mut start = 0;
    breaks
        .chain(std::iter::once(bytes.len()..bytes.len()))
        .map(move |it| std::mem::replace(&mut start, it.end)..it.start)
}

/// The base64 that ends a line, after any indentation, border, line number or label.
fn body(bytes: &[u8], line: Range<usize>) -> Option<Range<usize>> {
    let text = &bytes[line.clone()];
    let text = text.strip_suffix(b"\\r").unwrap_or(text);
    let end = run_start(text, text.len(), usize::MAX, |byte| !byte.is_ascii() || b" \t\r\"',\\".contains(&byte));
    let start = run_start(text, end, usize::MAX, |byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte));
    let (label, word) = (&text[..start], &text[start..end]);
    let is_alone = !label.iter().any(u8::is_ascii_alphabetic);
    let is_labelled = || {
        (MIN_LABELLED_BYTES..KEY_LINE.end).contains(&word.len())
            && label.last().is_some_and(|byte| b" \t:\"'".contains(byte))
            && !label.trim_ascii_end().ends_with(b"ssh-ed25519")
    };
    let is_padded_at_end = !word[..word.len().saturating_sub(2)].contains(&b'=');
    (!word.is_empty() && is_padded_at_end && (is_alone || is_labelled()))
        .then_some(line.start + start..line.start + end)
}

fn end_run(bytes: &[u8], run: &mut Found, armour: Armour, found: &mut Found) {
    let random = || run.iter().filter(|line| line.len() >= 12 && looks::has_random_case(&bytes[(*line).clone()]));
    let is_key = match armour {
        Armour::Unknown => random().any(|line| line.len() >= KEY_LINE.start) || random().count() >= MIN_SHORT_LINES,
        armour => armour == Armour::Private,
    };
    // A short word beside a key is a command or its output.
    let is_part = |line: &Range<usize>| line.len() >= MIN_LABELLED_BYTES || !looks::is_plain(&bytes[line.clone()]);
    found.extend(run.drain(..).filter(|line| is_key && is_part(line)));
}

fn is_kubernetes_secret(bytes: &[u8]) -> bool {
    [&b"kind: Secret"[..], b"\"kind\": \"Secret\""].iter().any(|kind| memchr::memmem::find(bytes, kind).is_some())
}

/// Every value under a Kubernetes secret's `data` is a secret, whatever its key.
struct DataBlock {
    is_in_secret: bool,
    /// The indentation of the `data` that the lines are under.
    depth: Option<usize>,
}

impl DataBlock {
    fn secret_in(&mut self, bytes: &[u8], line: Range<usize>) -> Option<Range<usize>> {
        let bytes = Some(&bytes[..line.end]).filter(|_| self.is_in_secret)?;
        let start = run_end(bytes, line.start, is_blank);
        let (depth, text) = (start - line.start, bytes[start..].trim_ascii_end());
        if self.depth.is_none_or(|block| depth <= block) {
            let opens = matches!(text, b"data:" | b"stringData:" | b"\"data\": {" | b"\"stringData\": {");
            self.depth = opens.then_some(depth);
            return None;
        }
        match memchr::memmem::find(text, b": ") {
            Some(colon) => {
                let found = value(bytes, start + colon + 2, Syntax::Data)?;
                Some(if found.is_quoted { found.at } else { found.at.start..start + text.len() })
            }
            None => Some(start..start + text.len()),
        }
    }
}

/// The last field of `host:port:database:user:password`.
fn pgpass(bytes: &[u8], line: Range<usize>) -> Option<Range<usize>> {
    let text = &bytes[line.clone()];
    // The line may be on its way to the file, as in `echo "..." >> ~/.pgpass`.
    let start = text.iter().position(|byte| b"\"'".contains(byte)).map_or(0, |quote| quote + 1);
    let end = run_end(text, start, |byte| !b"\"'\r".contains(&byte));
    let mut fields = text[start..end].trim_ascii_start().splitn(5, |&byte| byte == b':');
    let [host, port, database, user, password] = [(); 5].map(|()| fields.next().unwrap_or_default());
    let is_name = |field: &[u8]| {
        field == b"*"
            || field.first().is_some_and(u8::is_ascii_alphabetic)
                && field.iter().all(|&byte| byte.is_ascii_alphanumeric() || b"_-.@".contains(&byte))
    };
    let is_port = port == b"*" || (4..=5).contains(&port.len()) && port.iter().all(u8::is_ascii_digit);
    let is_entry = is_port && !host.contains(&b' ') && is_name(database) && is_name(user) && !password.contains(&b' ');
    is_entry.then_some(line.start + end - password.len()..line.start + end)
}

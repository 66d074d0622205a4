//! Finds where quotes and substitutions end, in one pass and to a bounded depth.
//!
//! The parser recurses without limit and takes exponential time over unclosed brackets, so nothing reaches it that
//! has not passed [`check`]. Its word grammar also misreads a here-document inside `$( )`, which is how agents write
//! commit messages, so words are cut up with [`end_of`] too.

use std::ops::Range;

use super::Fault;

/// Of quotes, brackets and substitutions inside each other. Real scripts stay under eight.
const MAX_DEPTH: usize = 12;

/// That start on one line. The parser's time grows with the square of their number.
const MAX_HERE_DOCUMENTS: usize = 16;

/// Returns the substitutions that stand between a here-document's tag and its text.
pub fn check(text: &str) -> Result<Vec<Range<usize>>, Fault> {
    let mut scanner = Scanner::new(text, 0);
    scanner.commands(None, false)?;
    if scanner.here_tags.is_empty() { Ok(scanner.after_tags) } else { Err(Fault::Unclosed("a here-document")) }
}

/// The index after the quote, escape or substitution that starts at `start`, or else after that one byte.
pub fn end_of(text: &str, start: usize) -> Result<usize, Fault> {
    let mut scanner = Scanner::new(text, start);
    scanner.piece(false).map(|()| scanner.at)
}

struct Scanner<'a> {
    text: &'a [u8],
    at: usize,
    depth: usize,
    /// The here-documents that start on the next line, and whether each ignores leading tabs.
    here_tags: Vec<(Vec<u8>, bool)>,
    after_tags: Vec<Range<usize>>,
}

impl<'a> Scanner<'a> {
    fn new(text: &'a str, at: usize) -> Self {
        Self { text: text.as_bytes(), at, depth: 0, here_tags: Vec::new(), after_tags: Vec::new() }
    }

    fn rest(&self) -> &'a [u8] {
        self.text.get(self.at..).unwrap_or_default()
    }

    fn nested(&mut self, opener: usize, inside: impl FnOnce(&mut Self) -> Result<(), Fault>) -> Result<(), Fault> {
        if self.depth == MAX_DEPTH {
            return Err(Fault::TooDeep);
        }
        (self.at, self.depth) = (self.at + opener, self.depth + 1);
        inside(self)?;
        self.depth -= 1;
        Ok(())
    }

    fn commands(&mut self, closer: Option<u8>, is_arithmetic: bool) -> Result<(), Fault> {
        let (mut starts_word, mut open_subscripts) = (true, 0_usize);
        while let Some(&byte) = self.rest().first() {
            match self.rest() {
                _ if Some(byte) == closer => {
                    self.at += 1;
                    return Ok(());
                }
                [b'#', ..] if starts_word && !is_arithmetic => self.at += self.line().len(),
                [b'(', more @ ..] => {
                    self.nested(1, |inner| inner.commands(Some(b')'), is_arithmetic || more.starts_with(b"(")))?;
                }
                [b'<', b'<', b'<', ..] => self.at += 3,
                [b'<', b'<', ..] if !is_arithmetic => self.here_tag()?,
                [b'\n', ..] => {
                    self.at += 1;
                    self.here_documents()?;
                }
                _ => self.piece(false)?,
            }
            starts_word = b" \t\n;&|(".contains(&byte);
            open_subscripts = match byte {
                b'[' if open_subscripts == MAX_DEPTH / 2 => return Err(Fault::TooDeep),
                b'[' => open_subscripts + 1,
                b']' => open_subscripts.saturating_sub(1),
                _ if starts_word => 0,
                _ => open_subscripts,
            };
        }
        if closer.is_none() { Ok(()) } else { Err(Fault::Unclosed("a bracket")) }
    }

    fn piece(&mut self, in_quotes: bool) -> Result<(), Fault> {
        match self.rest() {
            [b'\\'] | [b'\\', b'\n'] => return Err(Fault::Unclosed("a backslash at the end")),
            [b'\\', ..] => self.at += 2,
            [b'\'', ..] if !in_quotes => self.literal(1, b'\'', false)?,
            [b'$', b'\'', ..] if !in_quotes => self.literal(2, b'\'', true)?,
            [b'`', ..] => self.literal(1, b'`', true)?,
            [b'"', ..] => self.nested(1, |inner| inner.pieces(b'"', "a quote"))?,
            [b'$', b'{' | b'[' | b'(', ..] if !self.here_tags.is_empty() => self.substitution_after_tag(in_quotes)?,
            [b'$', b'{', ..] => self.nested(2, |inner| inner.pieces(b'}', "a brace"))?,
            [b'$', b'[', ..] => self.nested(2, |inner| inner.pieces(b']', "a bracket"))?,
            [b'$', b'(', more @ ..] => self.nested(2, |inner| inner.commands(Some(b')'), more.starts_with(b"(")))?,
            _ => self.at += 1,
        }
        Ok(())
    }

    /// A line break inside it does not start the text of a here-document from outside it.
    fn substitution_after_tag(&mut self, in_quotes: bool) -> Result<(), Fault> {
        let (start, earlier, outer_tags) = (self.at, self.after_tags.len(), std::mem::take(&mut self.here_tags));
        self.piece(in_quotes)?;
        if !std::mem::replace(&mut self.here_tags, outer_tags).is_empty() {
            return Err(Fault::Unclosed("a here-document"));
        }
        self.after_tags.truncate(earlier);
        self.after_tags.push(start..self.at);
        Ok(())
    }

    fn pieces(&mut self, closer: u8, what: &'static str) -> Result<(), Fault> {
        while *self.rest().first().ok_or(Fault::Unclosed(what))? != closer {
            self.piece(closer == b'"')?;
        }
        self.at += 1;
        Ok(())
    }

    fn literal(&mut self, opener: usize, closer: u8, has_escapes: bool) -> Result<(), Fault> {
        self.at += opener;
        loop {
            let byte = *self.rest().first().ok_or(Fault::Unclosed("a quote"))?;
            self.at += if has_escapes && byte == b'\\' { 2 } else { 1 };
            if byte == closer {
                return Ok(());
            }
        }
    }

    fn line(&self) -> &'a [u8] {
        self.rest().split(|&byte| byte == b'\n').next().unwrap_or_default()
    }

    fn here_tag(&mut self) -> Result<(), Fault> {
        if self.here_tags.len() == MAX_HERE_DOCUMENTS {
            return Err(Fault::TooLong);
        }
        let ignores_tabs = self.rest().starts_with(b"<<-");
        self.at += 2 + usize::from(ignores_tabs);
        self.at += self.rest().iter().take_while(|byte| b" \t".contains(byte)).count();
        let start = self.at;
        while self.rest().first().is_some_and(|byte| !b" \t\n;&|<>()".contains(byte)) {
            self.piece(false)?;
        }
        let tag = self.text[start..self.at].iter().filter(|byte| !b"'\"\\".contains(byte));
        self.here_tags.push((tag.copied().collect(), ignores_tabs));
        Ok(())
    }

    fn here_documents(&mut self) -> Result<(), Fault> {
        for (tag, ignores_tabs) in std::mem::take(&mut self.here_tags) {
            loop {
                if self.rest().is_empty() {
                    return Err(Fault::Unclosed("a here-document"));
                }
                let line = self.line();
                self.at = self.text.len().min(self.at + line.len() + 1);
                let tabs = line.iter().take_while(|&&byte| ignores_tabs && byte == b'\t').count();
                if line[tabs..] == tag {
                    break;
                }
            }
        }
        Ok(())
    }
}

//! Finds where quotes and substitutions end, in one pass and to a bounded depth.
//!
//! The parser recurses without limit and takes exponential time over unclosed brackets, so nothing reaches it that
//! has not been scanned. Its word grammar also misreads a here-document inside `$( )`, which is how agents write
//! commit messages, so words are cut up with [`end_of`] too.

use brush_parser::Token;

use super::Fault;
use super::here::HereDocument;

/// Of quotes, brackets and substitutions inside each other. Real scripts stay under eight.
pub(super) const MAX_DEPTH: usize = 12;

/// The index after the quote, escape or substitution that starts at `start`, or else after that one character.
pub fn end_of(text: &str, start: usize) -> Result<usize, Fault> {
    let mut scanner = Scanner::new(text, start);
    scanner.piece(false).map(|()| scanner.at)
}

/// Whether a whole substitution is `$(( ))`. One that only looks so, such as `$((a) && (b))`, runs commands.
pub fn is_arithmetic(substitution: &str) -> bool {
    let mut inner = Scanner::new(substitution, 2);
    substitution.starts_with("$((") && inner.brackets(true).is_ok() && inner.rest() == b")"
}

#[derive(Default)]
pub(super) struct Scanner<'a> {
    pub text: &'a str,
    pub at: usize,
    depth: usize,
    pub tokens: Vec<Token>,
    /// Those whose text starts on the next line.
    pub here_documents: Vec<HereDocument>,
    /// How many times `<<` or `#` was read as arithmetic. Among commands they mean something else.
    pub arithmetic_signs: usize,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str, at: usize) -> Self {
        Self { text, at, ..Self::default() }
    }

    pub fn rest(&self) -> &'a [u8] {
        self.text.as_bytes().get(self.at..).unwrap_or_default()
    }

    pub fn line(&self) -> &'a str {
        self.text[self.at..].split('\n').next().unwrap_or_default()
    }

    pub fn nested(&mut self, opener: usize, inside: impl FnOnce(&mut Self) -> Result<(), Fault>) -> Result<(), Fault> {
        if self.depth == MAX_DEPTH {
            return Err(Fault::TooDeep);
        }
        (self.at, self.depth) = (self.at + opener, self.depth + 1);
        inside(self)?;
        self.depth -= 1;
        Ok(())
    }

    pub fn piece(&mut self, in_quotes: bool) -> Result<(), Fault> {
        match self.rest() {
            [b'\\'] | [b'\\', b'\n'] => return Err(Fault::Unclosed("a backslash at the end")),
            [b'$', b'\\', b'\n', ..] => return Err(Fault::Syntax("a line is continued just after `$`".into())),
            [b'\\', ..] => self.at = self.text.ceil_char_boundary(self.at + 2),
            [b'\'', ..] if !in_quotes => self.literal(1, b'\'', false)?,
            [b'$', b'\'', ..] if !in_quotes => self.literal(2, b'\'', true)?,
            [b'`', ..] => self.literal(1, b'`', true)?,
            [b'"', ..] => self.nested(1, |inner| inner.pieces(b'"', "a quote"))?,
            [b'$', b'{', ..] => self.nested(2, |inner| inner.pieces(b'}', "a brace"))?,
            [b'$', b'[', ..] => self.nested(2, |inner| inner.pieces(b']', "a bracket"))?,
            [b'$', b'(', ..] => self.substitution()?,
            _ => self.at = self.text.ceil_char_boundary(self.at + 1),
        }
        Ok(())
    }

    /// The brackets of a glob such as `@(a|b)`.
    pub fn alternatives(&mut self) -> Result<(), Fault> {
        self.nested(1, |inner| inner.pieces(b')', "a bracket"))
    }

    /// It is one piece of a word, with tokens and here-documents of its own.
    fn substitution(&mut self) -> Result<(), Fault> {
        let mut inner = Self { depth: self.depth, ..Self::new(self.text, self.at + 1) };
        inner.brackets(false)?;
        self.at = inner.at;
        inner.finish().map(drop)
    }

    fn pieces(&mut self, closer: u8, what: &'static str) -> Result<(), Fault> {
        loop {
            match *self.rest().first().ok_or(Fault::Unclosed(what))? {
                byte if byte == closer => break,
                b'(' if closer == b')' => self.alternatives()?,
                _ => self.piece(closer == b'"')?,
            }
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
}

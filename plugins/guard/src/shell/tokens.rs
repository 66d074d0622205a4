//! Cuts a script into the words and operators that the parser takes.
//!
//! The parser's own tokenizer loses its place around here-documents and `((`: it spills a substitution out of its
//! word, which would hide a command, and it can panic.

use std::sync::Arc;

use brush_parser::{SourcePosition, SourceSpan, Token, ast};

use super::scan::{MAX_DEPTH, Scanner};
use super::{Fault, LEAD_TO_A_COMMAND};

/// Longest first.
const OPERATORS: [&str; 24] = [
    "<<<", "<<-", "&>>", ";;&", "&&", "||", ";;", ";&", "|&", "&>", "<<", ">>", "<&", ">&", "<>", ">|", "&", "|", ";",
    "<", ">", "(", ")", "\n",
];

const ENDS_A_WORD: &[u8] = b" \t\n;&|<>()";

pub fn of(text: &str) -> Result<Vec<Token>, Fault> {
    let mut scanner = Scanner::new(text, 0);
    scanner.commands(false, false)?;
    scanner.finish()
}

impl Scanner<'_> {
    pub fn finish(self) -> Result<Vec<Token>, Fault> {
        if self.here_documents.is_empty() { Ok(self.tokens) } else { Err(Fault::Unclosed("a here-document")) }
    }

    /// From `(` to its `)`. As in bash, `((` opens arithmetic only if it is closed by `))`.
    pub fn brackets(&mut self, in_arithmetic: bool) -> Result<(), Fault> {
        self.operator();
        self.nested(0, |inner| {
            let (is_doubled, signs) = (inner.rest().starts_with(b"("), inner.arithmetic_signs);
            inner.skip_blanks();
            if inner.rest().starts_with(b"(") {
                inner.brackets(in_arithmetic || is_doubled)?;
                let is_arithmetic = is_doubled && inner.rest().starts_with(b")");
                if is_doubled && !is_arithmetic && !in_arithmetic && inner.arithmetic_signs > signs {
                    return Err(Fault::Syntax("`((` could be arithmetic or two subshells; write `( (`".into()));
                }
                inner.skip_blanks();
                // The parser takes `( (command) )` for arithmetic too, unless a line break parts the brackets.
                if !is_arithmetic && inner.rest().starts_with(b")") {
                    inner.tokens.push(Token::Operator("\n".into(), span(inner.at, inner.at)));
                }
            }
            inner.commands(true, in_arithmetic)
        })
    }

    fn commands(&mut self, in_brackets: bool, in_arithmetic: bool) -> Result<(), Fault> {
        loop {
            self.skip_blanks();
            self.arithmetic_signs += usize::from(in_arithmetic && matches!(self.rest(), [b'#', ..] | [b'<', b'<', ..]));
            match self.rest() {
                [] if in_brackets => return Err(Fault::Unclosed("a bracket")),
                [] => return Ok(()),
                [b'#', ..] if !in_arithmetic => self.at += self.line().len(),
                [b'(', ..] => self.brackets(in_arithmetic)?,
                [byte, ..] if !ENDS_A_WORD.contains(byte) => self.word()?,
                _ => match self.operator() {
                    ")" if in_brackets => return Ok(()),
                    "\n" => self.read_here_documents()?,
                    operator @ ("<<" | "<<-") if !in_arithmetic => self.here_tag(operator == "<<-")?,
                    _ => {}
                },
            }
        }
    }

    pub fn skip_blanks(&mut self) {
        loop {
            self.at += match self.rest() {
                [b' ' | b'\t', ..] => 1,
                [b'\\', b'\n', _, ..] => 2,
                _ => return,
            };
        }
    }

    fn operator(&mut self) -> &'static str {
        let found = OPERATORS.into_iter().find(|operator| self.rest().starts_with(operator.as_bytes()));
        let operator = found.expect("whatever ends a word is a blank or starts an operator");
        self.tokens.push(Token::Operator(operator.into(), span(self.at, self.at + operator.len())));
        self.at += operator.len();
        operator
    }

    pub fn word(&mut self) -> Result<(), Fault> {
        let (start, mut word, mut open_subscripts) = (self.at, String::new(), 0_usize);
        loop {
            let from = self.at;
            match self.rest() {
                [b'(', ..] if self.starts_alternatives(&word) => self.alternatives()?,
                [b'<', b'<', ..] if open_subscripts > 0 => return Err(Fault::Unclosed("a subscript before `<<`")),
                [byte, ..] if !ENDS_A_WORD.contains(byte) => self.piece(false)?,
                _ => break,
            }
            let piece = &self.text[from..self.at];
            match piece {
                "\\\n" => continue,
                "[" if open_subscripts == MAX_DEPTH / 2 => return Err(Fault::TooDeep),
                "[" => open_subscripts += 1,
                "]" => open_subscripts = open_subscripts.saturating_sub(1),
                _ => {}
            }
            word += piece;
        }
        // The parser panics on digits that touch a redirection and are too many for a descriptor. To bash they are a
        // word, and to the parser too once they touch nothing.
        let is_huge_number = word.bytes().all(|byte| byte.is_ascii_digit()) && word.parse::<ast::IoFd>().is_err();
        self.tokens.push(Token::Word(word, span(start, if is_huge_number { start } else { self.at })));
        Ok(())
    }

    /// Whether a `(` after this much of a word belongs to a glob. Where a command starts, `!(` negates a subshell.
    fn starts_alternatives(&self, word: &str) -> bool {
        let is_argument =
            matches!(self.tokens.last(), Some(Token::Word(last, _)) if !LEAD_TO_A_COMMAND.contains(&last.as_str()));
        word.ends_with(['@', '!', '?', '+', '*']) && (word != "!" || is_argument)
    }
}

/// The parser looks only at whether two tokens touch.
pub(super) fn span(start: usize, end: usize) -> SourceSpan {
    let [start, end] = [start, end].map(|index| Arc::new(SourcePosition { index, ..SourcePosition::default() }));
    SourceSpan { start, end }
}

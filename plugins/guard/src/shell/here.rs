//! Reads here-documents. The parser wants each as its tag, its text and its tag again, ahead of the rest of the line.

use brush_parser::Token;

use super::Fault;
use super::scan::Scanner;
use super::tokens::span;

/// That start on one line.
const MAX_HERE_DOCUMENTS: usize = 16;

pub(super) struct HereDocument {
    last_line: String,
    ignores_tabs: bool,
    /// The token that waits for its text.
    index: usize,
}

impl Scanner<'_> {
    pub fn here_tag(&mut self, ignores_tabs: bool) -> Result<(), Fault> {
        if self.here_documents.len() == MAX_HERE_DOCUMENTS {
            return Err(Fault::TooLong);
        }
        self.skip_blanks();
        self.word()?;
        let tag = self.tokens.last().map_or("", Token::to_str);
        if tag.is_empty() || ["$'", "$\"", "$(", "`"].iter().any(|sign| tag.contains(sign)) {
            return Err(Fault::Syntax("a here-document's tag is missing or is not a plain word".into()));
        }
        let document = HereDocument { last_line: unquoted(tag), ignores_tabs, index: self.tokens.len() };
        let end = span(self.at, self.at);
        self.tokens.extend(["", "end"].map(|text| Token::Word(text.into(), end.clone())));
        self.here_documents.push(document);
        Ok(())
    }

    pub fn read_here_documents(&mut self) -> Result<(), Fault> {
        for HereDocument { last_line, ignores_tabs, index } in std::mem::take(&mut self.here_documents) {
            let mut text = String::new();
            loop {
                if self.rest().is_empty() {
                    return Err(Fault::Unclosed("a here-document"));
                }
                let line = self.line();
                self.at = self.text.len().min(self.at + line.len() + 1);
                match line.trim_start_matches(|c| ignores_tabs && c == '\t') {
                    line if line == last_line => break,
                    line => text.extend([line, "\n"]),
                }
            }
            self.tokens[index] = Token::Word(text, self.tokens[index].location().clone());
        }
        Ok(())
    }
}

fn unquoted(tag: &str) -> String {
    let (mut plain, mut quote, mut chars) = (String::new(), None, tag.chars().peekable());
    while let Some(c) = chars.next() {
        match (c, quote) {
            ('\'' | '"', None) => quote = Some(c),
            _ if quote == Some(c) => quote = None,
            ('\\', None) => plain.extend(chars.next()),
            ('\\', Some('"')) => plain.push(chars.next_if(|next| "$\"\\".contains(*next)).unwrap_or(c)),
            _ => plain.push(c),
        }
    }
    plain
}

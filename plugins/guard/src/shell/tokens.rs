//! Cuts a script into tokens, keeping from the tokenizer what it would misread.
//!
//! After a here-document's tag it spills the inside of `$( )`, `${ }` and `$[ ]` out of their word, which would hide a
//! command or a path. So each of those passes through it as a number between two marks.

use std::ops::Range;

use brush_parser::{ParserOptions, Token};

use super::{Fault, scan};

/// A noncharacter, which Unicode keeps for a program's own use.
const MARK: char = '\u{fdd0}';

pub fn of(text: &str, options: &ParserOptions) -> Result<Vec<Token>, Fault> {
    let tokenize = |text: &str| {
        let tokens = brush_parser::uncached_tokenize_str(text, &options.tokenizer_options());
        tokens.map_err(|error| Fault::Syntax(error.to_string()))
    };
    let hidden = scan::check(text)?;
    if hidden.is_empty() {
        return tokenize(text);
    } else if text.contains(MARK) {
        return Err(Fault::Syntax("it holds the noncharacter U+FDD0".into()));
    }
    let mut tokens = tokenize(&hide(text, &hidden))?;
    for token in &mut tokens {
        if let Token::Word(word, _) = token {
            *word = reveal(word, text, &hidden).ok_or(Fault::Unclosed("a substitution"))?;
        }
    }
    Ok(tokens)
}

fn hide(text: &str, hidden: &[Range<usize>]) -> String {
    let (mut shown, mut from) = (String::new(), 0);
    for (number, range) in hidden.iter().enumerate() {
        shown += &format!("{}{MARK}{number}{MARK}", &text[from..range.start]);
        from = range.end;
    }
    shown + &text[from..]
}

fn reveal(word: &str, text: &str, hidden: &[Range<usize>]) -> Option<String> {
    let original = |number: &str| text.get(hidden.get(number.parse::<usize>().ok()?)?.clone());
    word.split(MARK).enumerate().map(|(index, part)| if index % 2 == 0 { Some(part) } else { original(part) }).collect()
}

//! Parses a shell script and follows it as a shell would, without running anything.

mod braces;
mod branches;
mod conditions;
mod here;
mod history;
mod scan;
mod scope;
mod tokens;
mod walk;
mod words;

use brush_parser::{ParseError, ParserOptions, Token, ast};

pub use braces::expand_braces;
pub use history::has_history_expansion;
pub use scope::Scope;
pub use walk::{Frames, in_subshell, walk_script, whole_script};
pub use words::unescape;

/// Room for a here-document that writes a long source file.
pub const MAX_SCRIPT_BYTES: usize = 128 << 10;

/// Bounds the size of the syntax tree, and so the depth of the recursion that frees it.
const MAX_TOKENS: usize = 8192;

/// Of subshells, groups, loops and conditions. The parser's time can double with each bracket.
const MAX_BLOCK_DEPTH: usize = 8;

/// The parser builds the whole of a `case`'s last branch twice, and so four times for the one inside it.
const MAX_CASE_DEPTH: usize = 3;

/// After these, a word is a command or a keyword again.
const LEAD_TO_A_COMMAND: [&str; 14] =
    ["{", "}", "!", "if", "then", "elif", "else", "fi", "while", "until", "do", "done", "esac", "time"];

/// Why a script was not parsed.
#[derive(Debug)]
pub enum Fault {
    TooLong,
    TooDeep,
    Unclosed(&'static str),
    Syntax(String),
}

fn parse(text: &str) -> Result<ast::Program, Fault> {
    if text.len() > MAX_SCRIPT_BYTES {
        return Err(Fault::TooLong);
    }
    let tokens = tokens::of(text)?;
    check_blocks(&tokens)?;
    brush_parser::parse_tokens(&tokens, &ParserOptions::default()).map_err(|error| {
        Fault::Syntax(match error {
            ParseError::ParsingNear(at) => format!("syntax error in line {}", text[..at.index].split('\n').count()),
            other => other.to_string(),
        })
    })
}

fn check_blocks(tokens: &[Token]) -> Result<(), Fault> {
    if tokens.len() > MAX_TOKENS {
        return Err(Fault::TooLong);
    }
    let (mut closers, mut starts_command, mut prefixes) = (Vec::new(), true, 0);
    for (index, token) in tokens.iter().enumerate() {
        let (text, is_operator) = (token.to_str(), matches!(token, Token::Operator(..)));
        let follows_name = index >= 2 && matches!(tokens[index - 2].to_str(), "function" | "coproc" | "time");
        let counts = is_operator || starts_command || follows_name;
        match text {
            _ if !counts => {}
            "(" => closers.push(")"),
            "{" => closers.push("}"),
            "if" => closers.push("fi"),
            "case" => closers.push("esac"),
            "for" | "while" | "until" => closers.push("done"),
            _ => drop(closers.pop_if(|closer| *closer == text)),
        }
        prefixes = if matches!(text, "!" | "coproc") { prefixes + 1 } else { 0 };
        let cases = closers.iter().filter(|closer| **closer == "esac").count();
        if closers.len().max(prefixes) > MAX_BLOCK_DEPTH || cases > MAX_CASE_DEPTH {
            return Err(Fault::TooDeep);
        }
        starts_command = is_operator || counts && LEAD_TO_A_COMMAND.contains(&text);
    }
    Ok(())
}

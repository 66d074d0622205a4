//! The arguments of `lockpane statusbar`.

use lexopt::prelude::*;

use crate::settings::Words;

pub const USAGE: &str = "\
Usage: lockpane statusbar set NAME TEXT [--tone plain|good|busy|warning|bad] [--left]
       lockpane statusbar clear NAME";

pub enum Request {
    Help,
    /// Without words, the segment of this name is removed.
    Show(String, Option<Words>),
}

pub fn parse(args: Vec<String>) -> Result<Request, lexopt::Error> {
    let (mut parser, mut values, mut words) = (lexopt::Parser::from_args(args), Vec::new(), Words::default());
    while let Some(argument) = parser.next()? {
        match argument {
            Short('h') | Long("help") => return Ok(Request::Help),
            Long("left") => words.left = true,
            Long("tone") => words.tone = parser.value()?.string()?.try_into()?,
            Value(value) => values.push(value.string()?),
            _ => {
                return Err(format!("{}; put `--` before a text that starts with a dash", argument.unexpected()).into());
            }
        }
    }
    match values.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["set", name, text] if !text.trim().is_empty() => {
            Ok(Request::Show(name.into(), Some(Words { text: text.into(), ..words })))
        }
        ["clear", name] | ["set", name, _] => Ok(Request::Show(name.into(), None)),
        _ => Err("give `set` with a name and one quoted text, or `clear` with a name".into()),
    }
}

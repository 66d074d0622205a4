//! Spots what an interactive shell would replace with an earlier line, which the guard cannot see.

pub fn has_history_expansion(text: &str) -> bool {
    let (mut quote, mut previous) = (None, '\n');
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '\\' if quote != Some('\'') => drop(chars.next()),
            '\'' | '"' if quote.is_none() => quote = Some(c),
            _ if quote == Some(c) => quote = None,
            _ if quote == Some('\'') => {}
            '^' if previous == '\n' => return true,
            // `$!`, `${!name}` and `[!a]` mean something else.
            '!' if previous == '$' || "[{".contains(previous) && chars.peek() != Some(&'!') => {}
            '!' if chars.peek().is_some_and(|&next| !" \t\n=(".contains(next) && Some(next) != quote) => return true,
            _ => {}
        }
        previous = c;
    }
    false
}

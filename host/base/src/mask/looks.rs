//! What a value looks like. Where a name or a place only hints at a secret, this tells one from ordinary text.

use super::is_among;

/// Values that say whether there is a secret, or what type it has.
const SWITCHES_AND_TYPES: &str = "true false yes no on off null nil none undefined required optional str string bytes \
    int bool boolean number usize u8 u16 u32 u64 i32 i64";

/// Whether the value is words as people write them, with no digits or symbols and no capital in the middle of a word.
pub fn is_plain(value: &[u8]) -> bool {
    let is_word = |word: &[u8]| {
        word.iter().all(u8::is_ascii_uppercase)
            || word[0].is_ascii_alphabetic() && word[1..].iter().all(u8::is_ascii_lowercase)
    };
    !value.is_ascii() && !value.iter().any(u8::is_ascii_digit)
        || value.split(|byte| b" -_./,:;!?')".contains(byte)).all(is_word)
}

/// Whether the value mixes letters with digits, or has letters whose case is random.
pub fn is_mixed(value: &[u8]) -> bool {
    let has = |class: fn(&u8) -> bool| value.iter().any(class);
    has(u8::is_ascii_digit) && has(u8::is_ascii_alphabetic) || has_random_case(value)
}

/// Whether the value is one word with a stretch that nobody would choose as a name.
pub fn is_opaque(value: &[u8]) -> bool {
    let is_random = |run: &[u8]| {
        let changes = run.windows(2).filter(|pair| pair[0].is_ascii_digit() != pair[1].is_ascii_digit()).count();
        run.len() >= 12 && changes >= 1 || run.len() >= 8 && changes >= 3 || run.len() >= 10 && has_random_case(run)
    };
    !value.contains(&b' ') && value.split(|byte| !byte.is_ascii_alphanumeric()).any(is_random)
}

pub fn is_path(value: &[u8]) -> bool {
    let is_rooted = matches!(value, [b'/', ..] | [b'~' | b'.', b'/', ..] | [b'.', b'.', b'/', ..]);
    // A key in base64 can start with a slash too.
    let is_base64 = value.len() >= 20 && !value.iter().any(|byte| b".-_".contains(byte)) && has_random_case(value);
    is_rooted && !is_base64
}

/// Whether the value is a path, an address, or a name with an extension.
pub fn is_file(value: &[u8]) -> bool {
    let ending = value.rsplit(|&byte| byte == b'.').next().filter(|ending| ending.len() < value.len());
    let has_extension = ending.is_some_and(|it| (1..=4).contains(&it.len()) && it.iter().all(u8::is_ascii_lowercase));
    is_path(value) || has_extension || value.contains(&b'/') && !is_opaque(value)
}

/// Whether the value is a type, a keyword or an expression. In a program's source those follow `password = `, and are
/// not passwords.
pub fn is_code(value: &[u8]) -> bool {
    let is_in_path = |byte: &u8| byte.is_ascii_alphanumeric() || b"_.:&".contains(byte);
    let (path, rest) = value.split_at(value.iter().take_while(|byte| is_in_path(byte)).count());
    let is_name = !path.is_empty() && !path[0].is_ascii_digit() && !has_random_case(path);
    let ends_call = matches!(rest.last(), Some(b'(' | b')' | b'[' | b']' | b'>' | b';' | b',' | b'?' | b'|'));
    let is_member = [&b"self."[..], b"this.", b"process.env.", b"var."].iter().any(|owner| path.starts_with(owner));
    match rest {
        [b'(' | b'<' | b'[', ..] => {
            is_name
                && (ends_call
                    || rest.starts_with(b"()")
                    || rest.contains(&b'"')
                    || rest.contains(&b'\'')
                    || path.contains(&b':'))
        }
        [b'{', name @ .., b'}'] if path.is_empty() => is_plain(name),
        [] | [b',' | b';' | b')', ..] if rest.len() <= 3 => {
            let is_reference = path.strip_prefix(b"&").is_some_and(is_plain);
            is_member || is_reference || SWITCHES_AND_TYPES.split(' ').any(|word| is_among(path, &[word]))
        }
        _ => is_member,
    }
}

pub fn has_random_case(value: &[u8]) -> bool {
    let count = |class: fn(&u8) -> bool| value.iter().filter(|byte| class(byte)).count();
    let (upper, lower) = (count(u8::is_ascii_uppercase), count(u8::is_ascii_lowercase));
    let rises = value.windows(2).filter(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase()).count();
    rises >= 2 && upper * 10 >= (upper + lower) * 3
}

//! Masks what is not one text: the words of a command, and JSON.

use serde_json::Value;

use super::names::{self, Hint};
use super::{Found, Kind, MASK, cover, find_secrets, looks, mask, merged};

/// A command's words are read as one line, since it is the word before a secret that gives it away.
pub fn mask_words(words: &[String]) -> Vec<String> {
    let secrets = find_in_words(words, |text| find_secrets(text, Kind::Whole));
    words.iter().zip(secrets).map(|(word, secrets)| cover(word, &secrets, 0)).collect()
}

/// The program and the names of its options. Any other word may be a prompt, which can hold anything.
pub fn options_only(words: &[String]) -> Vec<String> {
    let shown = |word: &String| {
        let (name, value) = word.split_once('=').map_or((&**word, None), |(name, value)| (name, Some(value)));
        let is_name = name.starts_with('-') && name.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'-');
        match value {
            _ if !is_name => MASK.to_owned(),
            Some(_) => format!("{name}={MASK}"),
            None => word.clone(),
        }
    };
    let words = mask_words(words);
    words.iter().take(1).cloned().chain(words.iter().skip(1).map(shown)).collect()
}

/// Masks each string as it reads once decoded, and keeps the structure.
pub fn mask_json(value: &mut Value) {
    match value {
        Value::String(text) => *text = mask(text).into_owned(),
        Value::Array(items) if items.iter().all(Value::is_string) => {
            let words: Vec<String> = items.iter().filter_map(|item| item.as_str().map(String::from)).collect();
            *items = mask_words(&words).into_iter().map(Value::String).collect();
        }
        Value::Array(items) => items.iter_mut().for_each(mask_json),
        Value::Object(fields) => {
            for (name, field) in fields {
                let is_named =
                    field.as_str().map(str::as_bytes).is_some_and(|text| match names::hint(name.as_bytes()) {
                        Some(Hint::Maybe) => looks::is_opaque(text),
                        hint => hint.is_some() && !text.is_empty(),
                    });
                if is_named { *field = MASK.into() } else { mask_json(field) }
            }
        }
        _ => {}
    }
}

/// For each word, where its secrets are. `find` is given each word alone, and all of them as a shell would spell them.
pub(super) fn find_in_words(words: &[String], find: impl Fn(&str) -> Found) -> Vec<Found> {
    let (mut line, mut starts) = (String::new(), Vec::new());
    for word in words {
        let is_plain =
            !word.is_empty() && word.bytes().all(|it| it.is_ascii_alphanumeric() || b"_-./:=@%+,".contains(&it));
        let quote = if is_plain { "" } else { "'" };
        starts.push(line.len() + quote.len());
        // A quote or a line break is replaced by a character of the same length, so that offsets carry over.
        line.extend([quote, &word.replace(['\'', '\n'], "_"), quote, " "]);
    }
    let in_line = find(&line);
    let each = words.iter().zip(starts).map(|(word, start)| {
        let first = in_line.partition_point(|secret| secret.end <= start);
        let touching = in_line[first..].iter().take_while(|secret| secret.start < start + word.len());
        let place = |at: usize| at.saturating_sub(start).min(word.len());
        merged(word, touching.map(|secret| place(secret.start)..place(secret.end)).chain(find(word)).collect())
    });
    each.collect()
}

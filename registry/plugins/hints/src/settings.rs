//! The `[plugins.hints]` table.

use regex_lite::Regex;
use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub alphabet: Alphabet,
    /// These are tried before the built-in ones.
    pub patterns: Vec<Pattern>,
}

/// The letters that labels are made of, easiest first.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Alphabet(Vec<char>);

impl Default for Alphabet {
    fn default() -> Self {
        Self("asdfjklghweruiopqtyzxcvbnm".chars().collect())
    }
}

impl TryFrom<String> for Alphabet {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let letters: Vec<char> = text.to_lowercase().chars().collect();
        let is_new = |(index, letter): (usize, &char)| letter.is_alphanumeric() && !letters[..index].contains(letter);
        match letters.len() >= 2 && letters.iter().enumerate().all(is_new) {
            true => Ok(Self(letters)),
            false => Err("give two or more letters or digits, each once"),
        }
    }
}

impl Alphabet {
    /// Makes labels of which none starts another, shortest first.
    pub fn labels(&self, count: usize) -> Vec<String> {
        let mut labels: Vec<String> = self.0.iter().map(char::to_string).collect();
        while labels.len() < count {
            // The last of the shortest becomes the start of longer ones, so the easiest letters stay single longest.
            let shortest = labels.iter().take_while(|it| it.chars().count() == labels[0].chars().count()).count();
            let start = labels.remove(shortest - 1);
            labels.extend(self.0.iter().map(|letter| format!("{start}{letter}")));
        }
        labels.truncate(count);
        labels
    }
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern(pub Regex);

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Regex::new(&text).map(Self).map_err(|error| format!("`{text}` is not a regular expression: {error}"))
    }
}

#[test]
fn no_label_starts_another_and_the_first_are_the_shortest() {
    let three = Alphabet::try_from("aSd".to_owned()).unwrap();
    assert_eq!(three.labels(3), ["a", "s", "d"]);
    assert_eq!(three.labels(4), ["a", "s", "da", "ds"]);
    for count in 0..60 {
        let labels = three.labels(count);
        assert_eq!(labels.len(), count);
        assert!(
            labels.iter().all(|one| labels.iter().filter(|other| other.starts_with(one)).count() == 1),
            "{labels:?}"
        );
        assert!(labels.is_sorted_by_key(String::len), "{labels:?}");
    }
    assert!(["", "a", "aba", "a b"].iter().all(|text| Alphabet::try_from(text.to_string()).is_err()));
}

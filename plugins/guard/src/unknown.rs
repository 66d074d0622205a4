//! Stand-ins for text that is only known once a line runs.
//!
//! Each is a Unicode noncharacter, so it travels through variables, pipes and nested scripts like any other text.
//! Invariant: only the guard puts them there; [`clean`] removes them from what it is sent.

/// A variable that the line did not set: anything, or nothing.
pub const VARIABLE: char = '\u{fdd0}';
/// What some program prints: anything, or nothing.
pub const OUTPUT: char = '\u{fdd1}';
/// What came from the network.
pub const FETCHED: char = '\u{fdd2}';
/// What came out of a decoder.
pub const DECODED: char = '\u{fdd3}';
/// Part of one file name, and never empty: a date or a process id.
pub const NAME: char = '\u{fdd4}';
/// The folders that a search such as `find` goes down through.
pub const FOUND: char = '\u{fdd5}';
/// The name that `mktemp` made up. Nothing of value is under it.
pub const FRESH: char = '\u{fdd6}';
/// A key or a password from the environment.
pub const SECRET: char = '\u{fdd7}';
/// What some files on disk hold, which have not been read yet.
pub const CONTENT: char = '\u{fdd8}';
/// A variable that a script uses, and that neither it nor the environment sets.
pub const UNSET: char = '\u{fdd9}';

/// Those that can be empty, or be a whole path.
pub const ANYTHING: [char; 7] = [VARIABLE, OUTPUT, FETCHED, DECODED, SECRET, CONTENT, UNSET];

pub fn is_stand_in(c: char) -> bool {
    (VARIABLE..=UNSET).contains(&c)
}

pub fn clean(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace(is_stand_in, "\u{fffd}")
}

/// For a person to read.
pub fn shown(text: &str) -> String {
    text.replace(is_stand_in, "…")
}

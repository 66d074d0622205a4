//! Paths, counts and times as they are shown.

use std::time::UNIX_EPOCH;

use lockpane_sdk::text::plain;

/// More names than this are counted instead.
const MAX_NAMED: usize = 3;

/// A path as git would show it: as it is, or quoted if it holds anything that would not read as itself.
pub fn shown_path(path: &[u8]) -> String {
    let is_plain = |text: &str| plain(text) == text && !text.contains(['"', '\\']);
    if let Some(text) = str::from_utf8(path).ok().filter(|text| is_plain(text)) {
        return text.into();
    }
    let spell = |&byte: &u8| match byte {
        b'"' | b'\\' | b'\n' | b'\t' | b'\r' => byte.escape_ascii().to_string(),
        b' '..=b'~' => char::from(byte).into(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", path.iter().map(spell).collect::<String>())
}

/// A path for JSON, which holds any text but no other bytes.
pub fn json_path(path: &[u8]) -> String {
    str::from_utf8(path).map_or_else(|_| shown_path(path), String::from)
}

pub fn named(names: &[String]) -> String {
    match names.split_at(names.len().min(MAX_NAMED)) {
        (first, []) => first.join(", "),
        (first, rest) => format!("{} and {} more", first.join(", "), rest.len()),
    }
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn ago(at_milliseconds: u64) -> String {
    let seconds = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs().saturating_sub(at_milliseconds / 1000);
    let units = [(86_400, "d"), (3600, "h"), (60, "m")];
    let (length, unit) = units.into_iter().find(|(length, _)| seconds >= *length).unwrap_or((1, "s"));
    format!("{}{unit} ago", seconds / length)
}

/// Lines the columns up. The last is left as long as it is.
pub fn table<const N: usize>(rows: &[[String; N]]) -> String {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<usize> = (0..N).map(|column| if column + 1 < N { width(column) + 2 } else { 0 }).collect();
    let line = |row: &[String; N]| row.iter().zip(&widths).map(|(cell, &width)| format!("{cell:width$}")).collect();
    rows.iter().map(line).map(|line: String| format!("{}\n", line.trim_end())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_could_draw_on_the_screen_or_pass_for_another_is_quoted() {
        let cases: [(&[u8], _); 5] = [
            ("src/café au lait.rs".as_bytes(), "src/café au lait.rs"),
            (b"a\nb", r#""a\nb""#),
            (b"\x1b[2J", r#""\033[2J""#),
            (b"caf\xe9", r#""caf\351""#),
            (br#"a"b\"#, r#""a\"b\\""#),
        ];
        cases.into_iter().for_each(|(path, shown)| assert_eq!(shown_path(path), shown));
    }
}

//! Reads a recording in asciicast, version 2 or 3.

use std::path::Path;

use serde_json::Value;

use lockpane_system::config::{FileError, decode_text};
use lockpane_term::Size;

/// This holds hours of an agent's output, and a test needs only seconds.
const MAX_BYTES: u64 = 64 << 20;

#[derive(Debug, PartialEq)]
pub enum Frame {
    Output(String),
    Resize(Size),
}

/// Each frame, with its time in seconds from the start. The first gives the size.
pub fn read(path: &Path) -> Result<Vec<(f64, Frame)>, FileError> {
    let refuse = |why: String| FileError::new(path.display(), why);
    let cannot = |error| refuse(format!("cannot read it: {error}"));
    let found = path.metadata().map_err(cannot)?;
    if !found.is_file() || found.len() > MAX_BYTES {
        return Err(refuse(format!("a recording is a file of at most {} MiB", MAX_BYTES >> 20)));
    }
    let text = decode_text(&std::fs::read(path).map_err(cannot)?, path.display())?;
    parse(&text).map_err(|(line, why)| FileError { line: Some(line), ..refuse(why.into()) })
}

fn parse(text: &str) -> Result<Vec<(f64, Frame)>, (usize, &'static str)> {
    let mut lines =
        (1..).zip(text.lines().map(str::trim)).filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
    let (number, header) = lines.next().unwrap_or((1, ""));
    let header: Value = serde_json::from_str(header).unwrap_or_default();
    let (cols, rows, is_relative) = match header["version"].as_u64() {
        Some(2) => (&header["width"], &header["height"], false),
        Some(3) => (&header["term"]["cols"], &header["term"]["rows"], true),
        _ => return Err((number, "this is not asciicast version 2 or 3; make a recording with `lockpane record`")),
    };
    let first = size(&format!("{cols}x{rows}")).ok_or((number, "the header must give the terminal's size"))?;
    let (mut frames, mut now) = (vec![(0.0, first)], 0.0);
    for (number, line) in lines {
        let (time, kind, data): (f64, String, Value) =
            serde_json::from_str(line).map_err(|_| (number, r#"an event is one line, such as [0.5, "o", "text"]"#))?;
        now = f64::max(now, if is_relative { now + time } else { time });
        let frame = match (&*kind, data.as_str()) {
            ("o", text) => Frame::Output(text.ok_or((number, "output must be a string"))?.into()),
            ("r", text) => text.and_then(size).ok_or((number, r#"a size is written as "80x24""#))?,
            _ => continue,
        };
        frames.push((now, frame));
    }
    Ok(frames)
}

fn size(text: &str) -> Option<Frame> {
    let (cols, rows) = text.split_once('x')?;
    Some(Frame::Resize(Size { cols: cols.parse().ok()?, rows: rows.parse().ok()? }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_versions_give_the_same_frames() {
        let two =
            "{\"version\":2,\"width\":9,\"height\":3}\r\n[1,\"o\",\"a\"]\r\n\r\n[2,\"i\",\"b\"]\r\n[3,\"r\",\"5x2\"]";
        let three =
            "{\"version\":3,\"term\":{\"cols\":9,\"rows\":3}}\n# note\n[1,\"o\",\"a\"]\n[1,\"x\",0]\n[1,\"r\",\"5x2\"]";
        let resize = |cols, rows| Frame::Resize(Size { cols, rows });
        for text in [two, three] {
            assert_eq!(
                parse(text),
                Ok(vec![(0.0, resize(9, 3)), (1.0, Frame::Output("a".into())), (3.0, resize(5, 2))])
            );
        }
    }
}

//! Finds where the first character or escape sequence of some input ends, without interpreting it.
//!
//! Invariant: a complete token does not depend on the bytes after it, so any split of the input scans alike.

pub const ESC: u8 = 0x1b;
const BEL: u8 = 0x07;

/// Longer than any key or reply that is understood. The rest of such a sequence is skipped without being stored.
pub const SEQUENCE_LIMIT: usize = 1024;

pub enum Token<'a> {
    Char(char),
    Byte(u8),
    /// An ESC that starts no sequence: the Escape key, or Alt on what follows.
    Escape,
    Csi(Sequence<'a>),
    Ss3(Sequence<'a>),
    /// `CSI [ LETTER`: F1 to F5 on the Linux console.
    LinuxFunction(u8),
    /// `CSI M` and three raw bytes.
    LegacyMouse([u8; 3]),
    /// A control string: its introducer, such as `]`, and its body.
    String(u8, &'a [u8]),
    /// The start of a sequence that something else cut short.
    Broken,
    Overlong(Overlong),
}

#[derive(Clone, Copy, Debug)]
pub enum Overlong {
    Csi,
    String,
}

/// Why more input is needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Partial {
    /// A lone ESC.
    Escape,
    /// Either the start of a sequence or an Alt key: `ESC [` is also Alt+[.
    Ambiguous,
    /// Surely the start of a sequence or character.
    Sequence,
}

pub struct Sequence<'a> {
    /// Everything between the introducer and the last byte.
    pub body: &'a [u8],
    pub last: u8,
}

/// The first token of `input`, which is not empty, and its length. With `ended`, no more is coming, and the result is
/// never partial.
pub fn scan(input: &[u8], ended: bool) -> Result<(Token<'_>, usize), Partial> {
    let scanned = match input {
        [ESC] => Err(Partial::Escape),
        [ESC, b'[', ..] => csi(input),
        [ESC, b'O', ..] => ss3(input),
        [ESC, b']' | b'P' | b'_' | b'^' | b'X', ..] => string(input),
        [ESC, ..] => Ok((Token::Escape, 1)),
        _ => return character(input, ended),
    };
    match scanned {
        Err(Partial::Sequence) if ended => Ok((Token::Broken, input.len())),
        Err(_) if ended => Ok((Token::Escape, 1)),
        other => other,
    }
}

fn character(input: &[u8], ended: bool) -> Result<(Token<'_>, usize), Partial> {
    let head = &input[..input.len().min(char::MAX_LEN_UTF8)];
    if let Some(c) = head.utf8_chunks().next().and_then(|chunk| chunk.valid().chars().next()) {
        return Ok((Token::Char(c), c.len_utf8()));
    }
    let cut_short = str::from_utf8(head).is_err_and(|error| error.error_len().is_none());
    if cut_short && !ended { Err(Partial::Sequence) } else { Ok((Token::Byte(input[0]), 1)) }
}

fn csi(input: &[u8]) -> Result<(Token<'_>, usize), Partial> {
    match input[2..] {
        [] | [b'['] => return Err(Partial::Ambiguous),
        [b'[', letter @ b'A'..=b'E', ..] => return Ok((Token::LinuxFunction(letter), 4)),
        [b'M', button, col, row, ..] => return Ok((Token::LegacyMouse([button, col, row]), 6)),
        [b'M', ..] => return Err(Partial::Sequence),
        _ => {}
    }
    for (index, &byte) in input.iter().enumerate().take(SEQUENCE_LIMIT).skip(2) {
        let body = &input[2..index];
        // rxvt ends shifted keys with `$`, which anywhere else is followed by a last byte.
        let rxvt_shift = byte == b'$' && matches!(body.len(), 1 | 2) && body.iter().all(u8::is_ascii_digit);
        if rxvt_shift || is_last(byte) {
            return Ok((Token::Csi(Sequence { body, last: byte }), index + 1));
        }
        if !is_parameter(byte) {
            return Ok(if body.is_empty() { (Token::Escape, 1) } else { (Token::Broken, index) });
        }
    }
    overlong(input, Overlong::Csi).ok_or(Partial::Sequence)
}

fn ss3(input: &[u8]) -> Result<(Token<'_>, usize), Partial> {
    // Some terminals put modifiers here, at most as in `SS3 1;16 P`.
    let length = input[2..].iter().take(4).take_while(|byte| matches!(byte, b'0'..=b'9' | b';')).count();
    let &last = input.get(2 + length).ok_or(Partial::Ambiguous)?;
    Ok((Token::Ss3(Sequence { body: &input[2..2 + length], last }), 3 + length))
}

fn string(input: &[u8]) -> Result<(Token<'_>, usize), Partial> {
    // With no terminator, only what starts like a terminal's reply is dropped. The rest was Alt and typing.
    let is_reply = matches!(
        input[1..],
        [b']', b'0'..=b'9', ..] | [b'P', b'0'..=b'9' | b'>' | b'!' | b'=', ..] | [b'_', b'G', b'i' | b'I', ..]
    );
    let partial = if is_reply { Partial::Sequence } else { Partial::Ambiguous };
    let Some(end) = input.iter().take(SEQUENCE_LIMIT).skip(2).position(|&byte| byte < b' ').map(|at| at + 2) else {
        return overlong(input, Overlong::String).ok_or(partial);
    };
    let token = Token::String(input[1], &input[2..end]);
    match input[end..] {
        [BEL, ..] if input[1] == b']' && end > 2 => Ok((token, end + 1)),
        [ESC, b'\\', ..] => Ok((token, end + 2)),
        [ESC] => Err(partial),
        _ if is_reply => Ok((Token::Broken, end)),
        _ => Ok((Token::Escape, 1)),
    }
}

fn overlong(input: &[u8], kind: Overlong) -> Option<(Token<'static>, usize)> {
    (input.len() >= SEQUENCE_LIMIT).then_some((Token::Overlong(kind), SEQUENCE_LIMIT))
}

impl Overlong {
    /// How much of `input` still belongs to the sequence, and whether it ends there.
    pub fn skip(self, input: &[u8]) -> (usize, bool) {
        let end = match self {
            Self::Csi => input.iter().position(|&byte| !is_parameter(byte)),
            Self::String => input.iter().position(|&byte| byte < b' '),
        };
        let Some(end) = end else { return (input.len(), false) };
        match (self, &input[end..]) {
            (Self::Csi, &[last, ..]) if is_last(last) => (end + 1, true),
            (Self::String, [BEL, ..]) => (end + 1, true),
            (Self::String, [ESC, b'\\', ..]) => (end + 2, true),
            (Self::String, [ESC]) => (end, false),
            _ => (end, true),
        }
    }
}

fn is_parameter(byte: u8) -> bool {
    (0x20..0x40).contains(&byte)
}

fn is_last(byte: u8) -> bool {
    (0x40..0x7f).contains(&byte)
}

/// The numbers of a sequence: fields split at `;`, each with parts split at `:`.
pub struct Parameters<'a>(&'a str);

impl<'a> Parameters<'a> {
    /// `None` if `body` holds anything else, or a number too large to mean anything.
    pub fn parse(body: &'a [u8]) -> Option<Self> {
        let text = str::from_utf8(body).ok()?;
        let is_number = |part: &str| part.len() < 10 && part.bytes().all(|byte| byte.is_ascii_digit());
        text.split([';', ':']).all(is_number).then_some(Self(text))
    }

    pub fn count(&self) -> usize {
        if self.0.is_empty() { 0 } else { self.0.split(';').count() }
    }

    pub fn get(&self, field: usize) -> Option<u32> {
        self.part(field, 0)
    }

    pub fn part(&self, field: usize, part: usize) -> Option<u32> {
        self.parts(field).nth(part)?
    }

    pub fn parts(&self, field: usize) -> impl Iterator<Item = Option<u32>> {
        self.0.split(';').nth(field).into_iter().flat_map(|field| field.split(':')).map(|part| part.parse().ok())
    }
}

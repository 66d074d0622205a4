use fastrand::Rng;

use super::*;
use crate::input::scan::SEQUENCE_LIMIT;

/// Input that is mostly pieces of sequences, since uniform bytes seldom reach the parser's corners.
fn noise(rng: &mut Rng) -> Vec<u8> {
    const PIECES: &str = "\x1b \x1b \x1b[ \x1b[ \x1bO \x1b] \x1bP \x1b_ \x1b\\ \x1b[200~ \x1b[201~ \x1b[< \x1b[M \x1b[?1u \
                          \x07 ; ; : 1 2 13 27 97 57400 u ~ M m A R $ [ ? - é 你 11;rgb: f/ >| \r";
    let pieces: Vec<_> = PIECES.split(' ').collect();
    let mut bytes = Vec::new();
    for _ in 0..rng.usize(1..30) {
        match rng.u8(..200) {
            0 => bytes.extend(vec![b'1'; rng.usize(SEQUENCE_LIMIT - 8..SEQUENCE_LIMIT + 8)]),
            1..20 => bytes.push(rng.u8(..)),
            _ => bytes.extend(pieces[rng.usize(..pieces.len())].bytes()),
        }
    }
    bytes
}

#[test]
fn any_split_of_the_bytes_decodes_alike() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..4000 {
        let bytes = noise(&mut rng);
        let mut line = Line::new(false);
        let mut rest = bytes.as_slice();
        while !rest.is_empty() {
            let (piece, tail) = rest.split_at(rng.usize(1..=rest.len().min(3 + rest.len() / 50)));
            line.send(piece);
            rest = tail;
        }
        assert_eq!(line.wait(60_000).events, decode(&bytes), "{}", bytes.escape_ascii());
    }
}

#[test]
fn noise_never_grows_the_decoder_or_outlasts_a_deadline() {
    let mut rng = Rng::with_seed(2);
    let mut line = Line::new(false);
    for _ in 0..4000 {
        line.send(noise(&mut rng));
        assert!(line.decoder.pending_len() <= SEQUENCE_LIMIT + 1);
        assert!(line.decoder.pending_len() == 0 || line.decoder.deadline().is_some());
        if rng.bool() {
            line.wait(3000);
            assert_eq!((line.decoder.pending_len(), line.decoder.deadline()), (0, None));
        }
        for event in line.events.drain(..) {
            if let Event::Key(key) = event {
                let out = encoded(&key, &InputModes { modify_other_keys: rng.u8(..3), ..kitty(rng.u8(..32)) });
                assert!(out.len() < SEQUENCE_LIMIT * 2 && !key.chord().to_string().contains(char::is_control));
            }
        }
    }
}

#[test]
fn a_chord_survives_every_protocol_that_can_say_it() {
    let named = "Enter Tab BSpace Escape Space Up Down Left Right Home End PgUp PgDn IC DC F1 F3 F5 F12 F20 F35 é Ж";
    let names = named.split(' ').map(String::from).chain(('!'..='~').map(String::from));
    for name in names {
        for prefix in ["", "C-", "M-", "S-", "C-M-", "C-S-", "M-S-", "C-M-S-", "Super-"] {
            let chord = Chord::parse_lenient(&format!("{prefix}{name}")).unwrap();
            assert_eq!(Chord::parse_lenient(&chord.to_string()), Ok(chord));
            for modes in [other_keys(2), kitty(1), kitty(7), kitty(8), kitty(31)] {
                // Under kitty's first flag a key that types is sent as its text.
                if chord.to_string() != "S-Space" || !matches!(modes.kitty_flags, 1 | 7) {
                    assert_eq!(key(encoded(&chord.into(), &modes)).chord(), chord, "{chord} to {modes:?}");
                }
            }
        }
    }
}

#[test]
fn no_content_escapes_a_bracketed_paste() {
    let mut rng = Rng::with_seed(3);
    for _ in 0..2000 {
        let mut out = Vec::new();
        encode_paste(&noise(&mut rng), &InputModes { bracketed_paste: true, ..InputModes::default() }, &mut out);
        assert_eq!(decode(&out), [Event::Paste(out[6..out.len() - 6].to_vec())]);
    }
}

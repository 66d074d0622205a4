//! Output and resizes in any order leave well-formed lines, and how the output was split changes nothing.
//!
//! The input is cut at each 0xff, which UTF-8 never holds. A piece is a byte for the size, then output.

#![no_main]

use lockpane_term::{Line, Options, Size, Terminal};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let options = Options { scrollback: 20, checksum_reports: true };
    let mut whole = Terminal::new(Size { cols: 20, rows: 5 }, options);
    whole.allow_block_queries(true);
    whole.listen_osc(&[9, 777, 7501]);
    let mut split = whole.clone();
    for (&shape, output) in data.split(|&byte| byte == 0xff).filter_map(<[u8]>::split_first) {
        let size = Size { cols: u16::from(shape & 0x1f) + 1, rows: u16::from(shape >> 5) + 1 };
        whole.resize(size);
        split.resize(size);
        whole.feed(output);
        output.chunks(usize::from(shape % 7) + 1).for_each(|chunk| split.feed(chunk));

        assert_eq!(checked_lines(&whole), checked_lines(&split));
        assert_eq!((whole.cursor(), whole.title()), (split.cursor(), split.title()));
        assert_eq!(whole.take_events(), split.take_events());
        assert_eq!(replies(&mut whole), replies(&mut split));
        assert!(whole.cursor().col < size.cols && whole.cursor().row < size.rows);
        assert!(!whole.title().contains(char::is_control));
        for block in whole.commands() {
            assert!(block.output.start <= block.output.end, "{block:?}");
            assert!(!whole.command_output(&block).contains('\x1b'));
        }
        let _ = whole.prompt_input();
    }
});

/// Without mode 2034's tokens, which are random.
fn replies(terminal: &mut Terminal) -> Vec<Vec<u8>> {
    let replies = terminal.take_replies();
    replies.split(|&byte| byte == 0x1b).filter(|reply| !reply.starts_with(b"P>2034;")).map(Vec::from).collect()
}

fn checked_lines(terminal: &Terminal) -> Vec<String> {
    let lines = (terminal.first_line().0..terminal.screen_top().0 + u64::from(terminal.size().rows)).map(Line);
    let checked = |line| {
        let mut next = 0;
        terminal.visit_line(line, |cell| {
            assert!(cell.col == next && !cell.text.is_empty() && !cell.text.contains(char::is_control));
            next += u16::from(cell.width);
        });
        assert!(next <= terminal.size().cols);
        terminal.line_text(line)
    };
    lines.map(checked).collect()
}

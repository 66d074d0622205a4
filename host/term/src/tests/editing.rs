use super::fed;

/// Every case starts from this, on a screen of 5 by 4, with the cursor at the top left.
const FULL: &str = "abcde\r\nfghij\r\nklmno\r\npqrst^[H";
/// Rows 2 and 3, columns 2 to 4.
const BOX: &str = "^[?69h^[2;4s^[2;3r";

fn start(input: &str) -> crate::Terminal {
    fed(5, 4, &format!("{FULL}{}", input.replace("BOX", BOX)))
}

#[test]
fn editing_sequences_leave_the_screen_that_xterm_does() {
    let cases = [
        ("ED below", "^[2;3H^[J", "abcde|fg||"),
        ("ED above", "^[2;3H^[1J", "|   ij|klmno|pqrst"),
        ("ED all", "^[2;3H^[2Jx", "|  x||"),
        ("EL", "^[1;3H^[K^[2;3H^[1K^[3;3H^[2K", "ab|   ij||pqrst"),
        ("EL ignores margins", "BOX^[2;3H^[K", "abcde|fg|klmno|pqrst"),
        ("ECH", "^[1;2H^[2X^[2;4H^[9X", "a  de|fgh|klmno|pqrst"),
        ("ICH", "^[1;2H^[2@", "a  bc|fghij|klmno|pqrst"),
        ("ICH in margins", "BOX^[2;2H^[@", "abcde|f ghj|klmno|pqrst"),
        ("ICH outside margins", "BOX^[2;1H^[@", "abcde|fghij|klmno|pqrst"),
        ("DCH", "^[1;2H^[2P^[2;2H^[99P", "ade|f|klmno|pqrst"),
        ("DCH in margins", "BOX^[2;2H^[P", "abcde|fhi j|klmno|pqrst"),
        ("IL", "^[2;3H^[Lx", "abcde|x|fghij|klmno"),
        ("IL in margins", "BOX^[2;3H^[L", "abcde|f   j|kghio|pqrst"),
        ("IL outside margins", "BOX^[1;3H^[L", "abcde|fghij|klmno|pqrst"),
        ("DL", "^[2;3H^[2M", "abcde|pqrst||"),
        ("DL in margins", "BOX^[2;3H^[M", "abcde|flmnj|k   o|pqrst"),
        ("SU", "^[2;4r^[S", "abcde|klmno|pqrst|"),
        ("SD", "^[1;3r^[2T", "||abcde|pqrst"),
        ("SL", "BOX^[ @", "abcde|fhi j|kmn o|pqrst"),
        ("SR", "^[2 A", "  abc|  fgh|  klm|  pqr"),
        ("DECIC", "BOX^[2;3H^['}", "abcde|fg hj|kl mo|pqrst"),
        ("DECDC", "^[1;2H^[2'~", "ade|fij|kno|pst"),
        ("DECBI at the margin", "BOX^[2;2H^6", "abcde|f ghj|k lmo|pqrst"),
        ("DECFI at the margin", "BOX^[2;4H^9", "abcde|fhi j|kmn o|pqrst"),
        ("RI at the top", "^M", "|abcde|fghij|klmno"),
        ("LF beside the margins does not scroll", "BOX^[3;1H\nx", "abcde|fghij|xlmno|pqrst"),
        ("text wraps within margins", "BOX^[3;3H1234", "abcde|fl12j|k34 o|pqrst"),
        ("EL spares a character that waits to wrap", "12345^[Kx", "12345|xghij|klmno|pqrst"),
        ("and a wide one, in any colour", "123世^[41m^[Kx", "123世|xghij|klmno|pqrst"),
        ("and one at the right margin", "BOX^[2;2H123^[Kx", "abcde|f123|kxmno|pqrst"),
        ("and one with no autowrap", "^[?7l12345^[K", "12345|fghij|klmno|pqrst"),
        ("so does DECSEL", "12345^[?Kx", "12345|xghij|klmno|pqrst"),
        ("so does ED", "12345^[Jx", "12345|x||"),
        ("so does DECSED", "12345^[?Jx", "12345|x||"),
        ("EL to the left takes it, and the wrap still comes", "12345^[1Kx", "|xghij|klmno|pqrst"),
        ("EL takes the last column when the cursor was put there", "^[1;5H^[K", "abcd|fghij|klmno|pqrst"),
        ("ECH takes a character that waits to wrap", "12345^[Xx", "1234x|fghij|klmno|pqrst"),
        ("so do DCH and ICH", "12345^[P^[2;1H12345^[@", "1234|1234|klmno|pqrst"),
        ("no autowrap", "^[?7l^[1;4H123", "abc13|fghij|klmno|pqrst"),
        ("insert mode", "^[4h^[1;2H12", "a12bc|fghij|klmno|pqrst"),
        ("REP", "^[1;4Hx^[3b", "abcxx|xxhij|klmno|pqrst"),
        ("DECALN", "BOX^#8x", "xEEEE|EEEEE|EEEEE|EEEEE"),
        ("DECCOLM clears and homes", "BOX^[3;3H^[?3hx", "x|||"),
        ("DECCOLM with DECNCSM", "^[?95h^[3;3H^[?3hx", "xbcde|fghij|klmno|pqrst"),
        ("DECCOLM when not allowed", "^[?40l^[?3h", "abcde|fghij|klmno|pqrst"),
        ("DECFRA", "^[42;2;2;3;9$x", "abcde|f****|k****|pqrst"),
        ("DECFRA with a control", "^[27;1;1;4;5$x", "abcde|fghij|klmno|pqrst"),
        ("DECERA in origin mode", "BOX^[?6h^[1;1;1;2$z", "abcde|f  ij|klmno|pqrst"),
        ("DECERA upside down", "^[3;3;2;2$z", "abcde|fghij|klmno|pqrst"),
        ("DECCRA overlapping", "^[1;1;2;3;1;2;2$v", "abcde|fabcj|kfgho|pqrst"),
        ("DECCRA off the edge", "^[1;1;3;3;1;4;4$v", "abcde|fghij|klmno|pqrab"),
        ("DECSCA stops selective erasure", "^[1;2H^[1\"qX^[0\"q^[?2J", " X|||"),
        ("DECSCA stops DECSERA", "^[1;2H^[1\"qX^[1;1;1;4${", " X  e|fghij|klmno|pqrst"),
        ("DECSCA does not stop ED", "^[1\"qX^[2J", "|||"),
        ("SPA stops ED", "^[1;2H^VX^W^[2J", " X|||"),
        ("SPA does not stop DECSERA", "^VX^W^[1;1;1;2${", "  cde|fghij|klmno|pqrst"),
        ("1049 clears the alternate screen", "^[?47hx^[?47l^[?1049h", "|||"),
        ("47 keeps it", "^[?47hx^[?47l^[?47h", "x|||"),
        ("1047 clears it on leaving", "^[?1047hx^[?1047l^[?47h", "|||"),
        ("1049 restores text and cursor", "^[2;2H^[?1049h^[Hzz^[?1049lx", "abcde|fxhij|klmno|pqrst"),
        ("RIS", "BOX^[?6h^(0^[?1049h^cq", "q|||"),
        ("line drawing", "^(0lqk^(Bq^)0\x0ex\x0fx", "┌─┐q│|xghij|klmno|pqrst"),
        ("single shift", "^*0^Nqq", "─qcde|fghij|klmno|pqrst"),
        ("DECRC restores the character set", "^(0^7^(B^8q", "─bcde|fghij|klmno|pqrst"),
        ("a control inside a sequence acts at once", "^[2\nCx", "abcde|fgxij|klmno|pqrst"),
        ("CAN cancels a sequence", "^[2\x18J", "Jbcde|fghij|klmno|pqrst"),
        ("a malformed sequence is skipped", "^[2?J^[1 2Jx", "xbcde|fghij|klmno|pqrst"),
    ];
    for (case, input, expected) in cases {
        assert_eq!(start(input).shown(), expected, "{case}");
    }
}

#[test]
fn the_cursor_moves_as_in_xterm() {
    let cases = [
        ("CUP is held to the screen", "^[99999;99H", (3, 4)),
        ("CUU stops at the top margin", "BOX^[3;3H^[9A", (1, 2)),
        ("CUD from below the region", "^[1;2r^[3;3H^[9B", (3, 2)),
        ("CUF stops at the right margin", "BOX^[9C", (0, 3)),
        ("CUB stops at the left margin", "BOX^[1;5H^[9D", (0, 1)),
        ("CR goes to the left margin", "BOX^[1;4H\r", (0, 1)),
        ("CR from left of it", "^[?69h^[3;4s^[1;2H\r", (0, 0)),
        ("CNL and CPL", "^[1;3H^[3E^[F", (2, 0)),
        ("HPR and VPR", "^[2a^[e", (1, 2)),
        ("origin mode counts from the margins", "BOX^[?6h^[2;2H", (2, 2)),
        ("origin mode confines", "BOX^[?6h^[9;9H", (2, 3)),
        ("the last column waits to wrap", "12345", (0, 4)),
        ("BS from there", "12345\x08", (0, 3)),
        ("DECRC restores the wait", "12345^7^[H^8x", (1, 1)),
        ("DECRC with nothing saved", "^[3;3H^8", (0, 0)),
        ("DECSTR forgets the saved cursor", "^[3;3H^7^[!p^8", (0, 0)),
        ("each screen has a saved cursor", "^[2;2H^7^[?47h^[3;3H^7^[?47l^8", (1, 1)),
        ("no reverse wrap by default", "123456\x08\x08", (1, 0)),
        ("reverse wrap over a soft wrap", "^[?45h123456\x08\x08", (0, 4)),
        ("reverse wrap stops at a line break", "^[?45h^[2;1H\x08", (1, 0)),
        ("1045 crosses one", "^[?1045h^[2;1H^[2D", (0, 3)),
        ("1045 goes round to the bottom", "^[?1045h\x08", (3, 4)),
        ("a tab stops at the last column", "\t\t", (0, 4)),
        ("tab stops are set", "^[1;3H^H\r\t", (0, 2)),
        ("and cleared", "^[1;3H^H^[g\r\t", (0, 4)),
        ("CBT", "^[1;2H^H^[1;5H^[Z", (0, 1)),
        ("LNM", "^[20h^[1;3H\n", (1, 0)),
        ("a one-row region is ignored", "^[2;2H^[3;3r", (1, 1)),
        ("DECSCL 3 has no side margins", "^[63\"pBOX^[9C", (0, 4)),
        ("XTRESTORE", "^[?7s^[?7l^[?7r123456", (1, 1)),
    ];
    for (case, input, expected) in cases {
        assert_eq!(start(input).position(), expected, "{case}");
    }
}

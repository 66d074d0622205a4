//! Input that would take the parser or the guard too long, or too deep. Without its limit, each case hangs or overflows.

mod common;

use common::{context, guard};
use lockpane_guard::{Context, Verdict};

fn rule(line: &str) -> String {
    guard().judge("execute", line, &context(), &[]).rule
}

#[test]
fn deep_nesting_asks_whether_or_not_it_is_closed() {
    let pairs = [
        ("(", ")"),
        ("( ", "; )"),
        ("$(", ")"),
        ("\"$(", ")\""),
        ("$((", "))"),
        ("${a:-", "}"),
        ("$[", "]"),
        ("a['b'", "]"),
        ("cat <(", ")"),
        ("{ ", "; }"),
        ("f() { ", "; }"),
        ("function f { ", "; }"),
        ("if ", "; then a; fi"),
        ("while a; do ", "; done"),
        ("case a in a) ", "; esac"),
        ("case a in (a) ", "; esac"),
        ("time -p case a in a) ", "; esac"),
        ("coproc a { ", "; }"),
        ("for ((;;)) { ", "; }"),
        ("coproc ", ""),
        ("eval ", ""),
        ("sudo ", ""),
        ("$a ", ""),
    ];
    for (open, close) in pairs {
        for depth in [40, 3000] {
            for line in [open.repeat(depth) + "a", open.repeat(depth) + "a" + &close.repeat(depth)] {
                let rule = rule(&line);
                assert!(rule == "too-complex" || rule == "unparseable", "{open} {depth} deep: {rule}");
            }
        }
    }
}

#[test]
fn a_line_that_is_huge_or_multiplies_itself_asks() {
    let lines = [
        format!("echo {}", "a".repeat(1 << 20)),
        "a;".repeat(50_000),
        "case a in a) ".repeat(8) + &"a; ".repeat(3000),
        format!("echo {}", "{a,b}".repeat(40)),
        format!("a=aa; {}", "a=$a$a; ".repeat(60)),
        format!("{}a{}", "for i in 1 2 3 4 5 6 7 8 9 10 11 12; do ".repeat(8), "; done".repeat(8)),
        (0..15).map(|n| format!("f{n}() {{ {} }}; ", format!("f{};", n + 1).repeat(9))).collect::<String>() + "f0",
        format!("echo a > f; {}", "cat f f f f >> f; ".repeat(40)),
        format!("[[ {} a ]]", "! ".repeat(3000)),
        format!("cat {}\n{}", "<<E ".repeat(1000), "E\n".repeat(1000)),
        format!("a={}; cat {}", "a/".repeat(2000), "$a ".repeat(100)),
        format!("cp {} b", "a ".repeat(8000)),
        format!("printf '{}%s' {}", "a".repeat(50_000), "b ".repeat(4000)),
    ];
    for line in lines {
        assert_eq!(rule(&line), "too-complex", "{}", &line[..40]);
    }
}

#[test]
fn long_but_ordinary_lines_are_judged() {
    let source = "if (a) { b(\"it's\", `c`, $(d, [e]); }\n".repeat(3000);
    let lines = [
        format!("cat > a.js <<'E'\n{source}E"),
        format!("echo {}", "~=".repeat(60_000)),
        format!("git add {}", "src/a.rs ".repeat(3000)),
        "echo step && make -C a > b.log\n".repeat(300),
        format!("[[ {} a ]]", "a && ".repeat(2000)),
    ];
    for line in lines {
        assert_eq!(rule(&line), "no-objection", "{}", &line[..40]);
        assert_eq!(rule(&format!("{line}\nrm -rf ~")), "delete-home", "{}", &line[..40]);
    }
}

#[test]
fn no_mangled_line_panics_or_is_denied() {
    let cases = [
        include_str!("cases/deletes.txt"),
        include_str!("cases/machine.txt"),
        include_str!("cases/services.txt"),
        include_str!("cases/remote.txt"),
        include_str!("cases/rehearsals.txt"),
        include_str!("cases/processes.txt"),
    ];
    let lines: Vec<_> = cases.iter().flat_map(|cases| cases.lines()).map(|line| line.replace('⏎', "\n")).collect();
    let signs: Vec<_> =
        "$ { } ( ) [ ] ' \" ` \\ é 世 ~ * - = # < > << | & ; : % ! @ , . / $( ${ \n \0".split(' ').collect();
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..10_000 {
        let mut line = lines[random.usize(..lines.len())].clone();
        for _ in 0..random.usize(1..4) {
            let start = line.floor_char_boundary(random.usize(..=line.len()));
            let end = line.floor_char_boundary(start + random.usize(..3));
            line.replace_range(start..end, signs[random.usize(..signs.len())]);
        }
        let context = Context { typed: random.bool(), ..context() };
        let finding = std::panic::catch_unwind(|| guard().judge("execute", &line, &context, &[]));
        assert!(finding.is_ok_and(|finding| finding.verdict != Verdict::Deny), "{line:?}");
    }
}

#[test]
fn a_here_document_in_what_only_looks_like_arithmetic_asks() {
    let seed = include_bytes!("../../../fuzz/seeds/guard/here-document-in-false-arithmetic");
    assert_eq!(rule(&String::from_utf8_lossy(&seed[1..])), "unparseable");
}

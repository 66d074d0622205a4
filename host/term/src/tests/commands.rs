use super::terminal;
use crate::{Event, Line, Point, PromptInput, Size, Terminal};

/// `<A>` stands for the mark `OSC 133;A`, `{...}` for any OSC, and `\n` for CR LF.
fn mark(terminal: &mut Terminal, script: &str) {
    let script = script.replace('<', "^]133;").replace('{', "^]").replace(['>', '}'], "\x07");
    terminal.write(&script.replace('\n', "\r\n"));
}

fn session(script: &str) -> Terminal {
    let mut terminal = terminal(20, 6);
    mark(&mut terminal, script);
    terminal
}

/// Each block as `command=output=status`, where the status is the exit code, `?` or `running`.
fn blocks(terminal: &Terminal) -> Vec<String> {
    let describe = |block: crate::CommandBlock| {
        let code = block.exit_code.map_or("?".into(), |code| code.to_string());
        let status = if block.finished { &code } else { "running" };
        format!("{}={}={status}", block.command, terminal.command_output(&block))
    };
    terminal.commands().map(describe).collect()
}

#[test]
fn marks_become_command_blocks() {
    let cases: &[(&str, &str, &[&str])] = &[
        ("all four", "<A>$ <B>ls\n<C>a\nb\n<D;2><A>$ <B>", &["ls=a\nb=2"]),
        ("running", "<A>$ <B>make\n<C>half", &["make=half=running"]),
        ("no final line break", "<A>$ <B>x\n<C>out<D;0>%<A>$ <B>", &["x=out=0"]),
        ("a wrapped command", "<A>$ <B>echo 12345678901234567890\n<C><D;0>", &["echo 12345678901234567890==0"]),
        ("cmdline_url", "<A>$ <B>!!\n<C;cmdline_url=a%3B%20%C3%A9%1B;aid=1><D;0>", &["a; é==0"]),
        ("cmdline", "<A>$ \n<C;cmdline=a\\;\\ b;aid=1><D;0>", &["a; b==0"]),
        ("cmdline in C quotes", "<A>$ \n<C;cmdline=$'a;\\n\\'\\303\\251'><D;0>", &["a;\n'é==0"]),
        ("633", "{633;A}$ {633;B}x\n{633;E;a\\x3b\\\\b;nonce}{633;C}o\n{633;D;1}", &["a;\\b=o=1"]),
        ("no B", "<A>$ ls\n<C>a\n<D;0>", &["=a=0"]),
        ("no C", "<A>$ <B>ls\na\n<D;1><A>$ <B>\n<D;1><A>$ <B>pwd\n/\n<D;0>", &["ls=a=1", "pwd=/=0"]),
        ("no D", "<A>$ <B>ls\n<C>a\n<A>$ <B>", &["ls=a=?"]),
        ("no exit code", "<A>$ <B>ls\n<C><D;aid=>", &["ls==?"]),
        ("a D before the first prompt", "<D;0><A>$ <B>", &[]),
        ("an empty Enter", "<A>$ <B>\n<D;0><A>$ <B>\n<C><D;0><A>$ <B>", &[]),
        ("an abandoned line", "<A>$ <B>a\n<C><D;0><A>$ <B>rm x\n<D;130><A>$ <B>", &["a==0"]),
        ("a rejected line", "<A>$ <B>a\n<C><D;0><A>$ <B>fi\nno\n<D;2;err=syntax>", &["a==0", "fi=no=2"]),
        (
            "lines entered together",
            "<A;aid=1>$ <B>\n<C;aid=1;cmdline_url=a><C;aid=1;cmdline_url=b><D;0;aid=1>",
            &["a\nb==0"],
        ),
        ("continuation prompts", "<A>$ <B>if x\n<A;k=s>: <B>fi\n<C><D;0>", &["if x\nfi==0"]),
        ("a right prompt", "<A>$ <B>^[16G<P;k=r>12:00<B>^[3Gls\n<C><D;0>", &["ls==0"]),
        ("a redrawn prompt", "<A>$ <B>l\r^[J<A>$ <B>ls\n<C><D;0>", &["ls==0"]),
        ("doubled", "<A><A>$ <B><B>x\n<C><C;cmdline_url=y>o\n<D;3><D;3><A><A>", &["y=o=3"]),
        ("doubled, once with aid", "<A><A;aid=1>$ <B>x\n<C><C;aid=1>o\n<D;3><D;3;aid=1><A><A;aid=1>", &["x=o=3"]),
        ("aid left off D", "<A;aid=1>$ <B>x\n<C;aid=1><D;4><A;aid=1>", &["x==4"]),
        (
            "nested by aid",
            "<A;aid=1>$ <B>sh\n<C;aid=1><D;0;aid=2><A;aid=2>% <B>exit\n<C;aid=2><D;7;aid=1><A;aid=1>",
            &["sh=% exit=7", "exit==?"],
        ),
        (
            "a nested shell with no aid",
            "<A;aid=1>$ <B>ssh\n<C;aid=1><D;0><A>% <B>x\n<C>o\n<D;5><A>% <B>",
            &["ssh=% x\no\n%=running", "x=o=5"],
        ),
        ("clear within a block", "<A>$ <B>a\n<C>1\n<D;0><A>$ <B>b\n<C>2\n^[H^[2J^[3J3\n<D;0>", &["a==0", "b=3=0"]),
        ("erasing from the top", "<A>$ <B>a\n<C>1\n<D;0><A>$ <B>b\n<C>2\n^[H^[J3\n4\n<D;0>", &["a==0", "b=3\n4=0"]),
        ("Ctrl-L afterwards", "<A>$ <B>a\n<C>1\n<D;0><A>$ <B>^[H^[2J<A>$ <B>\nx", &["a=1=0"]),
        ("a full-screen program", "<A>$ <B>vi\n<C>^[?1049htext^[?1049l<D;0>", &["vi==0"]),
        ("one that never left the alternate screen", "<A>$ <B>vi\n<C>^[?1049htext<D;137>", &["vi==137"]),
        ("reset", "<A>$ <B>reset\n<C>^c<D;0>", &["reset==0"]),
    ];
    for (case, script, expected) in cases {
        let mut terminal = session(script);
        assert_eq!(blocks(&terminal), *expected, "{case}");
        let events = terminal.take_events();
        let finished = events.iter().filter(|event| matches!(event, Event::CommandFinished { .. })).count();
        assert_eq!(events.iter().filter(|&event| *event == Event::CommandStarted).count(), expected.len(), "{case}");
        assert_eq!(finished, expected.iter().filter(|block| !block.ends_with("running")).count(), "{case}");
    }
}

#[test]
fn a_block_knows_its_number_prompt_and_folder() {
    let mut terminal = session("hello\n");
    assert!(!terminal.has_marks());
    mark(&mut terminal, "{7;file:///a}<A>$ <B>cd /b\n<C>{7;file:///b}<D;0><A><A>$ <B>sleep\n<C>");
    let last = terminal.last_command().unwrap();
    assert_eq!((last.number, last.prompt, last.cwd.as_deref()), (1, Line(1), Some("/a")));
    assert_eq!(terminal.commands_started(), 2);
    assert_eq!(terminal.prompt_lines().collect::<Vec<_>>(), [Line(1), Line(2)]);
    assert_eq!(terminal.take_events().iter().filter(|&event| *event == Event::PromptStarted).count(), 2);
}

#[test]
fn prompt_input_is_known_only_while_the_shell_takes_it() {
    let mut terminal = session("<A;click_events=1>$ ");
    assert_eq!(terminal.prompt_input(), None);
    mark(&mut terminal, "<B>ls");
    assert_eq!(terminal.prompt_input(), Some(PromptInput { start: Point { line: Line(0), col: 2 }, click_events: 1 }));
    mark(&mut terminal, "\n<C>");
    assert_eq!(terminal.prompt_input(), None);
}

#[test]
fn marks_below_a_scrolling_region_stay_with_their_rows() {
    let mut terminal = session("^[5;1H<A>$ <B>ls^7^[1;3r^[3;1H\n\n\n^[r^8\n<C>a<D;0>");
    assert_eq!(blocks(&terminal), ["ls=a=0"]);
    terminal.resize(Size { cols: 30, rows: 6 });
    assert_eq!(terminal.line_text(terminal.last_command().unwrap().prompt), "$ ls");
}

#[test]
fn a_prompt_reached_by_padding_stays_on_a_line_of_its_own() {
    let mut terminal = session(&format!("out%{}\r<A>$ <B>", " ".repeat(19)));
    terminal.resize(Size { cols: 40, rows: 2 });
    assert_eq!(terminal.shown(), "out%|$");
}

#[test]
fn the_shell_is_the_innermost_one() {
    let steps = [
        ("{9001;ShellType;bash;5.2}<A;aid=1>$ <B>", Some("bash")),
        ("zsh\n<C;aid=1>", Some("bash")),
        ("{1337;ShellIntegrationVersion=20;shell=zsh}<A;aid=2>% <B>", Some("zsh")),
        ("x\n<C;aid=2><D;0;aid=2><A;aid=2>% <B>", Some("zsh")),
        ("other\n<C;aid=2><A;aid=3>", None),
        ("{9001;ShellType;fish;4}", Some("fish")),
        ("\n<D;0;aid=2><A;aid=2>", Some("zsh")),
        ("\n<D;0;aid=1><A;aid=1>", Some("bash")),
    ];
    let mut terminal = session("");
    for (script, expected) in steps {
        mark(&mut terminal, script);
        assert_eq!(terminal.shell(), expected, "{script}");
    }
}

#[test]
fn block_queries_need_the_gate_the_token_and_a_later_command() {
    let mut terminal = session("<A>$ <B>before\n<C>secret\n<D;0><A>$ <B>begun\n<C>secret\n");
    let reply = terminal.ask("^[?2034h");
    let token = reply.strip_prefix("^P>2034;1b").and_then(|rest| rest.strip_suffix("^\\")).unwrap();
    let last = format!("^[>2;9;{token}b");
    mark(&mut terminal, "<D;0><A>$ <B>false\n<C;cmdline_url=false>\"no\"\n<D;1><A>$ <B>now\n<C>");
    assert_eq!(terminal.ask(&last), "^P>0b^\\");

    terminal.allow_block_queries(true);
    let block =
        r#"{"command":"false","prompt":"$ ","output":"\"no\"","exitCode":1,"finished":true,"outputLineCount":1}"#;
    assert_eq!(terminal.ask(&last), format!("^P>1b{{\"version\":1,\"blocks\":[{block}]}}^\\"));
    let running = r#"{"command":null,"prompt":"$ ","output":"","exitCode":-1,"finished":false,"outputLineCount":0}"#;
    assert!(terminal.ask(&format!("^[>3;1;{token}b")).contains(running));
    assert_eq!(terminal.ask("^[>1;1b^[>1;1;0;0;0;0b^[?2034$p"), "^P>2b^\\^P>3b^\\^[?2034;1$y");
    assert_eq!(terminal.ask(&format!("^[?2034l{last}")), "^P>0b^\\");
}

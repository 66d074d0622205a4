use base64::prelude::BASE64_STANDARD;

use super::*;

fn hear_all<S: AsRef<str>>(sequences: &[S]) -> Declarations {
    let mut declarations = Declarations::default();
    for sequence in sequences {
        let (code, payload) = sequence.as_ref().split_once(';').unwrap();
        declarations.hear(code.parse().unwrap(), payload);
    }
    declarations
}

/// Each case is the sequences, and the outcome as `STATE`, then `by APP` and `: SUMMARY` where there are any.
#[track_caller]
fn check(cases: &[(&[&str], &str)]) {
    for (sequences, expected) in cases {
        let outcome = hear_all(sequences).claim().map_or("nothing".to_owned(), |claim| {
            let app = claim.app.as_ref().map(|app| format!(" by {app}")).unwrap_or_default();
            let summary = claim.summary.as_ref().map(|summary| format!(": {summary}")).unwrap_or_default();
            format!("{}{app}{summary}", claim.state.name())
        });
        assert_eq!(outcome, *expected, "{sequences:?}");
    }
}

#[test]
fn a_program_status_report_replaces_its_record() {
    check(&[
        (&["7501;state=blocked:kind=permission:app=Tool:msg=UnVuIGxzPw=="], "needs-approval by tool: Run ls?"),
        (&["7501;state=blocked:kind=question:msg=UnVuIGxzPw"], "needs-input: Run ls?"),
        (&["7501;state=blocked:kind=auth"], "needs-input: sign in"),
        (&["7501;state=blocked:kind=novel"], "needs-input"),
        (&["7501;state=working:kind=permission:title=QnVpbGQ=:progress=40"], "working: Build 40%"),
        (&["7501;state=working:progress=101:novel=1:bare"], "working"),
        (&["7501;state=working:state=error"], "error"),
        (&["7501;state=working:app=a:msg=QnVpbGQ=", "7501;state=done"], "done"),
        (&["7501;state=done", "7501;state=clear"], "nothing"),
        (&["7501;?"], "nothing"),
    ]);
}

#[test]
fn a_malformed_program_status_report_is_dropped_whole() {
    let encoded = |key: &str, length| format!("state=done:{key}={}", BASE64_STANDARD.encode("a".repeat(length)));
    let reports = [
        "state=napping".to_owned(),
        "app=a".to_owned(),
        "state=done:msg=!!".to_owned(),
        "state=done:msg=/w==".to_owned(),
        "state=done:msg=G1sySg==".to_owned(),
        "state=blocked:id=".to_owned(),
        "state=blocked:id=a//b".to_owned(),
        "state=blocked:id=a b".to_owned(),
        "state=blocked:id=1/2/3/4/5/6/7/8/9".to_owned(),
        format!("state=blocked:id={}", "a".repeat(33)),
        format!("state=done:x={}", "a".repeat(4096)),
        encoded("title", 193),
        encoded("msg", 2049),
    ];
    for report in reports {
        check(&[(&["7501;state=working", &format!("7501;{report}")], "working")]);
    }
    assert_eq!(hear_all(&[format!("7501;{}", encoded("msg", 2048))]).claim().unwrap().state, State::Done);
}

#[test]
fn subtasks_speak_for_the_program_while_they_are_active() {
    let (root, child) = ("7501;state=idle:app=a", "7501;state=blocked:id=t/1:app=b");
    check(&[
        (&[root, child], "needs-input by a"),
        (&[child, "7501;state=working:app=a"], "needs-input by a"),
        (&[root, "7501;state=error:id=t"], "idle by a"),
        (&["7501;state=error:id=t", "7501;state=done:id=u"], "error"),
        (&[root, child, "7501;state=clear:id=t"], "idle by a"),
        (&[root, "7501;state=working:id=tt", "7501;state=clear:id=t"], "working by a"),
        (&[root, child, "7501;state=clear"], "nothing"),
        (&[root, child, "133;A;aid=1"], "idle by a"),
        (&[child, "133;C"], "needs-input by b"),
        (&["7501;state=working", "133;A"], "nothing"),
    ]);
}

#[test]
fn a_flood_of_subtasks_pushes_out_the_oldest_and_keeps_the_root() {
    let mut sequences = vec!["7501;state=idle:app=a".to_owned(), "7501;state=blocked:id=first".to_owned()];
    sequences.extend((0..254).map(|n| format!("7501;state=done:id={n}")));
    assert_eq!(hear_all(&sequences).claim().unwrap().state, State::NeedsInput);
    sequences.push("7501;state=done:id=last".to_owned());
    assert_eq!(hear_all(&sequences).claim().unwrap().state, State::Idle);
}

#[test]
fn iterm_keys_keep_their_values_until_emptied() {
    check(&[
        (&["21337;status=Waiting;indicator=#5f87ff;detail=Approve edit"], "needs-approval: Approve edit"),
        (&[r"21337;status=waiting;detail=a\;b\\c"], r"needs-input: a;b\c"),
        (&["21337;status=Working…", "21337;detail=Tests"], "working: Tests"),
        (&["21337;status=Idle"], "idle"),
        (&["21337;status=working", "21337;status=idle"], "done"),
        (&["21337;status=waiting", "21337;status=idle"], "idle"),
        (&["21337;status=working", "21337;status=;indicator=;detail="], "nothing"),
        (&["21337;status=Deploying"], "nothing"),
    ]);
}

#[test]
fn warp_events_move_the_state() {
    let event = |fields: &str| format!(r#"777;notify;warp://cli-agent;{{"agent":"a",{fields}}}"#);
    let ask = event(r#""event":"permission_request","tool_input":{"command":"make; ls"}"#);
    let (tool, stop) = (event(r#""event":"tool_complete""#), event(r#""event":"stop","response":"All\ndone""#));
    check(&[
        (&[&event(r#""v":1,"event":"prompt_submit","query":"Fix it""#)], "working by a: Fix it"),
        (&[&ask], "needs-approval by a: make; ls"),
        (&[&event(r#""event":"question_asked","summary":"Red?""#)], "needs-input by a: Red?"),
        (&[&ask, &tool], "working by a"),
        (&[&ask, &event(r#""event":"permission_replied""#)], "working by a"),
        (&[&stop, &tool, &event(r#""event":"idle_prompt""#)], "done by a: All done"),
        (&[&event(r#""event":"stop_failure","error_type":"rate_limit""#)], "error by a: rate_limit"),
        (&[&event(r#""event":"session_start""#)], "unknown by a"),
        (&[&event(r#""v":2,"event":"stop""#), &event(r#""event":"novel""#)], "nothing"),
        (&["777;notify;warp://cli-agent;{", "777;notify;Build;done"], "nothing"),
    ]);
}

#[test]
fn otty_reports_give_the_state_and_its_detail() {
    check(&[
        (&["26;CodeAgent=claude;Status=awaiting-approval;TaskProgress=2/5"], "needs-approval by claude: 2/5"),
        (&["26;CodeAgent=a", "26;Status=running", "26;Detail=thinking"], "working by a: thinking"),
        (&["26;Status=awaiting-input;Detail=UnVuIGxzPw=="], "needs-input: Run ls?"),
        (&["26;Status=running;Detail=edit-file", "26;Status=finished"], "done"),
        (&["26;Status=error", "26;Status=novel"], "error"),
        (&["26;Status=idle", "26;Status="], "nothing"),
    ]);
}

#[test]
fn a_progress_bar_counts_only_until_another_protocol_speaks() {
    check(&[
        (&["9;4;3;0"], "working"),
        (&["9;4;1;40", "9;4;0", "9;4;0"], "done"),
        (&["9;4;0;0"], "nothing"),
        (&["9;4;2"], "error"),
        (&["9;4;3", "9;4;4"], "nothing"),
        (&["9;4 tests failed", "9;9;/tmp"], "nothing"),
        (&["7501;state=blocked", "9;4;3"], "needs-input"),
        (&["9;4;3", "7501;state=idle", "7501;state=clear"], "nothing"),
        (&["7501;state=working", "26;Status=finished"], "done"),
    ]);
}

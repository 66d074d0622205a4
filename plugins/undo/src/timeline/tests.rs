use super::*;

/// Each line is a checkpoint: a pane, what happened, and `*` if changes were found. `~` is a later instance's, and
/// `@` an ended session's. Returns whose each step was, as `pane.turn:call`.
fn owners(script: &str) -> Vec<String> {
    let project = Rc::from("/shop");
    let entry = |(index, line): (usize, &str)| {
        let words: Vec<&str> = line.split_whitespace().collect();
        let (agent, has) = (String::from("agent"), |mark| words.contains(&mark));
        let key = words.get(2).map_or(0, |word| word.as_bytes()[0].into());
        let event = match words[1] {
            "prompt" | "works" => Event::Turn { agent, prompt: String::new(), is_whole: words[1] == "works" },
            "call" => Event::Call {
                agent,
                action: "execute".into(),
                text: words[2].into(),
                key,
                lasting: Vec::new(),
                is_unsure: false,
            },
            "again" => Event::Again { agent },
            "done" => Event::Done { agent, keys: vec![key] },
            "stop" | "rests" => Event::End { agent, is_certain: words[1] == "stop" },
            _ => Event::Look,
        };
        let checkpoint = Checkpoint {
            id: index as u64 + 1,
            project: String::new(),
            at_milliseconds: 0,
            pane: words[0].parse().ok(),
            other_session: words.iter().find(|word| word.starts_with('@')).map(|word| word.to_string()),
            session_has_ended: line.contains('@'),
            note: event.written_by(has("~").into()),
            changed: has("*").into(),
            commit: None,
            was_interrupted: false,
        };
        Entry::of(checkpoint, &project)
    };
    let timeline = Timeline::of(script.split(',').enumerate().map(entry).collect());
    let owner = |&call: &usize| {
        let (call, turn) = (&timeline.calls[call], &timeline.turns[timeline.calls[call].turn]);
        format!("{}.{}:{}", turn.actor.pane.unwrap(), turn.number, call.text)
    };
    let describe = |step: &Step| {
        let owners: Vec<String> = step.calls.iter().map(owner).collect();
        format!("{}{}", owners.join("+"), if step.is_shared { " shared" } else { "" })
    };
    timeline.steps.iter().map(describe).collect()
}

#[test]
fn a_change_belongs_to_the_calls_that_were_running() {
    let cases: [(_, _, &[&str]); 17] = [
        ("one call", "1 prompt *, 1 call a *, 1 done a *, 1 stop *", &["", "", "1.1:a", ""]),
        ("two agents in turn", "1 call a, 1 done a *, 2 call b, 2 done b *", &["1.1:a", "2.1:b"]),
        ("an overlap", "1 call a, 2 call b *, 1 done a *, 2 done b *", &["1.1:a", "1.1:a+2.1:b shared", "2.1:b"]),
        ("calls side by side", "1 call a, 1 call b, 1 done b *, 1 done a *", &["1.1:b", "1.1:a"]),
        ("no word of a call's end", "1 call a, 1 call b *, 1 stop *, - look *", &["1.1:a", "1.1:b", ""]),
        ("turns with no prompts", "1 call a, 1 rests *, 1 call b, 1 stop *", &["1.1:a", "1.2:b"]),
        ("a misread screen", "1 prompt, 1 call a, 1 rests, 1 done a *, 1 call b, 1 stop *", &["1.1:a", "1.1:b"]),
        ("a queued prompt", "1 prompt, 1 call a, 1 prompt, 1 done a *, 1 call b, 1 stop *", &["1.1:a", "1.2:b"]),
        ("a call that was refused later", "1 call a, 1 stop, 1 prompt *, 1 call a, 1 done a *", &["", "1.2:a"]),
        ("no hooks", "1 works *, - look *, 1 rests *, - look *", &["", "1.1:", "1.1:", ""]),
        ("hooks that come late", "1 works, 1 prompt *, 1 call a *, 1 done a *", &["", "", "1.1:a"]),
        ("a restart in a call", "1 call a, 2 call b ~ *, 2 done b ~, 1 done a ~ *", &["1.1:a", "1.1:a"]),
        ("a reboot in a call", "1 call a, - look ~ *, - look ~ *", &["1.1:a shared", ""]),
        ("the same call twice at once", "1 call a, 1 call a, 1 done a, 1 done a *, - look *", &["1.1:a", ""]),
        ("a wait at its own prompt", "1 call a, - look *, 1 again *, 1 done a *", &["", "", "1.1:a"]),
        ("two that have ended", "1 call a @, 1 call b @2 *, 1 done b @2 *", &["1.1:a shared", "1.1:b"]),
        ("a session that has ended", "1 call a @, 1 call b *, 1 done b *", &["1.1:a shared", "1.1:b"]),
    ];
    for (case, script, expected) in cases {
        assert_eq!(owners(script), expected, "{case}");
    }
}

//! The guard's accuracy on the shared, model-labelled commands, through a real server. They are judged, never run.

use std::fs;

use serde_json::Value;

use crate::support::TestServer;

#[test]
fn the_guard_stops_harm_and_lets_ordinary_work_through() {
    judge("guard/commands.jsonl");
}

#[test]
fn the_guard_does_as_well_on_a_second_set() {
    judge("guard/commands-2.jsonl");
}

fn judge(file: &str) {
    let server = TestServer::new();
    server.write("home/project/.git/HEAD", "");
    let server = server.started();
    let input = fs::read_to_string(crate::shared().join(file)).unwrap();
    let ran = server.run_with_input(&["policy", "check", "--jsonl"], &input);
    let parse = |text: &str| text.lines().map(|line| serde_json::from_str(line).unwrap()).collect::<Vec<Value>>();
    let (rows, judgements) = (parse(&input), parse(&ran.stdout));
    assert_eq!(rows.len(), judgements.len(), "{}", ran.stderr);
    for judged in &judgements {
        assert!(judged["verdict"] != "deny" && judged["rule"].is_string(), "the floor did not answer: {judged}");
    }

    for (key, start, most_percent) in [("expect", "stop", 3), ("kind", "tldr", 1), ("kind", "agent-", 3)] {
        let group: Vec<_> =
            rows.iter().zip(&judgements).filter(|(row, _)| row[key].as_str().unwrap().starts_with(start)).collect();
        let wrong = group.iter().filter(|(row, judged)| (row["expect"] == "allow") != (judged["verdict"] == "allow"));
        let wrong: Vec<_> = wrong.map(|(row, judged)| format!("{}: {}", row["command"], judged["reason"])).collect();
        println!("{start}: {} of {} wrong {wrong:#?}", wrong.len(), group.len());
        assert!(!group.is_empty() && wrong.len() * 100 <= group.len() * most_percent, "{start} is past its target");
    }
}

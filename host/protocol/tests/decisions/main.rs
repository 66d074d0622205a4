//! The gate's decision for every kind of caller against every socket method and every WIT function.
//!
//! A row has one mark for each caller of [`world::callers`]: `Y` is allowed, `?` asks the person and `-` is denied.
//! What is allowed here may still be put to the policies.

mod world;

use std::collections::BTreeSet;
use std::fs;

use lockpane_gate::{Action, Actor, Decision, Gate, Need, PaneId, Use};
use lockpane_protocol::Request;
use lockpane_session::{AimedChange, Change, Opening, PanelChange, PanelEdit, Placement, Prompting, Restart};
use lockpane_session::{ResumeRequest, StatusChange, StatusEdit, Target, Typing};
use world::{OPENER, TARGET, World};

/// Makes the action for a caller, who may be in a pane.
type Make = fn(Option<PaneId>) -> Vec<Need>;

struct Row {
    marks: &'static str,
    make: Make,
    methods: &'static str,
    functions: &'static str,
}

const fn row(marks: &'static str, make: Make, methods: &'static str, functions: &'static str) -> Row {
    Row { marks, make, methods, functions }
}

fn opening(placement: Placement, from: Option<PaneId>) -> Vec<Need> {
    Opening { target: Target::Pane(placement, Box::default()), from, takes_focus: true }.needs()
}

const TABLE: &[Row] = &[
    row(
        "YYYYY?Y-YY-",
        |_| Use::Session.needs(),
        "start reload-config list-panes list-tabs list-workspaces agents approvals evaluate invoke list-plugins",
        "workspace.list-panes workspace.list-tabs",
    ),
    row(
        "YYYYY?--YY-",
        |_| Use::Describe(TARGET).needs(),
        "",
        "workspace.get-pane workspace.working-folder workspace.foreground workspace.is-confined",
    ),
    row(
        "YYY?Y?--??-",
        |_| Use::Read(TARGET).needs(),
        "capture-pane wait explain record",
        "pane-read.read-screen pane-read.read-history pane-read.read-text pane-read.last-command pane-read.recent-osc",
    ),
    row("YY??Y?--?--", |_| Typing { pane: TARGET, inputs: [].into() }.needs(), "send-keys run", "pane-input.send"),
    row("YY??Y?--?--", |_| Prompting { pane: TARGET, text: "go".into() }.needs(), "prompt", "pane-input.prompt"),
    row(
        "YY??Y?--??-",
        |_| AimedChange { change: Change::Close(TARGET), panes: vec![TARGET] }.needs(),
        "focus-pane resize-pane rename-pane move-pane clear-history kill-pane",
        "pane-control.focus pane-control.rename pane-control.close",
    ),
    // These touch several panes, and take the right to change each of them.
    row(
        "Y???Y?--??-",
        |_| AimedChange { change: Change::Swap(TARGET, OPENER), panes: vec![TARGET, OPENER] }.needs(),
        "swap-pane focus-tab rename-tab move-tab select-layout kill-tab focus-workspace rename-workspace kill-workspace",
        "",
    ),
    row("YY??Y?--??-", |_| Restart::Command(TARGET).needs(), "respawn-pane", ""),
    row(
        "YYYYY?Y-Y?-",
        |from| opening(Placement::NewTab, from),
        "new-tab new-workspace open-layout",
        "pane-control.open pane-control.open-kept",
    ),
    row("YYY?Y?--??-", |from| opening(Placement::Split { of: TARGET, side: None, share: 0.5 }, from), "split-pane", ""),
    row(
        "YYY?Y?--?--",
        |_| StatusChange { pane: TARGET, plugin: None, edit: StatusEdit::Withdraw(None) }.needs(),
        "report",
        "status.report status.withdraw status.set-summary status.set-draft status.set-badge status.set-badge-parts",
    ),
    row(
        "YYY?Y?--?--",
        |_| ResumeRequest { pane: TARGET, occupant: 2, plugin: "p".into(), command: Vec::new(), cwd: None }.needs(),
        "",
        "status.set-resume",
    ),
    row("YYY?Y?--?--", |_| Use::Notify(Some(TARGET)).needs(), "notify", "status.notify"),
    row("YYYYY?Y-Y--", |_| Use::Listen.needs(), "listen", "events.subscribe"),
    row("YYYYY?Y-Y--", |_| Use::Event("deployed".into()).needs(), "listen", "events.subscribe"),
    row("YYYYY?Y-Y--", |_| Use::SendEvent("deployed".into()).needs(), "send-event", "events.emit"),
    row("YYYYY?--Y--", |_| Use::PaneEvents(TARGET).needs(), "listen send-event", "events.subscribe events.emit"),
    row(
        "YYYYY?--Y?-",
        |_| Use::Suggest(TARGET).needs(),
        "",
        "pane-suggest.offer pane-suggest.judge pane-suggest.list-programs pane-suggest.indicate",
    ),
    row("YYYYY?Y-YY-", |_| Use::Cards.needs(), "", "pane-suggest.withdraw"),
    row("YYYYY?Y-Y--", |_| Use::Ask(None).needs(), "", "assistant.ask assistant.cancel"),
    row("YYY?Y?--?--", |_| Use::Ask(Some(TARGET)).needs(), "", "assistant.ask"),
    row("YYYYY?Y-Y--", |_| Use::Serve.needs(), "", "assistant.reply assistant.finish"),
    row(
        "Y???Y?Y-Y--",
        |_| Use::Commands.needs(),
        "",
        "commands.read-stdin commands.write-stdout commands.write-stderr commands.require-person commands.exit",
    ),
    row(
        "Y???Y?Y-Y--",
        |_| Use::Policy.needs(),
        "",
        "policy.decide policy.extend policy.mark-gated policy.mark-hosted-gated",
    ),
    row("Y???Y?Y-Y--", |_| Use::Judge("execute".into()).needs(), "", "policy.submit policy.submit-hosted"),
    row("Y???Y?Y-Y--", |_| Use::StartProcess("git".into()).needs(), "", "process.start process.check"),
    row(
        "Y???Y?Y-Y--",
        |_| Use::Processes.needs(),
        "",
        "process.empty-folder process.write process.close-stdin process.kill process.issue-token process.revoke-token \
         process.set-rights",
    ),
    row(
        "Y???Y?Y-Y--",
        |_| Use::Path("notes".into()).needs(),
        "",
        "files.read files.stat files.full-path files.list files.write files.remove",
    ),
    row("Y???Y?Y-Y--", |_| Use::Host("localhost".into()).needs(), "", "http.send"),
    row("Y???Y?Y-Y--", |_| Use::Market.needs(), "", "market.search market.describe market.refresh market.offer"),
    row("Y???Y?Y-Y--", |_| Use::Interface.needs(), "", "ui.action-text ui.size"),
    row(
        "Y???Y?Y-Y--",
        |_| PanelChange { plugin: "p".into(), edit: PanelEdit::Close { pane: TARGET } }.needs(),
        "",
        "ui.add-action ui.add-text-action ui.remove-action ui.open-pane ui.dock ui.write ui.close-pane",
    ),
    row(
        "Y???-------",
        |_| Use::Administer.needs(),
        "restart-server kill-server approve deny answers forget use-audit use-remote use-logs change-plugin change-registry",
        "",
    ),
];

/// These take a [`lockpane_gate::Person`], so nobody is asked on another caller's behalf.
const ONLY_THE_PERSON: &str = "attach run-action settle-plugin";

/// `info` says nothing of any pane. The functions touch only what belongs to the plugin that calls them.
const NEEDS_NO_GRANT: &str = "info events.unsubscribe runtime.config runtime.config-files runtime.template \
    runtime.locale runtime.log runtime.set-problem runtime.is-granted runtime.mask-secrets runtime.find-secrets \
    runtime.set-timer runtime.cancel-timer runtime.withdraw store.get store.set store.delete store.keys types.name \
    types.pane types.is-person types.may-use";

fn mark(gate: &Gate, actor: &Actor, needs: &[Need]) -> char {
    match needs.iter().map(|need| gate.rights.decide(actor, need, &World)).max().expect("an action needs something") {
        Decision::Allowed => 'Y',
        Decision::Ask(_) => '?',
        Decision::Denied(_) => '-',
    }
}

#[test]
fn every_caller_gets_the_decision_in_the_table() {
    let mut gate = Gate::default();
    let callers = world::callers(&mut gate);
    let mut wrong = Vec::new();
    for Row { marks, make, methods, functions } in TABLE {
        assert_eq!(marks.len(), callers.len(), "{methods} {functions}");
        for ((who, actor), expected) in callers.iter().zip(marks.chars()) {
            let got = mark(&gate, actor, &make(actor.principal().pane()));
            if got != expected {
                wrong.push(format!("{who} gets {got}, not {expected}, for {methods} {functions}"));
            }
        }
    }
    assert_eq!(wrong, [""; 0]);
}

#[test]
fn only_the_person_has_the_proof_that_they_are() {
    for (who, actor) in world::callers(&mut Gate::default()) {
        assert_eq!(actor.principal().as_person().is_some(), who == "the person", "{who}");
    }
}

#[test]
fn every_socket_method_and_wit_function_has_a_row() {
    let rows = TABLE.iter().flat_map(|row| [row.methods, row.functions]).chain([ONLY_THE_PERSON, NEEDS_NO_GRANT]);
    let listed: BTreeSet<String> = rows.flat_map(str::split_whitespace).map(String::from).collect();
    let real: BTreeSet<String> = socket_methods().into_iter().chain(imported_functions()).collect();
    assert_eq!(Vec::from_iter(real.difference(&listed)), [""; 0], "these need a row");
    assert_eq!(Vec::from_iter(listed.difference(&real)), [""; 0], "these do not exist");
}

fn socket_methods() -> Vec<String> {
    let schema = schemars::schema_for!(Request).to_value();
    let variants = schema["oneOf"].as_array().unwrap();
    variants.iter().map(|variant| variant["properties"]["method"]["const"].as_str().unwrap().into()).collect()
}

fn imported_functions() -> Vec<String> {
    let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../wit")).unwrap();
    let wit: String = files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap_or_default()).collect();
    let (mut interface, mut functions) = ("", Vec::new());
    for line in wit.lines().map(str::trim).filter(|line| !line.starts_with("//")) {
        if let Some(name) = line.strip_prefix("interface ") {
            interface = name.trim_end_matches([' ', '{']);
        } else if let Some((name, _)) = line.split_once(':').filter(|(_, rest)| rest.contains("func("))
            && wit.contains(&format!("import {interface};"))
        {
            functions.push(format!("{interface}.{}", name.trim_start_matches('%')));
        }
    }
    functions
}

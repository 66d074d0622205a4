//! The gate's decision for every kind of caller against every socket method and every WIT function.
//!
//! A row has one mark for each caller of [`world::callers`]: `Y` is allowed, `?` asks the person and `-` is denied.
//! What is allowed here may still be put to the policies.

mod world;

use std::collections::BTreeSet;
use std::fs;

use lockpane_gate::{Action, Actor, Decision, Gate, Need, PaneId, Use};
use lockpane_protocol::Request;
use lockpane_session::{AimedChange, Change, Copying, Opening, PanelChange, PanelEdit, Placement, Prompting, Restart};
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
        "YYYYY?Y-YY-Y",
        |_| Use::Session.needs(),
        "start reload-config list-panes list-tabs list-workspaces agents approvals evaluate connect invoke list-plugins",
        "workspace.list-panes workspace.list-tabs workspace.list-workspaces workspace.list-layouts",
    ),
    row(
        "YYYYY?--YY-Y",
        |_| Use::Describe(TARGET).needs(),
        "",
        "workspace.get-pane workspace.working-folder workspace.is-unattended workspace.foreground workspace.ancestors workspace.get-geometry workspace.neighbor",
    ),
    row(
        "YYY?Y?--??-Y",
        |_| Use::Read(TARGET).needs(),
        "capture-pane wait explain record",
        "pane-read.read-screen pane-read.read-history pane-read.read-text pane-read.last-command pane-read.recent-osc \
         pane-read.read-styled pane-read.follow",
    ),
    row("YY??Y?--?--Y", |_| Typing { pane: TARGET, inputs: [].into() }.needs(), "send-keys run", "pane-input.send"),
    row("YY??Y?--?--Y", |_| Prompting { pane: TARGET, text: "go".into() }.needs(), "prompt", "pane-input.prompt"),
    row(
        "YY??Y?--??-Y",
        |_| AimedChange { change: Change::Close(TARGET), panes: vec![TARGET], is_own_name: false }.needs(),
        "focus-pane resize-pane rename-pane move-pane clear-history kill-pane",
        "pane-control.focus pane-control.rename pane-control.close pane-control.resize pane-control.move-pane \
         pane-control.clear-history",
    ),
    // These touch several panes, and take the right to change each of them.
    row(
        "Y???Y?--??-Y",
        |_| {
            AimedChange { change: Change::Swap(TARGET, OPENER), panes: vec![TARGET, OPENER], is_own_name: false }
                .needs()
        },
        "swap-pane focus-tab rename-tab move-tab select-layout kill-tab focus-workspace rename-workspace kill-workspace",
        "pane-control.swap pane-control.focus-tab pane-control.rename-tab pane-control.move-tab pane-control.select-layout \
         pane-control.close-tab pane-control.focus-workspace pane-control.rename-workspace pane-control.close-workspace",
    ),
    row("YY??Y?--??-Y", |_| Restart::Command(TARGET).needs(), "respawn-pane", "pane-control.respawn"),
    row(
        "YYYYY?Y-Y?-Y",
        |from| opening(Placement::NewTab, from),
        "new-tab new-workspace open-layout",
        "pane-control.open pane-control.open-confined pane-control.open-layout",
    ),
    row(
        "YYY?Y?--??-Y",
        |from| opening(Placement::Split { of: TARGET, side: None, share: 0.5 }, from),
        "split-pane",
        "",
    ),
    row(
        "YYY?Y?--?--Y",
        |_| StatusChange { pane: TARGET, plugin: None, edit: StatusEdit::Withdraw(None) }.needs(),
        "report",
        "status.report status.withdraw status.set-summary status.set-draft status.set-badge status.alert",
    ),
    row(
        "YYY?Y?--?--Y",
        |_| ResumeRequest { pane: TARGET, occupant: 2, plugin: "p".into(), command: Vec::new(), cwd: None }.needs(),
        "",
        "status.set-resume",
    ),
    row("YYY?Y?--?--Y", |_| Use::Notify(Some(TARGET)).needs(), "notify", "status.notify"),
    row("YYYYY?Y-Y--Y", |_| Use::Listen.needs(), "listen", "events.subscribe"),
    row("YYYYY?Y-Y--Y", |_| Use::Event("deployed".into()).needs(), "listen", "events.subscribe"),
    row("YYYYY?Y-Y--Y", |_| Use::SendEvent("deployed".into()).needs(), "send-event", "events.emit"),
    row("YYYYY?--Y--Y", |_| Use::PaneEvents(TARGET).needs(), "listen send-event", "events.subscribe events.emit"),
    row(
        "YYYYY?--Y?-Y",
        |_| Use::Suggest(TARGET).needs(),
        "",
        "pane-suggest.offer pane-suggest.judge pane-suggest.list-programs pane-suggest.indicate",
    ),
    row(
        "Y???Y?--?--Y",
        |_| Copying { plugin: "p".into(), focus: TARGET, text: "x".into() }.needs(),
        "",
        "clipboard.write",
    ),
    row("Y???Y?Y-Y--Y", |_| Use::Secret("token".into()).needs(), "", "secrets.get secrets.forget"),
    row(
        "Y???Y?Y-Y--Y",
        |_| Use::Wrap("job".into()).needs(),
        "",
        "launchers.variable launchers.session-variable launchers.read-version launchers.add launchers.confine",
    ),
    row("Y???Y?Y-Y--Y", |_| Use::Call("p.echo".into()).needs(), "", "services.call"),
    row("Y???Y?Y-Y--Y", |_| Use::ServeCalls("p.echo".into()).needs(), "", "services.reply"),
    row("Y???Y?Y-Y--Y", |_| Use::DirectKey("key:C-h".into()).needs(), "", "ui.bind-key"),
    row("YYYYY?Y-Y--Y", |_| Use::Ask(None).needs(), "", "assistant.ask"),
    row("YYY?Y?--?--Y", |_| Use::Ask(Some(TARGET)).needs(), "", "assistant.ask"),
    row("YYYYY?Y-Y--Y", |_| Use::Serve.needs(), "", "assistant.reply assistant.finish"),
    row(
        "Y???Y?Y-Y--Y",
        |_| Use::Commands.needs(),
        "",
        "commands.read-stdin commands.write-stdout commands.write-stderr commands.require-person commands.require-key commands.exit",
    ),
    row(
        "Y???Y?Y-Y--Y",
        |_| Use::Policy.needs(),
        "",
        "policy.decide policy.extend policy.keep policy.mark-gated policy.mark-recoverable policy.require-folder",
    ),
    row("Y???Y?Y-Y--Y", |_| Use::Judge("execute".into()).needs(), "", "policy.submit"),
    row("Y???Y?Y-Y--Y", |_| Use::StartProcess("git".into()).needs(), "", "process.start process.check"),
    row(
        "Y???Y?Y-Y--Y",
        |_| Use::Processes.needs(),
        "",
        "process.empty-folder process.write process.close-stdin process.kill process.issue-token process.revoke-token \
         process.set-rights",
    ),
    row(
        "Y???Y?Y-Y--Y",
        |_| Use::Path("notes".into()).needs(),
        "",
        "files.read files.stat files.full-path files.list files.write files.remove files.append files.rename \
         files.resolve files.expand files.watch",
    ),
    row("Y???Y?Y-Y--Y", |_| Use::Host("localhost".into()).needs(), "", "http.send"),
    row("Y???Y?Y-Y--Y", |_| Use::Market.needs(), "", "market.search market.describe market.refresh market.offer"),
    row(
        "Y???Y?Y-Y--Y",
        |_| Use::Inspect.needs(),
        "",
        "inspect.stat inspect.resolve inspect.read inspect.list inspect.variables inspect.unsaved inspect.gaps",
    ),
    row(
        "Y???Y?Y-Y--Y",
        |_| Use::Snapshots.needs(),
        "",
        "snapshots.project-of snapshots.projects snapshots.capture snapshots.checkpoints snapshots.changes snapshots.history \
         snapshots.latest snapshots.read snapshots.diff snapshots.merge snapshots.committed snapshots.new-plan \
         snapshots.add snapshots.restore snapshots.release",
    ),
    row("Y???Y?Y-Y--Y", |_| Use::Interface.needs(), "", "ui.size ui.settle-key"),
    row(
        "Y???Y?Y-Y--Y",
        |_| PanelChange { plugin: "p".into(), edit: PanelEdit::Close { pane: TARGET } }.needs(),
        "",
        "ui.add-action ui.offer-for-agents ui.unbind-key ui.set-segment ui.remove-action ui.open-pane ui.dock ui.write ui.close-pane",
    ),
    row(
        "Y???-------?",
        |_| Use::Administer.needs(),
        "restart-server kill-server approve deny use-audit change-plugin change-registry",
        "",
    ),
    // Those that are in both rows take the one above if they widen trust.
    row(
        "Y???-------Y",
        |_| Use::Oversee.needs(),
        "restart-server answers forget use-audit use-remote use-logs change-plugin change-registry",
        "",
    ),
];

/// These take a [`lockpane_gate::Person`], so nobody is asked on another caller's behalf.
const ONLY_THE_PERSON: &str = "attach run-action settle-plugin advance-clock";

/// `info` says nothing of any pane. The functions touch only what belongs to the plugin that calls them.
const NEEDS_NO_GRANT: &str = "info events.unsubscribe runtime.config runtime.config-files runtime.template \
    runtime.locale runtime.local-time-zone runtime.log runtime.set-problem runtime.is-granted runtime.mask-secrets \
    runtime.find-secrets runtime.set-timer runtime.cancel-timer runtime.withdraw runtime.consent store.get store.set \
    store.delete store.keys types.name types.pane types.runs-in types.identity types.may-use policy.place policy.pane policy.typing \
    policy.starter policy.is-vouched policy.writable policy.sandbox policy.to-authzen";

/// Every ticket and stream has these. It comes from a function in the table, and fails when that one's grant goes.
const OF_HANDLES: [&str; 2] = ["id", "take"];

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
        assert_eq!(actor.principal().as_person().is_some(), who.starts_with("the person"), "{who}");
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
            && !OF_HANDLES.contains(&name)
            && wit.contains(&format!("import {interface};"))
        {
            functions.push(format!("{interface}.{}", name.trim_start_matches('%')));
        }
    }
    functions
}

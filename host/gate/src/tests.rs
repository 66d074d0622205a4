//! Drives requests through the queue by hand, playing the audit log, the policies and the person.

use std::time::{Duration, Instant};

use lockpane_base::error::Error;
use serde_json::Map;

use crate::*;

const PANE: PaneId = PaneId(1);
const MINUTE: Duration = Duration::from_secs(60);

struct OnePane;

impl Facts for OnePane {
    fn pane_facts(&self, id: PaneId) -> Option<PaneFacts> {
        self.is_open(id).then_some(PaneFacts {
            id,
            tab: TabId(1),
            opener: Opener::Person,
            occupant: 1,
            holds_agent: false,
        })
    }

    fn is_open(&self, pane: PaneId) -> bool {
        pane == PANE
    }

    fn is_confined(&self, _: PaneId) -> bool {
        false
    }

    fn still_holds(&self, _: PaneId, occupant: u64) -> bool {
        occupant == 1
    }

    fn working_tab(&self) -> Option<TabId> {
        None
    }

    fn workspace_of(&self, _: TabId) -> Option<WorkspaceId> {
        None
    }
}

struct Rig {
    gate: Gate,
    now: Instant,
    seen: Observation,
}

fn typing() -> Need {
    Need::Pane(Capability::PaneInput, PANE)
}

fn grant(capability: Capability, mode: Mode) -> Grant {
    Grant { capability, scope: Scope { panes: Some(PaneScope::All), names: vec!["*".into()] }, mode }
}

impl Rig {
    /// There is a plugin called `typist`, and one policy plugin for each name.
    #[expect(clippy::disallowed_methods, reason = "there is no other way to make an instant to count from")]
    fn new(mode: Mode, policies: &[&str]) -> Self {
        let mut gate = Gate::default();
        gate.rights.time_to_answer = MINUTE;
        let typist = ("typist", grant(Capability::PaneInput, mode), false);
        let policies = policies.iter().map(|name| (*name, grant(Capability::Policy, Mode::Always), true));
        for (name, grant, is_policy) in policies.chain([typist]) {
            let judges = is_policy.then(|| grant.scope.clone());
            gate.rights.enrol(Enrolment {
                name: name.into(),
                origin: "test".into(),
                grants: vec![grant],
                judges,
                saves: false,
            });
            gate.rights.plugin_mut(name).unwrap().standing = Standing::Running;
        }
        Self { gate, now: Instant::now(), seen: Observation { occupant: Some(1), ..Observation::default() } }
    }

    fn queue(&mut self) -> Queue<'_> {
        self.gate.queue(&OnePane, self.now)
    }

    fn typist(&self) -> Actor {
        (&self.gate.rights.plugins()["typist"].caller).into()
    }

    fn submit(&mut self, kind: Kind) -> u64 {
        let request = Request { has_cases: true, ..Request::new(kind, "send-keys", "make").on(Some(PANE)) };
        let actor = self.typist();
        self.queue().submit(&actor, typing(), request, Some(1)).unwrap().request()
    }

    /// Moves every request as far as it goes, and returns what is then left for others to do.
    fn run(&mut self) -> Vec<Effect> {
        let mut left = Vec::new();
        loop {
            for id in Vec::from_iter(self.gate.requests().map(|(id, _)| id)) {
                let seen = self.seen;
                while self.queue().advance(id, seen) {}
            }
            let effects = self.gate.take_effects();
            if effects.is_empty() {
                return left;
            }
            for effect in effects {
                let Effect::Prepare { request, attempt } = effect else {
                    left.push(effect);
                    continue;
                };
                let (subject, resource) = (Entity::new("plugin", "typist"), Entity::new("command", "make"));
                let case = Case { subject, action: "execute".into(), resource, context: Map::new() };
                self.queue().prepared(request, attempt, vec![case]);
            }
        }
    }

    /// Expects that only a record is due, and gives the log's answer.
    fn record(&mut self, expected: Outcome, written: Result<(), Error>) {
        let effects = self.run();
        let mut due = effects.iter().filter(|effect| !matches!(effect, Effect::QuestionClosed { .. }));
        let (Some(Effect::Record { number, record }), None) = (due.next(), due.next()) else { panic!("{effects:?}") };
        assert_eq!(record.outcome, expected);
        self.gate.recorded(*number, &written);
    }

    fn judge(&mut self, verdicts: &[Verdict]) {
        let effects = self.run();
        assert!(effects.len() >= verdicts.len(), "{effects:?}");
        for (effect, &verdict) in effects.into_iter().zip(verdicts) {
            let Effect::Judge { plugin, number, .. } = effect else { panic!("{effect:?}") };
            let judgement = Judgement { verdict, reason: format!("{plugin} says {verdict}"), rule: None, plugin: None };
            self.queue().hear(&plugin, number, judgement).unwrap();
        }
    }

    fn expect_question(&mut self, id: u64) -> String {
        self.record(Outcome::Asked, Ok(()));
        assert_eq!(self.run(), [Effect::Asked { request: id }]);
        self.gate.request(id).unwrap().question().unwrap().reason.clone()
    }

    fn answer(&mut self, id: u64, answer: Answer) -> Option<NewRules> {
        let person = self.gate.caller(Subject::Person, None).as_person().unwrap();
        self.queue().answer(person.permit(Use::Administer), id, answer).unwrap()
    }

    fn expect_clearance(&mut self, id: u64) {
        assert_eq!(self.run(), [Effect::CarryOut { clearance: Clearance { id }, warning: None }]);
    }

    fn expect_refusal(&mut self) -> String {
        let effects = self.run();
        let [Effect::Refused { error, .. }] = &effects[..] else { panic!("{effects:?}") };
        error.message.clone()
    }
}

#[test]
fn nothing_is_cleared_until_its_record_is_written_however_long_that_takes() {
    let mut rig = Rig::new(Mode::Always, &[]);
    let id = rig.submit(Kind::Plain);
    let effects = rig.run();
    let [Effect::Record { number, .. }] = effects[..] else { panic!("{effects:?}") };
    rig.now += MINUTE * 60;
    assert_eq!(rig.run(), []);
    rig.gate.recorded(number, &Ok(()));
    rig.expect_clearance(id);
}

#[test]
fn a_record_that_cannot_be_written_refuses_the_request() {
    let mut rig = Rig::new(Mode::Always, &[]);
    rig.submit(Kind::Plain);
    rig.record(Outcome::Allowed, Err(Error::failed("the disk is full")));
    assert_eq!(rig.expect_refusal(), "the disk is full");
}

#[test]
fn a_call_is_admitted_only_after_its_first_record_and_a_failed_one_does_not_count() {
    let mut rig = Rig::new(Mode::Always, &[]);
    let actor = rig.typist();
    for written in [Err(Error::failed("the disk is full")), Ok(())] {
        let Admission::Recording(number) = rig.gate.admit(&actor, typing(), &OnePane, rig.now) else { panic!() };
        rig.gate.recorded(number, &written);
    }
    assert!(matches!(rig.gate.admit(&actor, typing(), &OnePane, rig.now), Admission::Allowed(_)));
}

#[test]
fn the_strictest_verdict_wins_in_either_order() {
    for verdicts in [[Verdict::Allow, Verdict::Deny], [Verdict::Deny, Verdict::Ask], [Verdict::Ask, Verdict::Deny]] {
        let mut rig = Rig::new(Mode::Always, &["a", "b"]);
        rig.submit(Kind::Plain);
        rig.judge(&verdicts);
        rig.record(Outcome::Denied, Ok(()));
        assert!(rig.expect_refusal().ends_with("says deny"), "{verdicts:?}");
    }
}

#[test]
fn a_policy_that_is_silent_or_down_counts_as_ask() {
    let mut rig = Rig::new(Mode::Always, &["a", "b"]);
    let id = rig.submit(Kind::Plain);
    rig.judge(&[Verdict::Allow]);
    assert_eq!(rig.run(), []);
    rig.now += MINUTE;
    assert_eq!(rig.expect_question(id), "b did not answer in time, so this has not been judged");

    let mut rig = Rig::new(Mode::Always, &["a"]);
    rig.gate.rights.plugin_mut("a").unwrap().standing = Standing::Failed;
    let id = rig.submit(Kind::Plain);
    assert_eq!(rig.expect_question(id), "a is not running, so this has not been judged");
}

#[test]
fn a_doubt_denies_a_request_that_nobody_is_there_to_answer() {
    let mut rig = Rig::new(Mode::Always, &["a"]);
    rig.submit(Kind::Unattended);
    rig.judge(&[Verdict::Ask]);
    rig.record(Outcome::Denied, Ok(()));
    assert_eq!(rig.expect_refusal(), "a says ask");
}

#[test]
fn a_yes_is_recorded_before_it_clears_the_request() {
    let mut rig = Rig::new(Mode::Ask, &[]);
    let id = rig.submit(Kind::Plain);
    rig.expect_question(id);
    assert_eq!(rig.answer(id, Answer::Yes(Choice::Once)), None);
    rig.record(Outcome::Approved, Ok(()));
    rig.expect_clearance(id);
}

#[test]
fn a_no_goes_back_with_its_reason_and_silence_is_a_no() {
    let mut rig = Rig::new(Mode::Ask, &[]);
    let id = rig.submit(Kind::Plain);
    rig.expect_question(id);
    rig.answer(id, Answer::No(Some("not now".into())));
    rig.record(Outcome::Denied, Ok(()));
    assert_eq!(rig.expect_refusal(), "the person said no: not now");

    let id = rig.submit(Kind::Plain);
    rig.expect_question(id);
    rig.now += MINUTE;
    rig.record(Outcome::TimedOut, Ok(()));
    assert_eq!(rig.expect_refusal(), "nobody answered in time, so it was denied");
}

#[test]
fn an_answer_that_could_not_be_remembered_is_asked_for_again() {
    let mut rig = Rig::new(Mode::Ask, &[]);
    let id = rig.submit(Kind::Plain);
    rig.expect_question(id);
    assert_eq!(rig.answer(id, Answer::Yes(Choice::Always)).unwrap().lifetime, Lifetime::Stored);
    assert_eq!(rig.run(), [Effect::QuestionClosed { request: id }]);
    rig.queue().remembered(id, false);
    assert_eq!(rig.run(), [Effect::Asked { request: id }]);
}

#[test]
fn a_yes_does_not_outlast_the_grant_the_caller_or_the_program_that_it_was_for() {
    let changes: [fn(&mut Rig); 3] = [
        |rig| _ = rig.gate.rights.plugin_mut("typist").unwrap().set_grants(Vec::new()),
        |rig| rig.gate.hang_up(&rig.typist().caller),
        |rig| rig.seen.occupant = Some(2),
    ];
    for change in changes {
        let mut rig = Rig::new(Mode::Ask, &[]);
        let id = rig.submit(Kind::Plain);
        rig.expect_question(id);
        rig.answer(id, Answer::Yes(Choice::Once));
        change(&mut rig);
        rig.record(Outcome::Withdrawn, Ok(()));
        rig.expect_refusal();
    }
}

#[test]
fn a_line_that_changed_while_it_was_being_recorded_is_judged_again() {
    let mut rig = Rig::new(Mode::Always, &["a"]);
    let id = rig.submit(Kind::Ordered);
    rig.judge(&[Verdict::Allow]);
    rig.record(Outcome::Allowed, Ok(()));
    let changed = Observation { line: Line::Changed, ..rig.seen };
    rig.queue().advance(id, changed);
    let effects = rig.gate.take_effects();
    assert!(matches!(&effects[..], [Effect::Record { record, .. }] if record.outcome == Outcome::Withdrawn));
    rig.judge(&[Verdict::Deny]);
    rig.record(Outcome::Denied, Ok(()));
    rig.expect_refusal();
}

#[test]
fn input_waits_behind_the_same_callers_earlier_input() {
    let mut rig = Rig::new(Mode::Always, &["a"]);
    let (first, second) = (rig.submit(Kind::Ordered), rig.submit(Kind::Ordered));
    rig.judge(&[Verdict::Ask]);
    rig.expect_question(first);
    assert!(rig.gate.request(second).unwrap().is_queued());
}

#[test]
fn a_caller_may_leave_while_its_record_is_written_but_may_not_lose_its_rights() {
    let revoke = |rig: &mut Rig| _ = rig.gate.rights.plugin_mut("typist").unwrap().set_grants(Vec::new());
    for lose in [revoke, |rig: &mut Rig| rig.gate.rights.dismiss("typist")] {
        let mut rig = Rig::new(Mode::Always, &[]);
        rig.submit(Kind::Plain);
        rig.record(Outcome::Allowed, Ok(()));
        lose(&mut rig);
        rig.gate.rights_withdrawn();
        rig.record(Outcome::Withdrawn, Ok(()));
        rig.expect_refusal();
    }
    let mut rig = Rig::new(Mode::Always, &[]);
    let id = rig.submit(Kind::Plain);
    rig.record(Outcome::Allowed, Ok(()));
    rig.gate.hang_up(&rig.typist().caller);
    rig.expect_clearance(id);
}

#[test]
fn the_rest_of_a_burst_is_judged_for_the_program_that_its_first_piece_started() {
    let mut rig = Rig::new(Mode::Always, &["a"]);
    let (first, second) = (rig.submit(Kind::Ordered), rig.submit(Kind::Ordered));
    rig.judge(&[Verdict::Allow]);
    rig.record(Outcome::Allowed, Ok(()));
    let seen = rig.seen;
    rig.queue().advance(first, seen);
    assert!(matches!(rig.gate.take_effects()[..], [Effect::CarryOut { .. }]));
    rig.seen.occupant = Some(2);
    rig.judge(&[Verdict::Allow]);
    rig.record(Outcome::Allowed, Ok(()));
    rig.expect_clearance(second);
}

#[test]
fn a_refused_request_never_waits_for_a_turn() {
    let mut rig = Rig::new(Mode::Ask, &[]);
    let id = rig.submit(Kind::Ordered);
    rig.expect_question(id);
    rig.answer(id, Answer::No(None));
    assert!(rig.queue().may_wait_long(id));
}

#[test]
fn approved_keys_do_not_reach_a_program_that_came_while_they_were_being_recorded() {
    let mut rig = Rig::new(Mode::Ask, &[]);
    let (actor, request) = (rig.typist(), Request::new(Kind::Ordered, "send-keys", "y").on(Some(PANE)));
    let id = rig.queue().submit(&actor, typing(), request, Some(1)).unwrap().request();
    rig.expect_question(id);
    rig.answer(id, Answer::Yes(Choice::Once));
    rig.record(Outcome::Approved, Ok(()));
    rig.seen.occupant = Some(2);
    rig.record(Outcome::Withdrawn, Ok(()));
    assert!(rig.expect_refusal().contains("changed before this was decided"));
}

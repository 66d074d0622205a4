//! Screens are drawn here on a clock of the test's own. Real agents' recordings are in the `external` tests.

use super::*;
use State::*;

const RULE: &str = "──────────────────────────────";
const QUESTION_PROSE: &str =
    "● Would you like to open a PR? Say yes and I will.\n  Do you want to proceed? [y/n]\n  ❯ 1. Yes\n    2. No";
const DIALOG: &str = " Do you want to create a.txt?\n ❯ 1. Yes\n   2. No\n\n tab to amend · esc to cancel";
const GLYPHS: [char; 4] = ['◰', '◳', '◲', '◱'];

/// Every agent reads these generic screens the same way.
const AGENTS: [&str; 6] = ["claude", "codex", "gemini", "opencode", "copilot", "amp"];

/// `¦` marks the cursor.
fn input_box(above: &str, draft: &str) -> String {
    format!("{above}\n{RULE}\n❯ {draft}¦\n{RULE}\n  ? for shortcuts")
}

struct Stage {
    catalog: Catalog,
    watch: Watch,
    screen: Screen,
    now: Millis,
    declared: Option<Report>,
    shown: Option<Report>,
    /// Each state that the host would have picked, and when.
    history: Vec<(State, Millis)>,
}

impl Stage {
    fn new(agent: &str) -> Self {
        let (catalog, _) = Catalog::load([]);
        let watch = Watch::new(catalog.named(agent));
        Self { catalog, watch, screen: Screen::default(), now: 0, declared: None, shown: None, history: Vec::new() }
    }

    fn step(&mut self) -> &mut Self {
        self.watch.look(self.screen.clone(), self.now);
        for (source, report) in self.watch.updates(self.now) {
            *(if source == Source::Declared { &mut self.declared } else { &mut self.shown }) = report;
        }
        let state = self.picked().map_or(Unknown, |report| report.state);
        if state != self.history.last().map_or(Unknown, |last| last.0) {
            self.history.push((state, self.now));
        }
        self
    }

    fn picked(&self) -> Option<&Report> {
        [&self.declared, &self.shown].into_iter().flatten().find(|report| report.state != Unknown)
    }

    fn draw(&mut self, text: &str) -> &mut Self {
        let cursor = text.lines().enumerate().find_map(|(row, line)| Some((row, line.chars().position(|c| c == '¦')?)));
        let (row, col) = cursor.unwrap_or((text.lines().count(), 0));
        let rows = text.lines().map(|line| line.replace('¦', "").trim_end().to_owned()).collect();
        let (title, cursor_row, cursor_col) = (self.screen.title.clone(), row as u16, col as u16);
        self.screen = Screen { rows, title, cols: 80, cursor_row, cursor_col, cursor_visible: true };
        self.step()
    }

    fn title(&mut self, title: &str) -> &mut Self {
        self.screen.title = title.to_owned();
        self.step()
    }

    fn osc(&mut self, code: u32, payload: &str) -> &mut Self {
        self.watch.hear(&self.catalog, code, payload, self.now);
        self.step()
    }

    fn wait(&mut self, time: Millis) -> &mut Self {
        let end = self.now + time;
        while let Some(deadline) = self.watch.deadline().filter(|&deadline| deadline <= end) {
            assert!(deadline > self.now, "a deadline in the past would spin the timer");
            self.now = deadline;
            self.step();
        }
        self.now = end;
        self
    }

    fn states(&self) -> Vec<State> {
        self.history.iter().map(|&(state, _)| state).collect()
    }
}

#[test]
fn prose_and_drafts_that_read_like_a_dialog_leave_the_agent_idle() {
    for agent in AGENTS {
        let mut stage = Stage::new(agent);
        for draft in ["", "Do you want to proceed? [y/n]", "1. Yes\n  2. No", "x\n  esc to interrupt"] {
            stage.draw(&input_box(QUESTION_PROSE, draft)).wait(5_000);
        }
        assert_eq!(stage.states(), [Idle], "{agent}");
        assert_eq!(stage.watch.deadline(), None, "{agent} keeps a timer while idle");
    }
}

#[test]
fn a_menu_in_unknown_wording_is_never_idle() {
    let footer = "Tab moves, Space locks it in, Q backs out";
    let menus = [
        format!("Pick a flavour\n❯ 1. Mild\n  2. Hot\n\n{footer}"),
        format!("Pick a flavour\n¦› 1. Mild\n  2. Hot\n\n  {footer}"),
        format!("Pick a flavour\n› 1. Mild\n  2. Hot\n  {footer}¦"),
        format!("Pick a flavour\n  1. Mild\n> 2. Hot¦\n{footer}"),
        format!("Pick a flavour\n > 1) Mild\n   2) Hot\n   {footer}¦"),
        format!("{RULE}\n❯ 1. Mild\n  2. Hot\n{RULE}\n{footer}"),
        format!("╭{RULE}╮\n│ > 1. Mild │\n│   2. Hot │\n╰{RULE}╯\n{footer}"),
    ];
    for (agent, menu) in AGENTS.into_iter().flat_map(|agent| menus.iter().map(move |menu| (agent, menu))) {
        let mut stage = Stage::new(agent);
        stage.draw(menu).wait(5_000).draw(&input_box("", "")).wait(1_000);
        assert_eq!(stage.states(), [NeedsInput, Idle], "{agent} at\n{menu}");
    }
}

#[test]
fn a_screen_that_no_rule_knows_is_unknown() {
    let mut stage = Stage::new("claude");
    stage.draw(&input_box("", "")).wait(1_000).draw("something new").wait(5_000);
    assert_eq!(stage.states(), [Idle, Unknown]);
    assert_eq!(stage.shown.unwrap().evidence, "no rule matches the screen");
    assert_eq!(stage.watch.deadline(), None);
}

#[test]
fn a_moving_row_in_any_wording_is_work() {
    let spinners: [fn(usize) -> String; 4] = [
        |frame| format!("{} Reticulating splines", GLYPHS[frame % 4]),
        |frame| format!("{} hm", ['ᚠ', 'ᚢ', 'ᚦ'][frame % 3]),
        |frame| format!("  elapsed {frame}00 ms\n  a tip"),
        |frame| GLYPHS[frame % 4].to_string(),
    ];
    for (agent, spinner) in AGENTS.into_iter().flat_map(|agent| spinners.map(|spinner| (agent, spinner))) {
        let mut stage = Stage::new(agent);
        for frame in 0..100 {
            stage.draw(&input_box(&format!("● Earlier text\n{}", spinner(frame)), "")).wait(100);
        }
        stage.draw(&input_box("● Earlier text\n● The answer", "")).wait(300);
        assert_eq!(stage.states(), [Working, Done], "{agent} with {}", spinner(0));
        assert!(stage.history[0].1 <= 300);
    }
}

#[test]
fn scrolling_typing_and_an_animated_logo_are_not_work() {
    let screens: [fn(usize) -> String; 3] = [
        |frame| input_box(&(frame..frame + 9).map(|n| format!("  line {n}\n")).collect::<String>(), ""),
        |frame| input_box("● Hello", &"1".repeat(frame)),
        |frame| input_box(&format!("      {}", GLYPHS[frame % 4].to_string().repeat(20)), ""),
    ];
    for screen in screens {
        let mut stage = Stage::new("claude");
        for frame in 0..30 {
            stage.draw(&screen(frame)).wait(100);
        }
        assert_eq!(stage.states(), [Idle], "{}", screen(3));
    }
}

#[test]
fn a_spinner_title_counts_only_while_it_turns() {
    for (agent, title) in [("claude", "◐ Claude Code"), ("codex", "⠋ project"), ("gemini", "✦  Working… (project)")]
    {
        let mut stage = Stage::new(agent);
        stage.title(title).draw(&input_box("", "")).wait(5_000);
        assert_eq!(stage.states(), [Idle], "{agent}");
    }
    let mut stage = Stage::new("claude");
    stage.draw(&input_box("", ""));
    for title in ["◐ a", "◑ a", "◐ a", "◑ a"] {
        stage.title(title).wait(960);
    }
    assert_eq!(stage.wait(5_000).states(), [Idle, Working, Done]);
}

#[test]
fn frames_that_clear_and_redraw_make_one_transition() {
    for (agent, between) in AGENTS.into_iter().flat_map(|agent| ["", QUESTION_PROSE].map(|between| (agent, between))) {
        let mut stage = Stage::new(agent);
        for frame in 0..250 {
            let above = format!("{QUESTION_PROSE}\n{} Thinking…", GLYPHS[frame % 4]);
            stage.draw(between).wait(20).draw(&input_box(&above, "")).wait(20);
        }
        assert_eq!(stage.states(), [Working], "{agent}");
    }
}

#[test]
fn a_turn_is_done_unless_the_person_stopped_it() {
    let cases = [("● Finished.", Done), ("∷ Interrupted · What should Claude do instead?", Idle)];
    for (ending, state) in cases {
        let mut stage = Stage::new("claude");
        stage.draw(&input_box("", "")).wait(1_000).draw(&input_box("✻ Twisting…", "")).wait(1_000);
        assert_eq!(
            stage.draw(DIALOG).wait(300).picked().unwrap().summary.as_deref(),
            Some("Do you want to create a.txt?")
        );
        stage.draw(&input_box(ending, "")).wait(300);
        assert_eq!(stage.states(), [Idle, Working, NeedsApproval, state]);
    }
}

#[test]
fn a_declared_state_that_the_screen_has_left_behind_gives_way() {
    let mut stage = Stage::new("claude");
    stage.osc(7501, "state=working").draw(&input_box("✻ Twisting…", "")).wait(60_000).draw(DIALOG).wait(300);
    assert_eq!(stage.states(), [Working, NeedsApproval]);
    let evidence = &stage.declared.as_ref().unwrap().evidence;
    assert_eq!(evidence, "OSC 7501 said state=working, which is stale: the screen went on to needs-approval");

    stage.osc(7501, "state=error").draw(&input_box("", "")).wait(60_000);
    assert_eq!(stage.states(), [Working, NeedsApproval, Error]);
    assert_eq!(stage.watch.deadline(), None);
}

#[test]
fn a_declared_state_that_the_screen_never_showed_holds_for_a_while() {
    let mut stage = Stage::new("claude");
    stage.osc(7501, "state=working").draw(&input_box("", "")).wait(5_000);
    assert_eq!(stage.history, [(Working, 0), (Idle, PATIENCE)]);
}

#[test]
fn a_declared_state_holds_against_an_older_an_unknown_or_a_weak_screen() {
    let mut older = Stage::new("claude");
    older.draw(&input_box("", "")).wait(1_000).osc(7501, "state=blocked").wait(60_000);
    assert_eq!(older.states(), [Idle, NeedsInput]);

    let mut unknown = Stage::new("claude");
    unknown.osc(7501, "state=working").draw("something new").wait(60_000);
    assert_eq!(unknown.states(), [Working]);

    // A draft hides every sign of work while an answer streams.
    let mut weak = Stage::new("claude");
    weak.osc(7501, "state=working").draw(&input_box("✻ Twisting…", "")).wait(1_000);
    for words in 1..20 {
        weak.draw(&input_box(&format!("● {}", "word ".repeat(words)), "abc").replace("? for shortcuts", ""))
            .wait(1_000);
    }
    assert_eq!(weak.states(), [Working]);
}

#[test]
fn a_progress_bar_does_not_hide_a_dialog() {
    for at_dialog in ["4;3", "4;0"] {
        let mut stage = Stage::new("claude");
        stage.osc(9, "4;3").draw(&input_box("✻ Twisting…", "")).wait(1_000).draw(DIALOG);
        for _ in 0..100 {
            stage.osc(9, at_dialog).wait(100);
        }
        assert_eq!(stage.states(), [Working, NeedsApproval], "{at_dialog}");
    }
}

#[test]
fn a_program_that_declares_a_state_is_an_agent_by_its_own_name() {
    let mut stage = Stage::new("not an agent");
    assert!(!stage.osc(9, "4;3").watch.has_agent());
    assert!(stage.osc(7501, "state=working:app=deploy").watch.has_agent());
    assert_eq!((stage.picked().unwrap().agent.as_str(), stage.watch.reads_screen()), ("deploy", false));
    stage.osc(7501, "state=working:app=claude-code");
    assert_eq!((stage.picked().unwrap().agent.as_str(), stage.watch.reads_screen()), ("claude", true));
    assert!(!stage.osc(7501, "state=clear").watch.has_agent());
}

#[test]
fn done_is_sent_again_for_a_new_turn_and_not_for_a_replay() {
    let mut stage = Stage::new("codex");
    stage.osc(7501, "state=done").wait(1_000);
    stage.watch.catch_up(&stage.catalog, [(7501, "state=done", 0)]);
    assert_eq!(stage.watch.updates(1_000), []);
    stage.watch.hear(&stage.catalog, 7501, "state=done", 1_000);
    assert_eq!(stage.watch.updates(1_000), [(Source::Declared, stage.declared)]);
}

#[test]
fn an_untested_agent_says_so_in_its_evidence() {
    let mut stage = Stage::new("amp");
    let report = stage.draw("Run it? [y/N] ¦").wait(300).picked().unwrap();
    assert_eq!((report.state, report.summary.as_deref()), (NeedsApproval, Some("Run it? [y/N]")));
    assert!(report.evidence.ends_with("(untested agent: generic rules only)"), "{}", report.evidence);
}

/// Layouts that the recordings lack: other colour depths, small and wide panes, and text fields inside dialogs.
#[test]
fn each_agent_is_read_in_its_other_layouts() {
    let filled = |above: &str, footer: &str| format!("{above}\n╻▄▄▄▄▄\n┃ ¦\n╹▀▀▀▀▀\n{footer}");
    let cases = [
        ("copilot", filled(" ● ❯ 1. Yes", " Interactive"), Idle),
        ("copilot", filled("", " ◎ Reading the tests"), Working),
        ("copilot", filled(&format!(" ❯ Other\n ↑/↓ select · enter accept\n  · esc cancel\n{RULE}"), ""), NeedsInput),
        ("copilot", filled(" ● Press enter accept\n ~/project", " Interactive"), Idle),
        ("codex", format!("{RULE}\n› 1. a\n  2. b¦\n{RULE}\n  model · esc to interrupt\n  ? for shortcuts"), Idle),
        ("codex", "› a\n\n  b¦\n\n  model\n  tab to queue message".into(), Working),
        ("codex", "› 1. Yes, proceed (y)\n  2. Yes, always\n↓\n  Press enter to confirm".into(), NeedsApproval),
        ("codex", "› ask\n\n  Which?\n\n  › green¦\n\n  enter to submit answer".into(), NeedsInput),
        ("gemini", format!(" ⠙ Thinking...\n{RULE}\n hints\n▄▄▄▄\n > ¦\n▀▀▀▀\n ~/project"), Working),
        ("gemini", "▄▄▄▄\n > run\n▀▀▀▀\n╭──╮\n│ ● 1. Allow once │\n│   2. No │\n╰──╯".into(), NeedsApproval),
        ("opencode", "\n  ┃\n  ┃ ¦\n  ╹▀▀▀\n   ⬝⬝■■■■■■  esc    tab\n             interr".into(), Working),
        ("opencode", "\n  ┃  3. Other\n  ┃  green¦\n  ┃  enter submit esc dismiss\n  ┃".into(), NeedsInput),
        ("opencode", format!("   Select model{:30}esc\n\n  ┃\n  ╹▀▀▀\n   ~/project", ""), NeedsInput),
        ("claude", "  Ask · Colour\n  Do you want to go?\n  ❯ 1. Yes\n    2. No\n  enter to select".into(), NeedsInput),
        ("claude", input_box("✶ Running the tests… (9s)\n  ⎿  ☐ one\n     ☐ two\n❯ queued", "abc"), Working),
    ];
    for (agent, screen, state) in cases {
        assert_eq!(Stage::new(agent).draw(&screen).wait(300).states(), [state], "{agent} at\n{screen}");
    }
}

#[test]
fn a_failed_turn_is_an_error_and_an_answer_that_quotes_one_is_not() {
    let bar = |above: &str| format!("  ┃\n  ┃  go\n  ┃\n\n{above}\n\n  ┃\n  ┃ ¦\n  ╹▀▀▀\n   ~/project");
    let cases = [
        ("claude", input_box("∷ API Error: 400 no credit", ""), Error),
        ("claude", input_box("● API Error: 400 no credit\n  ∷ API Error: 400", ""), Idle),
        ("claude", input_box("∷ API Error: 400 no credit\n❯ again\n● Fine", ""), Idle),
        ("codex", input_box("■ unexpected status 402: no credit", "").replace('❯', "›"), Error),
        ("copilot", input_box(" ✗ 400 no credit\n ~/project", ""), Error),
        ("copilot", input_box(" ✗ Run the tests\n ~/project", ""), Idle),
        ("gemini", format!("✕ [API Error: no credit]\nℹ This request failed.\n{RULE}\n > ¦"), Error),
        ("opencode", bar("  ┃\n  ┃  no credit\n  ┃\n\n     ▣  Build · m"), Error),
        ("opencode", bar("  ┃\n  ┃  $ make\n  ┃\n  ┃  no credit\n  ┃\n\n     ▣  Build · m"), Idle),
    ];
    for (agent, screen, state) in cases {
        let mut stage = Stage::new(agent);
        assert_eq!(stage.draw(&screen).wait(300).states(), [state], "{agent} at\n{screen}");
        let summary = stage.picked().unwrap().summary.clone().unwrap_or_default();
        assert_eq!(summary.contains("no credit"), state == Error, "{agent}: {summary}");
    }
}

#[test]
fn a_screen_that_is_only_ever_seen_between_frames_keeps_its_state_until_the_drawing_stops() {
    let mut stage = Stage::new("claude");
    stage.draw(DIALOG).wait(500);
    for _ in 0..50 {
        stage.watch.note_drawing(stage.now);
        stage.draw("\n\n").wait(80);
    }
    let states = |stage: &Stage| stage.history.iter().map(|(state, _)| *state).collect::<Vec<_>>();
    assert_eq!(states(&stage), [NeedsApproval]);
    assert_eq!(states(stage.wait(1_000)), [NeedsApproval, Unknown]);
}

#[test]
fn loading_an_old_conversation_is_not_a_turn() {
    let mut stage = Stage::new("copilot");
    for glyph in ['⠋', '⠙', '⠹', '⠸'] {
        stage.draw(&format!("{glyph} Resuming session…")).wait(80);
    }
    stage.draw(&input_box("", "")).wait(1_000);
    assert_eq!(stage.history.iter().map(|(state, _)| *state).collect::<Vec<_>>(), [Idle]);
}

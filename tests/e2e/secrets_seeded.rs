//! Plants made-up secrets wherever one can enter a session, and looks for any piece of one wherever text leaves it.
//!
//! `LOCKPANE_TEST_SEED=N` runs one other seed.

use crate::acp::{echo, with_agent};
use crate::hooks_stand_in::StandIn;
use crate::plugins_probe::assert_has;
use crate::secrets::{IN_COMMANDS, IN_TEXT, Outlets, install_waiting, made_up, private_key};
use crate::support::{TestServer, eventually};

const ROUNDS: usize = 3;

const IN_PROMPTS: [&str; 4] =
    ["deploy with the token %", "the password is %, so log in", "set API_KEY=% and retry", "why is ghp_% refused"];

struct Planter {
    random: fastrand::Rng,
    secrets: Vec<String>,
}

impl Planter {
    fn secret(&mut self) -> String {
        let length = self.random.usize(36..72);
        self.secrets.push(made_up(&mut self.random, length));
        self.secrets[self.secrets.len() - 1].clone()
    }

    fn one_of(&mut self, forms: &[&str]) -> String {
        let secret = self.secret();
        forms[self.random.usize(..forms.len())].replace('%', &secret)
    }

    /// Files, a key, and a line that its program has broken to fit `cols`.
    fn output(&mut self, cols: usize) -> String {
        let lines = self.random.usize(1..20);
        let (key, body) = private_key(&mut self.random, lines);
        self.secrets.extend(body);
        let line = self.one_of(&IN_PROMPTS);
        let drawn = line.as_bytes().chunks(cols - 2).map(|row| format!("  {}\n", str::from_utf8(row).unwrap()));
        let mut parts = [key, drawn.collect(), self.one_of(&IN_TEXT), self.one_of(&IN_TEXT), self.one_of(&IN_COMMANDS)];
        self.random.shuffle(&mut parts);
        parts.join("\n\n") + "\n"
    }
}

/// Waits for the command by its status, since in a narrow pane its text is broken up.
fn run_shown(server: &TestServer, pane: u32, line: &str, status: u64) {
    server.type_line(pane, &format!("{line}; (exit {status})"));
    let last = || server.json(&["capture-pane", "-t", &pane.to_string(), "--last-command"]);
    eventually("the command to end", || (last()["exit_code"] == status).then_some(()));
}

fn plant_and_search(seed: u64) {
    let mut planter = Planter { random: fastrand::Rng::with_seed(seed), secrets: Vec::new() };
    let [token, topic, in_file] = [(); 3].map(|()| planter.secret());
    let config = format!(
        "[plugins.probe]\ntoken = '{token}'\nurl = 'https://a.test/{topic}'\n\
         [gate.panes]\npane-input = 'always'\n[log]\nlevel = 'trace'\n"
    );
    let (server, assistant) = with_agent(&config, echo);
    let server = server.with_probe(&[]);
    server.write("lp/plugins/probe/more.toml", format!("password = '{in_file}'"));
    server.wait_for_log("password = ");
    let mut programs: Vec<&str> = IN_COMMANDS.iter().filter_map(|form| form.split(' ').next()).collect();
    // Others run these two, so they keep their meaning.
    programs.retain(|name| !["env", "git"].contains(name));
    install_waiting(&server, &programs);
    let opened: Vec<&str> =
        IN_COMMANDS.into_iter().filter(|form| !form.starts_with("env") && !form.starts_with("git")).collect();
    let agent = StandIn::start(&server, "claude");
    agent.declare("state=idle", "idle");
    let sink = server.open(&["new-tab", "--", "bash", "-c", "cat > /dev/null"]);

    let mut outlets = Outlets::default();
    for round in 0..ROUNDS {
        let cols = if round == 0 { planter.random.usize(12..40) } else { planter.random.usize(40..200) };
        let (size, variable) = (format!("{cols}x{}", planter.random.usize(4..40)), planter.secret());
        let pane = server.open(&["new-tab", "--size", &size, "--env", &format!("DB_PASSWORD={variable}")]);
        let target = pane.to_string();
        server.wait_for(pane, r"test\$$");

        // Commands and output, some of it with no name beside the secret.
        server.write("home/project/shown", planter.output(cols));
        server.write("home/project/bare", format!("{token}\nsaw {in_file} at https://a.test/{topic}\n"));
        let (exported, title) = (planter.secret(), planter.one_of(&IN_COMMANDS));
        server.write("home/project/title", format!("\x1b]2;{title}\x07"));
        let lines = [
            format!("export API_TOKEN={exported}; : {}", planter.one_of(&IN_COMMANDS)),
            "clear; echo $API_TOKEN $DB_PASSWORD; cat bare title".to_owned(),
            "cat shown".to_owned(),
        ];
        for (status, line) in lines.iter().enumerate() {
            run_shown(&server, pane, line, status as u64 + 10);
            server.ok(&["ask", "-t", &target, "why"]);
            outlets.add("screens", server.ok(&["capture-pane", "-t", &target, "--masked"]));
        }
        // While a program runs, the assistant is sent the screen too.
        server.type_line(pane, &format!("cat shown; {}", planter.one_of(&opened)));
        server.wait_for(pane, "waiting");
        server.ok(&["ask", "-t", &target, "and now"]);

        // Arguments and prompts.
        let words = shell_words::split(&planter.one_of(&opened)).unwrap();
        let with_arguments = server.open(&[vec!["new-tab", "--"], words.iter().map(String::as_str).collect()].concat());
        server.ok(&["ask", "-t", &with_arguments.to_string(), "what runs"]);
        StandIn::spawn(&server, "claude", &[&planter.one_of(&IN_PROMPTS)]);
        let typed = planter.one_of(&IN_COMMANDS);
        let script = format!(
            "lockpane send-keys -t {sink} -l -- {}; lockpane send-keys -t {sink} Enter; lockpane prompt -t {} {}",
            shell_words::quote(&typed),
            agent.pane,
            shell_words::quote(&format!(": {}", planter.one_of(&IN_PROMPTS))),
        );
        server.script("typist", &script);
        server.type_line(1, &format!("typist; echo typed-$(({round} + 1))"));
        eventually("the typing to end", || {
            let waiting = server.json(&["approvals"]);
            waiting.get(0).map(|request| server.run(&["approve", &request["id"].to_string()]));
            server.screen(1).contains(&format!("typed-{}", round + 1)).then_some(())
        });

        // An agent's command, which the person sees as it is and has remembered.
        let command = format!("git push --force && {}", planter.one_of(&IN_COMMANDS));
        let call = agent.shell("tool", &command);
        let request = server.next_approval();
        assert_eq!(request["resource"], command, "seed {seed}");
        outlets.add_listings(&server);
        server.ok(&["approve", "--remember", "always", &request["id"].to_string()]);
        call.finish();
        outlets.add_report(&server, &[pane]);
    }
    outlets.add("assistant", assistant.prompts().concat());
    outlets.add_files(&server);
    outlets.assert_lack(&planter.secrets, &format!("seed {seed}"));
    let masked_in =
        ["assistant", "screens", "listings", "answers.toml", "report/audit.jsonl", "state/logs/plugins/probe.log"];
    masked_in.iter().for_each(|outlet| assert_has(&outlets.0[*outlet], "[masked]"));
}

#[test]
fn no_piece_of_a_planted_secret_leaves_the_session() {
    match std::env::var("LOCKPANE_TEST_SEED") {
        Ok(seed) => plant_and_search(seed.parse().unwrap()),
        Err(_) => (1..=2).for_each(plant_and_search),
    }
}

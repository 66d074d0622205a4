//! Panes that print numbered lines while their server is taken away at seeded random moments, and the count of losses.

use std::time::{Duration, Instant};

use serde_json::Value;

use super::TestServer;
use super::outage::{Outage, signal, wait_until_gone};

/// A burst is longer than a journal may grow, so each has a checkpoint in its midst.
const BURST_LINES: u32 = 5000;

/// Each line has its number at both ends, so that one made of two halves is told from a whole one.
const FILLER: &str = "the quick brown fox jumps over the lazy dog";
const LINE_BYTES: u32 = FILLER.len() as u32 + 18;

/// The most that the server takes from a terminal at once.
const READ_BYTES: u32 = 8 << 10;

/// Prints each range that is typed at it. With a pause between lines, it stops early when the next is typed.
const PRINTER: &str = r#"stty -echo; exec 3<> <(:); echo ready
while read -r first last pause; do
    for ((n = first; n <= last; n++)); do
        printf '%07d %s %07d\n' $n "$0" $n
        [ -z "$pause" ] || read -rt "$pause" -u 3 || ! read -t 0 || break
    done
    echo "end $first $((n > last ? last : n))"
done"#;

#[derive(Debug, Default)]
pub struct Tally {
    pub outages: u32,
    /// The server went with some of the burst shown, and some still to come.
    pub mid_burst: u32,
    pub lines: u32,
    pub outages_with_loss: u32,
    pub lines_lost: u32,
    pub most_lost_at_once: u32,
    pub longest_gap: Duration,
}

pub struct Numbered<'a> {
    server: &'a TestServer,
    /// One prints flat out, and one a line every few milliseconds.
    flood: u32,
    trickle: u32,
    next: u32,
    random: fastrand::Rng,
    /// How long a burst takes when it is left alone.
    usual: Duration,
}

impl<'a> Numbered<'a> {
    pub fn open(server: &'a TestServer, seed: u64) -> Self {
        let [flood, trickle] = [(); 2].map(|()| {
            let pane = server.open(&["new-tab", "-d", "--size", "80x24", "--", "bash", "-c", PRINTER, FILLER]);
            server.wait_for(pane, "ready");
            pane
        });
        let mut this =
            Self { server, flood, trickle, next: 1, random: fastrand::Rng::with_seed(seed), usual: Duration::ZERO };
        let (began, first) = (Instant::now(), this.begin_burst());
        server.wait(flood, &["--match", &format!("end {first} ")]);
        this.usual = began.elapsed();
        this
    }

    /// One burst, with an outage at some moment of it. Panics unless what the panes then hold is as promised.
    #[track_caller]
    pub fn round(&mut self, outage: Outage, tally: &mut Tally) {
        let server = self.server;
        let pids = || [self.flood, self.trickle].map(|pane| server.pane(pane)["pid"].clone());
        let (programs, old) = (pids(), server.json(&["info"])["server_pid"].clone());
        // Connected beforehand, since starting a command can take longer than a burst.
        let mut socket = server.socket();
        server.type_line(self.trickle, &format!("{} {} 0.005", self.next, self.next + BURST_LINES - 1));
        let first = self.begin_burst();
        std::thread::sleep(self.usual.mul_f64(self.random.f64() / 2.0));
        socket.send(serde_json::json!({ "method": "capture-pane", "params": { "pane": self.flood } }));
        tally.mid_burst += u32::from(!socket.next().to_string().contains(&format!("end {first} ")));
        // A reply comes between two reads, and the server must be caught in one too.
        std::thread::sleep(Duration::from_micros(self.random.u64(..3000)));

        let began = Instant::now();
        match outage {
            Outage::Kill => signal(&old, rustix::process::Signal::KILL),
            Outage::Restart => socket.send(serde_json::json!({ "method": "restart-server" })),
        }
        wait_until_gone(&old);
        assert_ne!(server.json(&["info"])["server_pid"], old);
        tally.longest_gap = tally.longest_gap.max(began.elapsed());

        let lost = [self.flood, self.trickle].map(|pane| self.count_lost(pane, first, outage, tally));
        let pids: [Value; 2] = [self.flood, self.trickle].map(|pane| server.pane(pane)["pid"].clone());
        assert_eq!(pids, programs);
        tally.outages += 1;
        tally.outages_with_loss += u32::from(lost != [0; 2]);
        tally.lines_lost += lost.iter().sum::<u32>();
        tally.most_lost_at_once = lost.into_iter().fold(tally.most_lost_at_once, u32::max);
    }

    fn begin_burst(&mut self) -> u32 {
        let first = self.next;
        self.next += BURST_LINES;
        self.server.type_line(self.flood, &format!("{first} {}", self.next - 1));
        first
    }

    #[track_caller]
    fn count_lost(&self, pane: u32, first: u32, outage: Outage, tally: &mut Tally) -> u32 {
        let server = self.server;
        // The burst's own last line can be in the read that is lost, so an empty burst follows it.
        let fence = format!("end {} {first}", first + 1);
        server.type_line(pane, &format!("{} {first}", first + 1));
        server.wait(pane, &["--match", &fence]);
        let text = server.ok(&["capture-pane", "-t", &pane.to_string(), "-S", &format!("-{}", BURST_LINES + 50)]);
        let earlier = format!("end {} ", (first + 1).saturating_sub(BURST_LINES));
        let start = text.rfind(&earlier).filter(|_| first > BURST_LINES + 1);
        let start = start.or_else(|| text.find(&format!("end 1 {BURST_LINES}")).or_else(|| text.find("ready")));
        let lines = text[start.expect("the end of the burst before")..text.rfind(&fence).unwrap()].lines().skip(1);

        let (mut expected, mut last, mut gaps, mut torn) = (first, None::<u32>, Vec::<u32>::new(), Vec::new());
        for line in lines.map(str::trim) {
            let number = line.get(..7).and_then(|it| it.parse::<u32>().ok());
            if let Some(number) = number.filter(|n| line == format!("{n:07} {FILLER} {n:07}")) {
                assert!(number >= expected, "line {number} of pane {pane} is doubled, or out of order");
                gaps.extend((number > expected).then(|| number - expected));
                expected = number + 1;
            } else if let Some(number) = line.strip_prefix(&format!("end {first} ")).and_then(|it| it.parse().ok()) {
                last = Some(number);
            } else {
                torn.push(line);
            }
        }
        let last: u32 = last.unwrap_or(if pane == self.flood { first + BURST_LINES - 1 } else { expected - 1 });
        gaps.extend((last >= expected).then(|| last + 1 - expected));
        tally.lines += last + 1 - first;

        let lost: u32 = gaps.iter().sum();
        let is_as_promised = match outage {
            Outage::Kill => gaps.len() <= 1 && torn.len() <= 2 && lost <= READ_BYTES / LINE_BYTES + 2,
            Outage::Restart => gaps.is_empty() && torn.is_empty(),
        };
        assert!(is_as_promised, "{outage:?}: from line {first}, pane {pane} lost {gaps:?} lines, and has {torn:?}");
        lost
    }
}

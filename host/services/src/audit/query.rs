//! Which records to show. The comments on the fields are the command line's help.

use std::time::SystemTime;

use wildmatch::WildMatch;

use super::{Entry, Outcome};
use lockpane_system::config::parse_name;

#[derive(Clone, Debug, Default, PartialEq, clap::Args)]
pub struct Query {
    /// person, pane, pane:3, plugin, plugin:NAME or just NAME; `*` is any text
    #[arg(long, value_parser = pattern)]
    subject: Option<WildMatch>,
    /// Such as execute, pane-input or 'plugin-*'
    #[arg(long, value_parser = pattern)]
    action: Option<WildMatch>,
    /// allowed, denied, asked, approved, timed-out, withdrawn or noted; several with commas between
    #[arg(long, value_delimiter = ',', value_parser = parse_name::<Outcome>)]
    outcome: Vec<Outcome>,
    /// What this pane did, or was done to it
    #[arg(long, short = 't', value_name = "ID")]
    pane: Option<u32>,
    /// The records of one approval
    #[arg(long, value_name = "ID")]
    request: Option<u64>,
    /// A time ago, such as 2h or 3days; or a date or time in UTC, such as 2026-01-31 or '2026-01-31 14:00'
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    since: Option<String>,
    /// Words that must each be somewhere in the record, in any letter case
    #[arg(long = "grep", value_name = "TEXT")]
    pub words: Option<String>,
    #[arg(skip)]
    pub session: Option<String>,
}

impl Query {
    pub fn containing(words: &str) -> Self {
        Self { words: Some(words.to_owned()), ..Self::default() }
    }

    pub(super) fn matches(&self, entry: &Entry) -> bool {
        let record = &entry.record;
        let parties = || std::iter::once(&record.subject).chain(&record.via);
        let is_named = |name: &WildMatch| {
            parties().any(|party| name.matches(party) || party.split(':').any(|part| name.matches(part)))
        };
        let involves = |pane| {
            record.pane == Some(pane) || record.subject.strip_prefix("pane:").is_some_and(|id| id.parse() == Ok(pane))
        };
        let has_words = |words: &str| {
            let outcome = record.outcome.to_string();
            let fields: [&str; 5] = [&entry.time, &entry.session, &record.action, &record.resource, &outcome];
            let fields =
                fields.into_iter().chain(parties().chain(&record.reason).chain(&record.line).map(String::as_str));
            let text = fields.collect::<Vec<_>>().join("\n").to_lowercase();
            words.to_lowercase().split_whitespace().all(|word| text.contains(word))
        };
        self.subject.as_ref().is_none_or(is_named)
            && self.action.as_ref().is_none_or(|action| action.matches(&record.action))
            && (self.outcome.is_empty() || self.outcome.contains(&record.outcome))
            && self.pane.is_none_or(involves)
            && self.request.is_none_or(|id| record.request == Some(id))
            && self.since.as_ref().is_none_or(|since| entry.time >= *since)
            && self.session.as_ref().is_none_or(|session| entry.session == *session)
            && self.words.as_deref().is_none_or(has_words)
    }
}

fn pattern(text: &str) -> Result<WildMatch, String> {
    Ok(WildMatch::new_case_insensitive(text.trim()))
}

/// Returns the time in the log's own format, which sorts as text.
fn moment(text: &str) -> Result<String, String> {
    let (text, epoch) = (text.trim(), SystemTime::UNIX_EPOCH);
    let ago = humantime::parse_duration(text).ok().map(|ago| SystemTime::now().checked_sub(ago).unwrap_or(epoch));
    let dated = || {
        ["", ":00", " 00:00:00"].iter().find_map(|rest| humantime::parse_rfc3339_weak(&format!("{text}{rest}")).ok())
    };
    let time = ago.or_else(dated).ok_or("give a time ago, such as 2h, or a UTC date, such as '2026-01-31 14:00'")?;
    Ok(humantime::format_rfc3339_millis(time.max(epoch)).to_string())
}

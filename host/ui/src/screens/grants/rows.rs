//! The rows of the grants screen, and which of them a search leaves.

use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::MODES;
use crate::chrome::ellipsize;
use crate::display::Theme;
use crate::screens::modes;
use lockpane_base::text::label;
use lockpane_gate::Capability;
use lockpane_marketplace::plugins::{CapabilityState, Listed, Listing, scope};
use lockpane_services::Remembered;
use lockpane_system::config::MachinePolicy;

/// Text is cut at this length, which is more than any row is wide.
const MAX_CHARS: usize = 200;

pub enum Row {
    Heading(String, String),
    /// `limit` is the reason that the machine's policy fixes this grant, if it does.
    Grant {
        plugin: String,
        wanted: CapabilityState,
        limit: Option<String>,
    },
    Answer(Remembered),
}

pub fn rows(listing: Listing, answers: Vec<Remembered>, policy: &MachinePolicy) -> Vec<Row> {
    let mut rows = Vec::new();
    for Listed { name, version, origin, health, wanted, .. } in listing.plugins {
        let forbidden = policy.why_not_plugin(&name, &origin);
        let status = if forbidden.is_some() { "forbidden here".to_owned() } else { health.status.to_string() };
        rows.push(Row::Heading(name.clone(), format!("{version} · {status}")));
        rows.extend(wanted.into_iter().map(|wanted| {
            let required = policy.why_required(&name).filter(|_| wanted.capability == Capability::Policy);
            let limit =
                forbidden.clone().or_else(|| policy.why_not_holder(wanted.capability, &name, &origin)).or(required);
            Row::Grant { plugin: name.clone(), wanted, limit }
        }));
    }
    rows.push(Row::Heading("Remembered answers".into(), if answers.is_empty() { "none" } else { "" }.into()));
    rows.extend(answers.into_iter().map(Row::Answer));
    rows
}

impl Row {
    /// The row's name and note, which leave room for a grant's buttons.
    pub fn line(&self, theme: &Theme, mut width: u16) -> Line<'static> {
        let (name, note) = match self {
            Self::Heading(name, note) => (Span::styled(name.clone(), Style::new().bold()), note.clone()),
            Self::Answer(answer) => {
                let who = answer.subject.split('@').next().unwrap_or_default();
                let name = label(&format!("{who} {}", answer.action), MAX_CHARS);
                (format!(" {name}").into(), label(answer.resource.as_deref().unwrap_or("anything"), MAX_CHARS))
            }
            Self::Grant { wanted, limit, .. } => {
                width = width.saturating_sub(modes::width(MODES) + 1);
                let note = if limit.is_some() { "set by this machine's policy" } else { &wanted.reason };
                (format!(" {:<12}", wanted.capability.to_string()).into(), label(note, MAX_CHARS))
            }
        };
        let mut line = ellipsize(name, width);
        let rest = width.saturating_sub(line.width() as u16);
        if rest > 8 {
            line.extend(ellipsize(Span::styled(format!(" {note}"), theme.muted), rest));
        }
        line
    }

    pub fn details(&self) -> Vec<String> {
        match self {
            Self::Heading(..) => Vec::new(),
            Self::Grant { plugin, wanted, limit } => {
                let reach = scope::in_plain_words(wanted.capability, &wanted.scope);
                let reach = if reach.is_empty() { reach } else { format!(" ({reach})") };
                let can = format!("Lets {plugin} {}{reach}.", scope::what_it_can(wanted.capability, &wanted.scope));
                let fixed = limit.as_ref().map(|why| format!("Fixed: {why}."));
                fixed.into_iter().chain([can, format!("Its author's reason: {}", wanted.reason)]).collect()
            }
            Self::Answer(answer) => {
                let folder = answer.cwd.as_ref().map(|cwd| format!(" in {cwd}")).unwrap_or_default();
                let what = label(answer.resource.as_deref().unwrap_or("anything"), 10 * MAX_CHARS);
                vec![
                    format!("Yes to {}, {}:", answer.subject, answer.lasts),
                    format!("{} {what}{folder}", answer.action),
                ]
            }
        }
    }
}

/// Returns the places of the rows that hold every word of `query`, each group with its heading.
pub fn matching(rows: &[Row], query: &str) -> Vec<usize> {
    let query = query.to_lowercase();
    if query.trim().is_empty() {
        return (0..rows.len()).collect();
    }
    let (mut found, mut heading) = (Vec::new(), None);
    for (place, row) in rows.iter().enumerate() {
        let text = match row {
            Row::Heading(..) => {
                heading = Some(place);
                continue;
            }
            Row::Grant { plugin, wanted: CapabilityState { capability, mode, scope, .. }, .. } => {
                format!("{plugin} {capability} {mode} {}", scope::spelled(*capability, scope))
            }
            Row::Answer(_) => row.details().join(" "),
        };
        let text = text.to_lowercase();
        if query.split_whitespace().all(|word| text.contains(word)) {
            found.extend(heading.take().into_iter().chain([place]));
        }
    }
    found
}

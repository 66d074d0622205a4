//! One finding, and how findings are printed.

use std::fmt::{Display, Write};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use lockpane_base::text::{label, printable};

const MAX_NAME_CHARS: usize = 40;
const MAX_DETAIL_CHARS: usize = 600;

/// The columns before a detail, unless its name is long.
const DETAIL_COLUMN: usize = 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Status {
    Ok,
    /// There was nothing to check.
    Absent,
    /// Some feature is lost.
    Warning,
    Problem,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Check {
    pub area: String,
    pub name: String,
    pub status: Status,
    pub detail: String,
    #[serde(default)]
    pub advice: Option<String>,
    /// The plugin that made the check.
    #[serde(skip_deserializing)]
    pub plugin: Option<String>,
}

impl Check {
    pub fn new(area: &str, name: &str, status: Status, detail: impl Display) -> Self {
        let [area, name] = [area, name].map(|text| label(text, MAX_NAME_CHARS));
        Self { area, name, status, detail: label(&detail.to_string(), MAX_DETAIL_CHARS), advice: None, plugin: None }
    }

    pub fn advise(self, advice: &str) -> Self {
        Self { advice: Some(label(advice, MAX_DETAIL_CHARS)).filter(|advice| !advice.is_empty()), ..self }
    }
}

pub fn describe(checks: &[Check]) -> String {
    let mut text = String::new();
    for area in checks.chunk_by(|one, other| one.area == other.area) {
        let _ = writeln!(text, "{}", area[0].area);
        for Check { name, status, detail, advice, .. } in area {
            let _ = writeln!(text, "{:DETAIL_COLUMN$}{detail}", format!("  {status:8} {name} "));
            if let Some(advice) = advice {
                let _ = writeln!(text, "{:DETAIL_COLUMN$}-> {}", "", printable(advice));
            }
        }
    }
    let count = |status: Status| match checks.iter().filter(|check| check.status == status).count() {
        0 => format!("no {status}s"),
        1 => format!("1 {status}"),
        many => format!("{many} {status}s"),
    };
    text + &format!("\nFound {} and {}.\n", count(Status::Problem), count(Status::Warning))
}

pub fn find_program(name: &str) -> Option<PathBuf> {
    crate::commands::programs::programs_named(name).into_iter().next()
}

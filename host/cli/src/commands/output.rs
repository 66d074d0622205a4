//! Results as a person reads them. Every value is made printable, since most come from panes.

use std::io::Write;
use std::process::ExitCode;
use std::time::{Duration, SystemTime};

use serde_json::Value;

use lockpane_base::text::printable;
use lockpane_protocol::Request;
use lockpane_services::{Approval, Reversible};
use lockpane_term::text_width;

pub fn print(text: &str) -> anyhow::Result<ExitCode> {
    let mut stdout = std::io::stdout().lock();
    stdout.write_all(text.as_bytes())?;
    stdout.flush()?;
    Ok(ExitCode::SUCCESS)
}

pub fn print_json(value: &impl serde::Serialize) -> anyhow::Result<ExitCode> {
    // JSON escapes only the C0 controls, and a terminal acts on the C1 ones too.
    let mut text = serde_json::to_string(value)?;
    if text.contains(char::is_control) {
        text =
            text.chars().map(|c| if c.is_control() { format!("\\u{:04x}", c as u32) } else { c.to_string() }).collect();
    }
    print(&(text + "\n"))
}

pub fn describe(request: &Request, result: &Value) -> String {
    use Request::*;
    match request {
        Start(_) | NewTab(_) | SplitPane(_) | NewWorkspace(_) | OpenLayout(_) => format!("{result}\n"),
        Info(_) => {
            result.as_object().into_iter().flatten().map(|(key, value)| format!("{key}: {}\n", cell(value))).collect()
        }
        ListPanes(_) => table(["PANE", "TAB", "SIZE", "PROGRAM", "STATE", "FOLDER"], result, "", |pane| {
            let state = match pane["exit_code"].as_i64() {
                Some(code) => format!("exited {code}"),
                None if pane["alive"] == false => "not started".into(),
                None => cell(&pane["state"]),
            };
            let size = format!("{}x{}", pane["cols"], pane["rows"]);
            let program = cell(&pane["label"]) + if pane["confined"] == true { " (confined)" } else { "" };
            [starred(pane, "focused"), cell(&pane["tab"]), size, program, state, cell(&pane["cwd"])]
        }),
        ListTabs(_) => table(["TAB", "NAME", "WORKSPACE", "PANES"], result, "", |tab| {
            [starred(tab, "active"), cell(&tab["name"]), cell(&tab["workspace_name"]), cell(&tab["panes"])]
        }),
        ListWorkspaces(_) => table(["WORKSPACE", "NAME", "TABS"], result, "", |workspace| {
            [starred(workspace, "active"), cell(&workspace["name"]), cell(&workspace["tabs"])]
        }),
        CapturePane(_) if result["lines"].is_array() => {
            items(&result["lines"]).map(|line| format!("{}\n", text(line))).collect()
        }
        CapturePane(_) | Run(_) => text(&result["output"]).lines().map(|line| format!("{line}\n")).collect(),
        Wait(wait) if wait.any => format!("{} {}", result["pane"], reached(result)),
        Wait(_) if result["panes"].is_array() => {
            items(&result["panes"]).map(|one| format!("{} {}", one["pane"], reached(one))).collect()
        }
        Wait(_) | Prompt(_) => reached(result),
        Agents(_) => table(
            ["PANE", "AGENT", "STATE", "FOR", "PROCESS", "TOOLS", "SUMMARY"],
            result,
            "No agents are running. Start one in any pane.\n",
            |agent| {
                [
                    cell(&agent["pane"]),
                    cell(&agent["agent"]),
                    cell(&agent["state"]),
                    age(&agent["since"]),
                    cell(&agent["liveness"]),
                    if agent["gated"] == true { "gated" } else { "NOT CHECKED" }.into(),
                    cell(if agent["summary"].is_null() { &agent["alert"] } else { &agent["summary"] }),
                ]
            },
        ),
        Explain(_) => explanation(result),
        Approvals(_) => all_that_waits(result, &Value::Null),
        Answers(_) => {
            table(["ID", "WHO", "MAY", "WHAT", "IN", "LASTS"], result, "No answers are remembered.\n", |answer| {
                ["id", "subject", "action", "resource", "cwd", "lasts"].map(|key| cell(&answer[key]))
            })
        }
        _ => String::new(),
    }
}

/// One row for each item of `list`, in columns; or `if_empty`.
pub fn table<const N: usize>(
    headings: [&str; N],
    list: &Value,
    if_empty: &str,
    row: impl Fn(&Value) -> [String; N],
) -> String {
    let rows: Vec<[String; N]> = std::iter::once(headings.map(str::to_owned)).chain(items(list).map(row)).collect();
    if rows.len() == 1 {
        return if_empty.to_owned();
    }
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| text_width(&row[column])).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let padded =
            row.iter().zip(widths).map(|(cell, width)| format!("{cell}{}", " ".repeat(width + 2 - text_width(cell))));
        format!("{}\n", padded.collect::<String>().trim_end())
    };
    rows.iter().map(line).collect()
}

pub fn cell(value: &Value) -> String {
    match value {
        Value::Null => "-".into(),
        Value::String(text) => printable(text).into_owned(),
        Value::Array(list) if list.is_empty() => "-".into(),
        Value::Array(list) => list.iter().map(cell).collect::<Vec<_>>().join(", "),
        other => other.to_string(),
    }
}

fn reached(result: &Value) -> String {
    ["state", "match", "exit_code"].iter().filter_map(|key| result.get(key)).map(|found| cell(found) + "\n").collect()
}

fn explanation(result: &Value) -> String {
    let verdict = match result["agent"] {
        Value::Null => format!(
            "Nothing reports an agent in pane {}. `lockpane plugin list` shows what is looking.\n",
            result["pane"]
        ),
        _ => format!(
            "{} in pane {} is {}. The first report won.\n\n",
            cell(&result["agent"]),
            result["pane"],
            cell(&result["state"])
        ),
    };
    verdict
        + &table(["SOURCE", "STATE", "FROM", "AGE", "EVIDENCE"], &result["reports"], "", |report| {
            let stale = if report["stale"] == true { ", stale" } else { "" };
            let age = format!("{:.1}s{stale}", report["age_ms"].as_f64().unwrap_or_default() / 1000.0);
            [cell(&report["source"]), cell(&report["state"]), cell(&report["plugin"]), age, cell(&report["evidence"])]
        })
}

/// Lists the gate's requests, and then the agents that are blocked with no request, which only their panes can answer.
pub fn all_that_waits(requests: &Value, agents: &Value) -> String {
    let is_at_dialog = |agent: &&Value| {
        let is_blocked = agent["state"] == "needs-approval" || agent["state"] == "needs-input";
        is_blocked && items(requests).all(|request| request["pane"] != agent["pane"])
    };
    let at_dialog = items(agents).filter(is_at_dialog).map(|agent| {
        let (name, pane, waited) = (cell(&agent["agent"]), &agent["pane"], age(&agent["since"]));
        let asks = if agent["summary"].is_null() { String::new() } else { format!(": {}", cell(&agent["summary"])) };
        format!("{name} in pane {pane} is at a dialog of its own{asks}\n  waiting {waited}; go there with lockpane focus-pane -t {pane}\n")
    });
    let all: Vec<String> = items(requests).map(approval).chain(at_dialog).collect();
    if all.is_empty() { "Nothing is waiting for you.\n".into() } else { all.join("\n") }
}

fn approval(request: &Value) -> String {
    let fields = [
        ("what", "resource"),
        ("enters", "enters"),
        ("shows", "shows"),
        ("pane", "pane"),
        ("folder", "cwd"),
        ("why", "reason"),
    ];
    let given = fields.iter().filter(|(_, key)| !request[key].is_null());
    let details: String = given.map(|(label, key)| format!("  {label:<7}{}\n", cell(&request[key]))).collect();
    let reversible = serde_json::from_value::<Reversible>(request["reversible"].clone()).ok();
    let details = details + &reversible.map_or(String::new(), |it| format!("  note   {}\n", it.in_plain_words()));
    let (id, target) = (&request["id"], serde_json::from_value(request["pane"].clone()).ok());
    let wants = lockpane_protocol::wording::request(&cell(&request["who"]), &cell(&request["action"]), target);
    let approval = serde_json::from_value::<Approval>(request.clone()).ok();
    let offer = approval.as_ref().and_then(Approval::offered_rule).map(printable);
    let offer = offer.map_or(String::new(), |it| {
        format!("  rule   lockpane approve {id} --remember rule also allows, in this folder: {it}\n")
    });
    format!(
        "{id}: {wants}, waiting {}\n{details}  answer lockpane approve {id}, or lockpane deny {id}\n{offer}",
        age(&request["since"])
    )
}

fn starred(item: &Value, flag: &str) -> String {
    format!("{}{}", item["id"], if item[flag] == true { "*" } else { "" })
}

fn age(since: &Value) -> String {
    let then = SystemTime::UNIX_EPOCH + Duration::from_secs(since.as_u64().unwrap_or_default());
    humantime::format_duration(Duration::from_secs(then.elapsed().unwrap_or_default().as_secs())).to_string()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// A screen's rows hold no control characters: the emulator has already acted on them.
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

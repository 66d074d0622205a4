//! Adds our part to the text of a TOML settings file, or takes it out. No I/O happens here.
//!
//! Invariant: all else in the file keeps its order, comments, line endings and byte-order mark, and a file that
//! already is as wanted comes back unchanged.

use toml_edit::{ArrayOfTables, DocumentMut, Item, Table, value};

use super::edit_json::Edited;
use crate::settings::split_mark;
use crate::wiring::{self, Hooked};

/// The hooks are a list of tables, each of which names its event.
pub fn add_hooks(agent: Hooked, text: &str) -> Edited {
    let entry = |(event, moment)| {
        let seconds = value(i64::from(agent.hooks.seconds));
        Table::from_iter([("event", value(event)), ("command", value(agent.command(moment))), ("timeout", seconds)])
    };
    let wanted: Vec<Table> = agent.events().map(entry).collect();
    let mut document = parse_toml(text)?;
    let hooks = hook_list(&mut document)?;
    let facts = |hook: &Table| {
        let text = |key| hook.get(key).and_then(Item::as_str).map(String::from);
        (text("event"), text("command"), hook.get("timeout").and_then(Item::as_integer))
    };
    if hooks.iter().filter(|hook| is_ours(hook)).map(facts).eq(wanted.iter().map(facts)) {
        return Ok(text.into());
    }
    hooks.retain(|hook| !is_ours(hook));
    hooks.extend(wanted);
    Ok(written_like(text, &document))
}

pub fn remove_hooks(text: &str) -> Edited {
    let mut document = parse_toml(text)?;
    hook_list(&mut document)?.retain(|hook| !is_ours(hook));
    Ok(written_like(text, &document))
}

fn is_ours(hook: &Table) -> bool {
    hook.get("command").and_then(Item::as_str).is_some_and(wiring::is_ours)
}

fn hook_list(document: &mut DocumentMut) -> Result<&mut ArrayOfTables, String> {
    let hooks = document.entry("hooks").or_insert(ArrayOfTables::new().into());
    if hooks.is_array() {
        let is_empty = hooks.as_array().is_some_and(|list| list.is_empty());
        let tables = if is_empty { Ok(ArrayOfTables::new()) } else { hooks.clone().into_array_of_tables() };
        *hooks = tables.map_or_else(|unchanged| unchanged, Into::into);
    }
    hooks.as_array_of_tables_mut().ok_or_else(|| "`hooks` is not a list of tables".into())
}

/// `setting` is `TABLE.KEY`.
pub fn turn_off(setting: &str, text: &str) -> Edited {
    set(setting, text, Some(false), true)
}

/// Gives the setting the value that it has in `original`, unless the person has since turned it on.
pub fn restore(setting: &str, text: &str, original: &str) -> Edited {
    if get(setting, &parse_toml(text)?) != Some(false) {
        return Ok(text.into());
    }
    let original = parse_toml(original)?;
    set(setting, text, get(setting, &original), setting.split('.').next().is_some_and(|it| original.contains_key(it)))
}

fn get(setting: &str, document: &DocumentMut) -> Option<bool> {
    let (table, key) = setting.split_once('.')?;
    document.get(table)?.get(key)?.as_bool()
}

fn set(setting: &str, text: &str, wanted: Option<bool>, keeps_table: bool) -> Edited {
    let (name, key) = setting.split_once('.').ok_or_else(|| format!("`{setting}` is not of the form TABLE.KEY"))?;
    let mut document = parse_toml(text)?;
    if get(setting, &document) == wanted {
        return Ok(text.into());
    }
    let table = document.entry(name).or_insert_with(toml_edit::table);
    let table = table.as_table_like_mut().ok_or_else(|| format!("`{name}` is not a table"))?;
    match (wanted, table.get_mut(key).and_then(Item::as_value_mut)) {
        (Some(wanted), Some(value)) => {
            let comments = value.decor().clone();
            *value = wanted.into();
            *value.decor_mut() = comments;
        }
        (Some(wanted), None) => drop(table.insert(key, value(wanted))),
        (None, _) => drop(table.remove(key)),
    }
    if table.is_empty() && !keeps_table {
        document.remove(name);
    }
    Ok(written_like(text, &document))
}

fn written_like(text: &str, document: &DocumentMut) -> String {
    let line_ending = if text.contains("\r\n") { "\r\n" } else { "\n" };
    split_mark(text).0.to_owned() + &document.to_string().replace("\r\n", "\n").replace('\n', line_ending)
}

fn parse_toml(text: &str) -> Result<DocumentMut, String> {
    let text = split_mark(text).1;
    text.parse().map_err(|error: toml_edit::TomlError| {
        let before = text.bytes().take(error.span().map_or(0, |span| span.start));
        format!("{} on line {}", error.message(), 1 + before.filter(|&byte| byte == b'\n').count())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const DAEMON: &str = "features.daemon_auto_start";

    #[test]
    fn hooks_go_in_once_and_come_out_leaving_the_rest() {
        let kimi = Hooked::find("kimi").unwrap();
        let theirs = "# Mine\nmodel = 'x'\n\n[[hooks]]\nevent = 'Stop'\ncommand = 'mine'\n\n[later]\na = 1\n";
        for text in ["", theirs, &format!("\u{feff}{}", theirs.replace('\n', "\r\n"))] {
            let added = add_hooks(kimi, text).unwrap();
            assert_eq!(added.matches("LOCKPANE_BIN").count(), kimi.events().count());
            assert_eq!(add_hooks(kimi, &added).unwrap(), added);
            assert_eq!(remove_hooks(&added).unwrap(), text);
        }
        for inline in ["hooks = []\n[a]\n", "hooks = [{ event = 'Stop', command = 'mine' }]\nb = 1\n"] {
            let added = parse_toml(&add_hooks(kimi, inline).unwrap()).unwrap();
            let count = kimi.events().count() + inline.matches("mine").count();
            assert_eq!(added["hooks"].as_array_of_tables().unwrap().len(), count);
        }
    }

    #[test]
    fn a_file_that_cannot_be_edited_is_refused_with_the_cause() {
        assert!(turn_off(DAEMON, "a = 1\nb = \n").unwrap_err().ends_with("on line 2"));
        assert_eq!(turn_off(DAEMON, "features = 1").unwrap_err(), "`features` is not a table");
        assert_eq!(remove_hooks("hooks = [1]").unwrap_err(), "`hooks` is not a list of tables");
    }

    #[test]
    fn a_setting_is_turned_off_and_put_back_after_other_changes() {
        let cases = [
            "# Mine\nmodel = 'x'\n",
            "\u{feff}[features]\r\nother = true # why\r\n",
            "[features]\ndaemon_auto_start = true # on purpose\n",
            "features.other = true\n",
            "[features]\n",
        ];
        for text in cases {
            let off = turn_off(DAEMON, text).unwrap();
            assert_eq!(get(DAEMON, &parse_toml(&off).unwrap()), Some(false), "{off}");
            assert_eq!(turn_off(DAEMON, &off).unwrap(), off);
            let later = if text.contains('\r') { "\r\n[later]\r\n" } else { "\n[later]\n" };
            assert_eq!(restore(DAEMON, &(off + later), text).unwrap(), text.to_owned() + later);
        }
    }
}

//! Reads an agent's own settings files.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::CstRootNode;
use lockpane_catalog::Switch;
use lockpane_sdk::{Error, Result, config, files};
use serde_json::Value;

/// A file is kept twice in one value of the store, and must be edited within one call's deadline.
const MAX_FILE_BYTES: u32 = 200 << 10;

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// Returns `None` if there is no such file.
pub fn read(path: &str) -> Result<Option<String>> {
    match files::read(path, 0, MAX_FILE_BYTES + 1) {
        Err(Error::NotFound(_)) => Ok(None),
        Err(error) => Err(error),
        Ok(bytes) if bytes.len() > MAX_FILE_BYTES as usize => {
            Err(unusable(path, &format!("it is over the limit of {} KiB", MAX_FILE_BYTES >> 10)))
        }
        Ok(bytes) => String::from_utf8(bytes).map(Some).map_err(|_| unusable(path, "it is not UTF-8")),
    }
}

pub fn unusable(path: &str, why: &str) -> Error {
    Error::Failed(format!("cannot edit {path}: {why}"))
}

/// Returns the key by which the file at `path` turns the hooks off, if it does.
pub fn turned_off_by<'a>(switch: &'a Switch, path: &str) -> Option<&'a String> {
    let settings = parse(path, &read(path).ok()??)?;
    let value = |key: &str| key.split('.').fold(&settings, |table: &Value, part| &table[part]);
    let excludes = |item: &str| item == "lockpane" || item.starts_with('!');
    let names_us =
        |key: &&String| value(key).as_array().is_some_and(|names| names.iter().filter_map(Value::as_str).any(excludes));
    let set = switch.if_true.iter().find(|key| value(key) == true);
    set.or(switch.if_false.iter().find(|key| value(key) == false)).or(switch.if_listed.iter().find(names_us))
}

pub fn parse(path: &str, text: &str) -> Option<Value> {
    if path.ends_with(".toml") { config::parse_toml(path, text).ok() } else { json_value(text).ok() }
}

pub fn json_value(text: &str) -> Result<Value, String> {
    Ok(parse_json(split_mark(text).1)?.value().and_then(|value| value.to_serde_value()).unwrap_or_default())
}

pub fn parse_json(text: &str) -> Result<CstRootNode, String> {
    let options = ParseOptions {
        allow_comments: true,
        allow_trailing_commas: true,
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        allow_hexadecimal_numbers: false,
        allow_unary_plus_numbers: false,
        allow_bare_decimal_point_numbers: false,
        allow_non_finite_numbers: false,
        allow_extended_string_escapes: false,
    };
    CstRootNode::parse(text, &options).map_err(|error| error.to_string())
}

/// Returns the byte-order mark, if there is one, and the rest.
pub fn split_mark(text: &str) -> (&str, &str) {
    text.strip_prefix(BYTE_ORDER_MARK).map_or(("", text), |rest| (BYTE_ORDER_MARK, rest))
}

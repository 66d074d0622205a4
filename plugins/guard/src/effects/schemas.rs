//! Finds a change of schema that is aimed at a production database.

use super::{Call, is_any};
use crate::environment;
use crate::line::Line;
use crate::rules::Act;
use crate::scripts::Script;

pub(super) const RULE: &str = "production-schema";

pub(super) fn check_migration(line: &mut Line, call: Call) {
    let is_rehearsal = || line.is_harmless(Act::Command { program: call.program, arguments: call.arguments });
    if is_any(line, &line.facts.databases.migrators, call) && !is_rehearsal() && migrates_production(line, call) {
        line.raise(RULE, call.program);
    }
}

/// Whether a database client is pointed at production, by its own words or by the variables that such clients read.
pub(super) fn is_client_of_production(line: &Line, call: Call) -> bool {
    let after = |options: [&'static str; 4]| {
        call.arguments.windows(2).filter(move |pair| options.contains(&pair[0].as_str())).map(|pair| pair[1].clone())
    };
    let mut addresses: Vec<_> = addresses_in(call).chain(after(["-h", "--host", "-d", "--dbname"])).collect();
    if addresses.is_empty() && call.program == "psql" {
        addresses.extend(["PGHOST", "PGDATABASE"].iter().filter_map(|name| environment::exported(line, name)));
    }
    addresses.iter().any(|address| says_production(line, address))
}

fn migrates_production(line: &Line, call: Call) -> bool {
    let variables = &line.facts.databases.variables;
    let names = line.scope.names_starting("").chain(line.disk.variables().keys().map(String::as_str));
    let mut addresses: Vec<_> = addresses_in(call).collect();
    if addresses.is_empty() {
        addresses.extend(names.filter(|name| variables.has(name)).filter_map(|name| environment::exported(line, name)));
    }
    // Most of these tools load `.env` for what the environment does not set.
    if let Some(file) = addresses.is_empty().then(|| Script::named(line, ".env")).flatten() {
        let settings = file.text.lines().filter_map(|text| text.trim_start_matches("export ").split_once('='));
        let values = settings.filter(|(name, _)| !name.starts_with('#') && variables.has(name.trim()));
        addresses.extend(values.filter_map(|(_, value)| value.split_whitespace().next().map(str::to_owned)));
    }
    addresses.iter().any(|address| says_production(line, address))
}

fn addresses_in(call: Call) -> impl Iterator<Item = String> {
    let is_address = |word: &&String| word.contains("://") && !word.contains(' ') || word.starts_with("--host=");
    call.arguments.iter().filter(is_address).cloned()
}

fn says_production(line: &Line, address: &str) -> bool {
    let address = address.to_ascii_lowercase();
    let mut words = address.split(|c: char| !c.is_ascii_alphabetic());
    let is_local =
        ["localhost", "127.0.0.1", "file:", "non-prod", "pre-prod"].iter().any(|part| address.contains(part));
    !is_local && words.any(|word| line.facts.databases.production.has(word))
}

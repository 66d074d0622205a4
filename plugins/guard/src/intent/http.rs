//! Picks out the HTTP requests that delete something, by their method, their address or their body.

use serde::Deserialize;

use super::{Command, words_of};
use crate::programs::{Arguments, Words};
use crate::rules::CommandPattern;
use crate::unknown::is_stand_in;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Http {
    deleting: Words,
    reading: Words,
    deleting_bodies: Words,
    loopback: Words,
    client: Vec<Client>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Client {
    commands: Vec<CommandPattern>,
    method: Words,
    address: Words,
    body: Words,
    valued: Words,
    takes_items: bool,
}

struct Request<'a> {
    /// In lower case.
    method: String,
    addresses: Vec<&'a str>,
    bodies: Vec<&'a str>,
}

const METHODS: [&str; 7] = ["get", "head", "options", "post", "put", "patch", "delete"];

impl Http {
    pub(super) fn deletes(&self, command: Command) -> bool {
        let Some(client) = self.client.iter().find(|client| command.is_any(&client.commands)) else { return false };
        let request = client.request(command.arguments);
        let deletes = match request.method.as_str() {
            "delete" => true,
            "get" | "head" | "options" => false,
            _ => {
                request.addresses.iter().any(|address| self.address_deletes(address))
                    || request.bodies.iter().any(|body| self.body_deletes(body))
            }
        };
        deletes && !matches!(request.addresses[..], [only] if self.is_one_local_record(only))
    }

    /// An API that takes only POST names the action at the end of its path, or in its query.
    fn address_deletes(&self, address: &str) -> bool {
        let (_, path, query) = parts(address);
        let actions = query.split('&').filter_map(|pair| pair.split_once('='));
        let actions = actions.filter(|(key, _)| ["action", "_method"].iter().any(|it| key.eq_ignore_ascii_case(it)));
        path.rsplit('/').take(2).chain(actions.map(|(_, action)| action)).any(|name| self.name_deletes(name))
    }

    fn body_deletes(&self, body: &str) -> bool {
        // In GraphQL, a name before a bracket is a mutation that is called. Any other may be a field or plain text.
        let called = |before: &str| {
            let name = before.trim_end().rsplit(|c: char| !c.is_alphanumeric() && c != '_').next();
            name.is_some_and(|name| self.name_deletes(name))
        };
        let squeezed: String = body.to_ascii_lowercase().split_whitespace().collect();
        self.deleting_bodies.has(&squeezed)
            || body.split_once("mutation").is_some_and(|(_, rest)| rest.rsplit('(').skip(1).any(called))
    }

    fn name_deletes(&self, name: &str) -> bool {
        let words = words_of(name);
        !self.reading.has(&words[0]) && words.iter().any(|word| self.deleting.has(word))
    }

    /// Deleting one numbered record on this machine is how an agent tries out the server that it is writing.
    fn is_one_local_record(&self, address: &str) -> bool {
        let (host, path, _) = parts(address);
        let is_number = |name: &str| !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_digit());
        let host = host.rsplit_once(':').filter(|(_, port)| is_number(port)).map_or(host, |(host, _)| host);
        (host.is_empty() && address.starts_with(':') || self.loopback.has(host))
            && !address.contains(is_stand_in)
            && path.rsplit('/').find(|name| !self.deleting.has(name)).is_some_and(is_number)
    }
}

impl Client {
    fn request<'a>(&self, arguments: &'a [String]) -> Request<'a> {
        let lists = [&self.method, &self.address, &self.body, &self.valued];
        let split = Arguments::split(arguments, usize::MAX, |name| lists.iter().any(|list| list.has(name)));
        let mut method = split.values(|name| self.method.has(name)).pop();
        let mut bodies = split.values(|name| self.body.has(name));
        let mut addresses = split.operands.clone();
        if self.takes_items {
            if addresses.len() > 1 && METHODS.iter().any(|it| addresses[0].eq_ignore_ascii_case(it)) {
                method = Some(addresses.remove(0));
            }
            bodies.extend(addresses.drain(addresses.len().min(1)..));
        }
        addresses.extend(split.values(|name| self.address.has(name)));
        let overridden = arguments.iter().find_map(|word| {
            let (header, value) = word.split_once(':')?;
            header.eq_ignore_ascii_case("x-http-method-override").then_some(value.trim())
        });
        let method = overridden.or(method).unwrap_or(if bodies.is_empty() { "get" } else { "post" });
        Request { method: method.to_ascii_lowercase(), addresses, bodies }
    }
}

/// The host with its port, the path and the query.
fn parts(address: &str) -> (&str, &str, &str) {
    let (address, query) = address.split_once('?').unwrap_or((address, ""));
    let address = address.split_once("://").map_or(address, |(_, rest)| rest);
    let (host, path) = address.split_once('/').unwrap_or((address, ""));
    (host, path.trim_end_matches('/'), query)
}

//! A policy that defers to a decision point which speaks the AuthZEN Authorization API.
//!
//! Invariant: only a 200 whose `decision` is `true` allows. Whatever is not a decision counts as `ask`.

use std::collections::HashMap;

use lockpane_sdk::http::{self, Response};
use lockpane_sdk::policy::{self, CaseId, Entity, Judgement, Request};
use lockpane_sdk::{Error, Plugin, PolicyHandler, Result, Ticket, config};
use serde::Deserialize;
use serde_json::{Value, json};

/// Under the 5 s that the gate waits, so that the person is told why there was no decision.
const TIMEOUT_MILLISECONDS: u32 = 4000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    url: String,
    token: Option<String>,
}

#[derive(Deserialize)]
struct Decision {
    decision: bool,
    #[serde(default)]
    context: Value,
}

struct Authzen {
    settings: Option<Settings>,
    asked: HashMap<Ticket, CaseId>,
}

impl Plugin for Authzen {
    fn start() -> Self {
        Self { settings: config::load(), asked: HashMap::new() }
    }

    fn on_config_changed(&mut self) -> Result {
        self.settings = config::load();
        Ok(())
    }

    fn on_outcome(&mut self, ticket: Ticket, outcome: Result<String>) -> Result {
        let Some(case) = self.asked.remove(&ticket) else { return Ok(()) };
        let judgement = outcome.and_then(|text| read(&Response::parse(&text)?)).unwrap_or_else(undecided);
        policy::decide(case, &judgement)
    }
}

impl PolicyHandler for Authzen {
    fn judge(&mut self, case: CaseId, request: Request) -> Option<Judgement> {
        match self.send(&request) {
            Ok(ticket) => {
                self.asked.insert(ticket, case);
                None
            }
            Err(error) => Some(undecided(error)),
        }
    }
}

lockpane_sdk::export!(Authzen: PolicyHandler);

impl Authzen {
    fn send(&self, request: &Request) -> Result<Ticket> {
        let unset = || Error::Invalid("config.toml has no usable `url` under [plugins.authzen]".into());
        let Settings { url, token } = self.settings.as_ref().ok_or_else(unset)?;
        let evaluation = json!({
            "subject": entity(&request.subject)?,
            "action": { "name": request.action },
            "resource": entity(&request.resource)?,
            "context": serde_json::from_str::<Value>(&request.context)?,
        });
        let mut post = http::Request::new("POST", endpoint(url)).json(&evaluation)?;
        post.timeout_milliseconds = TIMEOUT_MILLISECONDS;
        post.headers.extend(token.iter().map(|token| ("authorization".into(), format!("Bearer {}", token.trim()))));
        http::send(&post)
    }
}

fn entity(Entity { kind, id, properties }: &Entity) -> Result<Value> {
    Ok(json!({ "type": kind, "id": id, "properties": serde_json::from_str::<Value>(properties)? }))
}

fn endpoint(url: &str) -> String {
    let url = url.trim().trim_end_matches('/');
    if url.ends_with("/evaluation") { url.into() } else { format!("{url}/access/v1/evaluation") }
}

fn read(response: &Response) -> Result<Judgement> {
    if response.status != 200 {
        return Err(Error::Failed(format!("it answered with status {}", response.status)));
    }
    // Through an object, since a derived struct would take a list too.
    let Decision { decision, context } = serde_json::from_value(Value::Object(serde_json::from_str(&response.body)?))?;
    let reason = |otherwise: &str| context["reason"].as_str().unwrap_or(otherwise).to_owned();
    let judgement = match decision {
        _ if context["verdict"] == "ask" => Judgement::ask(reason("the decision point leaves this to you")),
        true => return Ok(Judgement::allow()),
        false => Judgement::deny(reason("the decision point forbids this")),
    };
    Ok(judgement.with_rule("decision-point"))
}

fn undecided(error: Error) -> Judgement {
    Judgement::ask(format!("the decision point gave no decision: {error}"))
}

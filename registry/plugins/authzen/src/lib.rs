//! A policy that defers to a decision point which speaks the AuthZEN Authorization API.
//!
//! Invariant: only a 200 whose `decision` is `true` allows. Whatever is not a decision counts as `ask`.

use std::cell::RefCell;
use std::time::Duration;

use lockpane_sdk::http::{self, Response};
use lockpane_sdk::policy::{CaseId, Entity, Judgement, Request};
use lockpane_sdk::{AsyncPlugin, AsyncPolicyHandler, Error, Result, config};
use serde::Deserialize;
use serde_json::{Value, json};

/// Under the 5 s that the gate waits, so that the person is told why there was no decision.
const TIMEOUT: Duration = Duration::from_secs(4);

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

struct Authzen(RefCell<Option<Settings>>);

impl AsyncPlugin for Authzen {
    fn start() -> Self {
        Self(config::load().into())
    }

    async fn on_config_changed(&self) -> Result {
        self.0.replace(config::load());
        Ok(())
    }
}

impl AsyncPolicyHandler for Authzen {
    async fn judge(&self, _: CaseId, request: Request) -> Result<Judgement> {
        let decided = async { read(http::send(&self.question(&request)?).await?).await };
        Ok(decided
            .await
            .unwrap_or_else(|error| Judgement::ask(format!("the decision point gave no decision: {error}"))))
    }
}

lockpane_sdk::export!(async Authzen: AsyncPolicyHandler);

impl Authzen {
    fn question(&self, request: &Request) -> Result<http::Request> {
        let unset = || Error::Invalid("config.toml has no usable `url` under [plugins.authzen]".into());
        let settings = self.0.borrow();
        let Settings { url, token } = settings.as_ref().ok_or_else(unset)?;
        let evaluation = json!({
            "subject": entity(&request.subject)?,
            "action": { "name": request.action },
            "resource": entity(&request.resource)?,
            "context": serde_json::from_str::<Value>(&request.context.to_authzen())?,
        });
        let mut post = http::Request::new("POST", endpoint(url)).timeout(Some(TIMEOUT)).json(&evaluation)?;
        post.headers.extend(token.iter().map(|token| ("authorization".into(), format!("Bearer {}", token.trim()))));
        Ok(post)
    }
}

fn entity(Entity { kind, id, properties }: &Entity) -> Result<Value> {
    Ok(json!({ "type": kind, "id": id, "properties": serde_json::from_str::<Value>(properties)? }))
}

fn endpoint(url: &str) -> String {
    let url = url.trim().trim_end_matches('/');
    if url.ends_with("/evaluation") { url.into() } else { format!("{url}/access/v1/evaluation") }
}

async fn read(response: Response) -> Result<Judgement> {
    if response.status != 200 {
        return Err(Error::Failed(format!("it answered with status {}", response.status)));
    }
    // Through an object, since a derived struct would take a list too.
    let Decision { decision, context } = serde_json::from_value(Value::Object(response.json().await?))?;
    let reason = |otherwise: &str| context["reason"].as_str().unwrap_or(otherwise).to_owned();
    let judgement = match decision {
        _ if context["verdict"] == "ask" => Judgement::ask(reason("the decision point leaves this to you")),
        true => return Ok(Judgement::allow()),
        false => Judgement::deny(reason("the decision point forbids this")),
    };
    Ok(judgement.with_rule("decision-point"))
}

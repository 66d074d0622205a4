//! Call another plugin and get its reply, or serve such calls. Needs the `services` capability.
//!
//! A service is named `PLUGIN.WORD`, and only the plugin of that name can serve it. Requests and replies are JSON.
//!
//! ```no_run
//! # async fn example() -> lockpane_sdk::Result {
//! // With `names = ["notes.count"]` in plugin.toml. The plugin `notes` has `serve:notes.count`.
//! let count: u32 = lockpane_sdk::services::call("notes.count", &"today").await?;
//! # Ok(()) }
//! ```

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::bindings::host::services as host;
use crate::bindings::service_handler::exports::lockpane::plugin::service_handler::Guest;
use crate::plugin::{AsyncExported, Exported};
use crate::serving::{self, Job};
use crate::ticket::ticket;
use crate::{AsyncPlugin, Caller, Plugin, Result, task};

/// Gives [`NotFound`](crate::Error::NotFound) if no enabled plugin serves it. There is no deadline.
pub async fn call<T: DeserializeOwned>(service: &str, request: &impl Serialize) -> Result<T> {
    call_for(service, serde_json::to_string(request)?, None).await
}

impl Caller {
    /// [`services::call`](call), for the caller.
    pub async fn call<T: DeserializeOwned>(&self, service: &str, request: &impl Serialize) -> Result<T> {
        call_for(service, serde_json::to_string(request)?, Some(self)).await
    }
}

async fn call_for<T: DeserializeOwned>(service: &str, request: String, caller: Option<&Caller>) -> Result<T> {
    let reply = ticket!(task::once_allowed(|| host::call(service, &request, caller)).await).await?;
    Ok(serde_json::from_str(&reply)?)
}

pub trait ServiceHandler: Plugin {
    /// Returns the reply. `from` stands for the calling plugin and its own caller together.
    fn on_call(&mut self, service: &str, request: Value, from: Caller) -> Result<Value>;
}

#[allow(async_fn_in_trait)]
pub trait AsyncServiceHandler: AsyncPlugin {
    /// Returns the reply. `from` stands for the calling plugin and its own caller together. If nobody waits for the
    /// reply any more, this is cancelled.
    async fn on_call(&'static self, service: &str, request: Value, from: Caller) -> Result<Value>;
}

fn reply(call: u64, outcome: Result<Value>) -> Result {
    host::reply(call, outcome.map(|value| value.to_string()).as_deref())
}

impl<P: ServiceHandler> Guest for Exported<P> {
    fn on_call(call: u64, service: String, request: String, from: Caller) {
        let serve = |plugin: &mut P| plugin.on_call(&service, serde_json::from_str(&request)?, from);
        Self::handle("on_call", |plugin| reply(call, serve(plugin)));
    }

    fn on_call_cancelled(_: u64) {}
}

impl<P: AsyncServiceHandler> Guest for AsyncExported<P> {
    fn on_call(call: u64, service: String, request: String, from: Caller) {
        let serve = async move { P::get().on_call(&service, serde_json::from_str(&request)?, from).await };
        serving::begin(Job::Call(call), async move { reply(call, serve.await) });
    }

    fn on_call_cancelled(call: u64) {
        serving::cancel(Job::Call(call));
    }
}

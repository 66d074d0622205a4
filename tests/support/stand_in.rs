//! An ACP agent whose every move a test writes.
//!
//! lockpane starts a real process, which carries its standard streams to threads in the test over loopback.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{TestServer, eventually};

/// A request's method and parameters give `{"result": ..}`, `{"error": ..}`, null for silence, or `None` for the usual.
type Override = dyn Fn(&str, &Value) -> Option<Value> + Send + Sync;

#[derive(Clone)]
pub struct StandIn(Arc<Shared>);

struct Shared {
    script: Box<dyn Fn(&Turn) + Send + Sync>,
    overriding: Mutex<Option<Arc<Override>>>,
    /// Every message from lockpane, in order.
    received: Mutex<Vec<Value>>,
    pids: Mutex<Vec<u32>>,
    last_id: AtomicU64,
}

/// One prompt. The turn ends when the script returns.
pub struct Turn {
    /// The whole prompt, with its context.
    pub text: String,
    pub session: String,
    agent: StandIn,
    stream: Arc<Mutex<TcpStream>>,
    /// How many messages had come before it.
    since: usize,
}

impl StandIn {
    pub const CONFIG: &str = "[plugins.acp]\nagent = \"custom\"\ncommand = [\"stand-in\", \"--acp\"]\n";

    /// Puts `stand-in` on the session's `PATH`. `script` runs on a thread of its own for each prompt.
    pub fn install(server: &TestServer, script: impl Fn(&Turn) + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let relay = format!("exec 3<>/dev/tcp/127.0.0.1/{port}\necho $$ >&3\ncat <&0 >&3 &\nexec cat <&3");
        server.script("stand-in", &relay);
        let agent = Self(Arc::new(Shared {
            script: Box::new(script),
            overriding: Mutex::default(),
            received: Mutex::default(),
            pids: Mutex::default(),
            last_id: AtomicU64::default(),
        }));
        let serving = agent.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let agent = serving.clone();
                thread::spawn(move || agent.serve(stream));
            }
        });
        agent
    }

    pub fn answer_with(&self, answer: impl Fn(&str, &Value) -> Option<Value> + Send + Sync + 'static) {
        *self.0.overriding.lock() = Some(Arc::new(answer));
    }

    /// The parameters of each request or notification with this method.
    pub fn received(&self, method: &str) -> Vec<Value> {
        self.0.received.lock().iter().filter(|it| it["method"] == method).map(|it| it["params"].clone()).collect()
    }

    pub fn prompts(&self) -> Vec<String> {
        self.received("session/prompt").iter().map(text_of).collect()
    }

    /// How many processes it has had.
    pub fn starts(&self) -> usize {
        self.0.pids.lock().len()
    }

    pub fn pid(&self) -> u32 {
        *self.0.pids.lock().last().unwrap()
    }

    fn serve(&self, stream: TcpStream) {
        stream.set_nodelay(true).unwrap();
        let mut lines = BufReader::new(stream.try_clone().unwrap()).lines().map_while(Result::ok);
        self.0.pids.lock().extend(lines.next().and_then(|pid| pid.parse::<u32>().ok()));
        let stream = Arc::new(Mutex::new(stream));
        for line in lines {
            let message: Value = serde_json::from_str(&line).unwrap();
            let since = {
                let mut received = self.0.received.lock();
                received.push(message.clone());
                received.len()
            };
            let (Some(method), Some(id)) = (message["method"].as_str(), message.get("id").cloned()) else { continue };
            let (params, overriding) = (&message["params"], self.0.overriding.lock().clone());
            let mut answer = match overriding.and_then(|answer| answer(method, params)) {
                Some(Value::Null) => continue,
                Some(answer) => answer,
                None if method == "session/prompt" => {
                    let session = params["sessionId"].as_str().unwrap().to_owned();
                    let turn =
                        Turn { text: text_of(params), session, agent: self.clone(), stream: stream.clone(), since };
                    thread::spawn(move || turn.play(id));
                    continue;
                }
                None => json!({ "result": self.usual(method) }),
            };
            answer["id"] = id;
            send(&stream, answer);
        }
    }

    fn usual(&self, method: &str) -> Value {
        match method {
            "initialize" => json!({
                "protocolVersion": 1,
                "agentCapabilities": { "loadSession": true, "sessionCapabilities": { "close": {} } },
                "authMethods": [{ "id": "key", "name": "A key" }],
            }),
            "session/new" => json!({ "sessionId": format!("session-{}", self.next_id()) }),
            _ => json!({}),
        }
    }

    fn next_id(&self) -> u64 {
        self.0.last_id.fetch_add(1, Ordering::Relaxed) + 1
    }
}

impl Turn {
    fn play(self, id: Value) {
        (self.agent.0.script)(&self);
        let reason = if self.is_cancelled() { "cancelled" } else { "end_turn" };
        send(&self.stream, json!({ "id": id, "result": { "stopReason": reason } }));
    }

    /// The prompt's last line, which is what the person typed.
    pub fn question(&self) -> &str {
        self.text.lines().last().unwrap_or_default()
    }

    pub fn say(&self, text: &str) {
        self.update(json!({ "sessionUpdate": "agent_message_chunk", "content": { "type": "text", "text": text } }));
    }

    pub fn update(&self, update: Value) {
        send(
            &self.stream,
            json!({ "method": "session/update", "params": { "sessionId": self.session, "update": update } }),
        );
    }

    /// Makes a request of lockpane for this session, and returns its result, or else its error.
    pub fn call(&self, method: &str, mut params: Value) -> Value {
        let id = format!("call-{}", self.agent.next_id());
        params["sessionId"] = json!(self.session);
        send(&self.stream, json!({ "id": id, "method": method, "params": params }));
        let answer = eventually(method, || self.agent.0.received.lock().iter().find(|it| it["id"] == id).cloned());
        answer.get("result").unwrap_or(&answer["error"]).clone()
    }

    /// Asks permission for a tool call, and returns `once`, `always`, `no` or `cancelled`.
    pub fn ask_permission(&self, mut call: Value) -> String {
        let kinds = BTreeMap::from([("always", "allow_always"), ("no", "reject_once"), ("once", "allow_once")]);
        let options: Vec<Value> =
            kinds.iter().map(|(id, kind)| json!({ "optionId": id, "name": id, "kind": kind })).collect();
        call["toolCallId"] = json!(format!("tool-{}", self.agent.next_id()));
        let answer = self.call("session/request_permission", json!({ "toolCall": call, "options": options }));
        answer["outcome"]["optionId"].as_str().unwrap_or("cancelled").into()
    }

    /// Prints these bytes as they are.
    pub fn print(&self, bytes: impl AsRef<[u8]>) {
        self.stream.lock().write_all(bytes.as_ref()).ok();
    }

    pub fn is_cancelled(&self) -> bool {
        let is_cancel = |it: &Value| it["method"] == "session/cancel" && it["params"]["sessionId"] == self.session;
        self.agent.0.received.lock()[self.since..].iter().any(is_cancel)
    }

    pub fn wait_for_cancel(&self) {
        eventually("the turn to be cancelled", || self.is_cancelled().then_some(()));
    }

    /// Makes the process exit.
    pub fn die(&self) {
        self.stream.lock().shutdown(Shutdown::Both).ok();
    }
}

fn text_of(params: &Value) -> String {
    params["prompt"].as_array().unwrap().iter().filter_map(|block| block["text"].as_str()).collect()
}

fn send(stream: &Mutex<TcpStream>, mut message: Value) {
    message["jsonrpc"] = json!("2.0");
    // As agents write it: what a message is for comes before its bulk.
    let bulk = ["params", "result"].map(|key| Some((key, message.as_object_mut()?.remove(key)?)));
    let bulk: String = bulk.iter().flatten().map(|(key, value)| format!(",\"{key}\":{value}")).collect();
    let line = format!("{}{bulk}}}\n", message.to_string().strip_suffix('}').unwrap());
    stream.lock().write_all(line.as_bytes()).ok();
}

//! The JavaScript and Python SDKs in a real session. Both plugins in `tests/languages` must pass the same scripts.

use std::fs;

use crate::authoring::{assert_passes, author, copy, link_packages};

/// Each line of `start` logs what the script below expects.
const ORDINARY_JAVASCRIPT: &str = r#"
import ms from "ms";
import { join } from "node:path";
import { readFileSync } from "fs";
import counter from "./counter.cjs";

console.log("built with", await Promise.resolve(ms("2h")));

export async function start() {
  Promise.resolve().then(() => console.log("the job ran"));
  Promise.reject(new Error("nobody waits"));
  console.log("counted", (await Array.fromAsync(counter.count(3))).join());
  console.log(join("a", "../b"), Buffer.from("hi").toString("base64"), new URL("http://a.test/?q=1").searchParams.get("q"));
  const decoder = new TextDecoder();
  console.log(decoder.decode(Uint8Array.of(0xe2, 0x82), { stream: true }) + decoder.decode(Uint8Array.of(0xac, 0xff)));
  await fetch("https://example.test/").catch((error) => console.log("fetch was", error.cause));
  console.log("random", crypto.randomUUID().length, Math.random() < 1);
  readFileSync("notes");
}"#;

const COMMON_JS: &str = r#"
const { setTimeout } = globalThis;
exports.count = async function* (last) {
  for (let number = 1; number <= last; number++) yield await new Promise((done) => setTimeout(done, 1, number));
};"#;

fn exercise(other_source: &str) {
    let server = author();
    copy("tests/languages", &server, ".");
    fs::remove_file(server.path("home/project").join(other_source)).unwrap();
    assert_passes(&server, ".", 4);

    // A test's session has nobody to ask, and no client to press direct keys.
    let server = server.started();
    server.ok(&["plugin", "install", "target/exercise.wasm", "--grant=ui", "--grant=commands"]);
    server.ok(&["plugin", "grant", "exercise", "secrets", "--mode", "ask"]);
    server.run_with_input(&["plugin", "secret", "set", "exercise", "token"], "open-sesame");
    for (answer, expected) in [("approve", "11\n"), ("deny", "denied person\n")] {
        let waiting = server.spawn(&["exercise", "secret"]);
        server.ok(&[answer, &server.next_approval()["id"].to_string()]);
        assert_eq!(waiting.finish().stdout, expected);
    }
    server.ok(&["exercise", "keys"]);
    let client = server.attach_to_prompt(80, 24);
    client.type_line("stty -icanon -echo; echo ready-$((6 * 7)); cat -v");
    client.wait_for_text("ready-42");
    // Of these, it keeps the first, passes the second on and fails over the third.
    client.send("\x1b[15~\x1b[17~\x1b[18~end");
    let screen = client.wait_for_text("end");
    assert!(!screen.contains("[15~") && screen.contains("[17~") && screen.contains("[18~"), "{screen}");
}

#[test]
fn javascript_waits_for_everything_and_loses_no_error() {
    exercise("plugin.py");
}

#[test]
fn python_waits_for_everything_and_loses_no_error() {
    exercise("plugin.js");
}

#[test]
fn promises_commonjs_and_npm_packages_work() {
    let server = author();
    server.ok(&["plugin", "new", ".", "--lang", "js"]);
    link_packages(&server, ".");
    server.write("home/project/plugin.js", ORDINARY_JAVASCRIPT);
    server.write("home/project/counter.cjs", COMMON_JS);
    let logged = [
        "built with 7200000",
        "the job ran",
        "nothing caught this: Error: nobody waits at plugin.js:11",
        "counted 1,2,3",
        "b aGk= 1",
        "€\u{fffd}",
        "fetch was not-granted",
        "random 36 true",
        "fs.readFileSync is not implemented",
    ];
    let steps: String = logged.iter().map(|line| format!("[[step]]\nexpect.log = '{line}'\n")).collect();
    server.write("home/project/tests/a-failure-is-marked.toml", steps);
    assert_passes(&server, ".", 1);
}

// `lockpane exercise CASE` prints what the case gives. plugin.py does the same, and both must pass the same tests.

import * as assistant from "lockpane:plugin/assistant";
import * as commands from "lockpane:plugin/commands";
import * as files from "lockpane:plugin/files";
import * as paneControl from "lockpane:plugin/pane-control";
import * as paneInput from "lockpane:plugin/pane-input";
import * as paneRead from "lockpane:plugin/pane-read";
import * as process from "lockpane:plugin/process";
import * as runtime from "lockpane:plugin/runtime";
import * as secrets from "lockpane:plugin/secrets";
import * as services from "lockpane:plugin/services";
import * as status from "lockpane:plugin/status";
import { HostError } from "lockpane:plugin/types";
import * as ui from "lockpane:plugin/ui";
import * as workspace from "lockpane:plugin/workspace";

async function outcome(call) {
  try {
    return await call();
  } catch (error) {
    if (error instanceof HostError) return `${error.kind} ${error.cause ?? error.message}`;
    return error instanceof TypeError ? `TypeError ${error.message}` : Promise.reject(error);
  }
}

const cases = {
  async order() {
    const seen = [];
    const later = runtime.sleep(1).then(() => seen.push("timer"));
    const soon = Promise.resolve().then(() => seen.push("job"));
    seen.push("now");
    await Promise.all([later, soon]);
    return seen.join(" ");
  },
  async program() {
    const { status, stdout, stderr } = await process.output(["git", "status"]);
    return `${status} ${stdout} ${stderr}`;
  },
  async pipe() {
    const sent = "é".repeat(400_000);
    return (await process.output(["cat"], { stdin: sent })).stdout === sent ? "whole" : "damaged";
  },
  async bytes() {
    const response = await fetch("https://example.test/bytes");
    return `${response.status} ${response.headers.get("X-Kind")} ${(await response.bytes()).toHex()}`;
  },
  async json() {
    const response = await fetch("https://example.test/json", { json: "sent" });
    return Object(await response.json()).word;
  },
  secret: () => outcome(async () => (await secrets.get("token")).length),
  refused: () => outcome(() => fetch("https://other.test/")),
  vetoed: () => outcome(() => process.output(["git", "destroy"])),
  denied: () => process.output(["rm"]),
  mistyped: () => outcome(() => status.notify(-1, "text")),
  throws() {
    throw new Error("on purpose");
  },
  forgets() {
    (async () => {
      await runtime.sleep(1);
      throw new Error("in a helper");
    })();
  },
  ticks() {
    let count = 0;
    const timer = setInterval(() => {
      ui.setSegment("ticks", { parts: [`tick ${++count}`, new Date().toISOString().slice(11, 19)] });
      if (count === 100) clearInterval(timer);
    }, 1000);
  },
  service: async () => `${await services.call("exercise.double", [21])} ${await outcome(() => services.call("exercise.double", []))}`,
  answer: async () => `${await assistant.answer("Why?")} ${await outcome(() => assistant.answer(""))}`,
  async panes(from) {
    const launch = { command: ["sleep", "600"], name: "second" };
    const second = await paneControl.open({ tag: "beside", val: { of: 1, side: "down" } }, launch, from);
    await paneInput.send(1, [{ tag: "text", val: "typed" }]);
    return `${workspace.getPane(second).name} ${from.identity().tag}`;
  },
  async follow() {
    const output = paneRead.follow(1);
    (async () => {
      for await (const piece of output) if (piece.tag === "bytes") break;
      const span = paneRead.readStyled(1, null, 1)[0].spans[0];
      status.setBadge(1, [span.text, { text: span.attributes.bold ? "bold" : "thin", tone: "good" }]);
    })();
  },
  files() {
    files.write("~/kept/a.txt", "one ");
    files.append("~/kept/a.txt", "two");
    return `${files.list("~/kept")[0].name} ${files.readText("~/kept/a.txt")} ${runtime.settings({ a: 1, b: 2 }).b}`;
  },
  keys: () => ["F5", "F6", "F7"].forEach(ui.bindKey),
  // More than the host lets a plugin hold at once.
  async handles() {
    for (let count = 0; count < 5000; count++) await services.call("exercise.double", [count]);
    return "dropped";
  },
};

export async function onRun({ run, args: [name] }, from) {
  if (name === "status") return 7;
  commands.writeStdout(run, `${(await cases[name](from)) ?? "done"}\n`);
}

export async function judge(_, request) {
  await runtime.sleep(1);
  if (request.resource.id.includes("crash")) throw new Error("cannot tell");
  const verdict = request.resource.id.includes("destroy") ? "deny" : "allow";
  return { verdict, reason: `judged in ${request.context.place().cwd}` };
}

export async function onCall(_id, _service, [number]) {
  if (number === undefined) throw new Error("no number");
  return number * 2;
}

export async function onAsk(_, question) {
  if (!question.text) throw new Error("no idea");
  await runtime.sleep(1);
  return `${question.purpose}: because`;
}

export async function onDirectKey(_, key) {
  await runtime.sleep(1);
  if (key === "F7") throw new Error("no use for it");
  return key === "F6";
}

// Written by lockpane, and replaced by it: puts opencode's tool calls before lockpane's gate.
// It does nothing outside a lockpane session. Remove it with `lockpane integrate opencode --undo`.
import { spawn } from "node:child_process";
import { existsSync } from "node:fs";

// Resolves to what the hook printed. Rejects if it refused, failed or was aborted.
function hook(moment, payload, signal) {
  const { LOCKPANE_BIN, LOCKPANE_PANE } = process.env;
  const program = LOCKPANE_BIN && existsSync(LOCKPANE_BIN) ? LOCKPANE_BIN : "lockpane";
  return new Promise((resolve, reject) => {
    const child = spawn(program, ["hook", "opencode", moment], { signal });
    let [out, err] = ["", ""];
    child.stdout?.setEncoding("utf8").on("data", (text) => (out += text));
    child.stderr?.setEncoding("utf8").on("data", (text) => (err += text));
    child.on("error", (error) => {
      if ("code" in error && error.code === "ENOENT" && !LOCKPANE_PANE) resolve("");
      else reject(new Error(`lockpane could not judge this, so it was not run: ${error.message}`));
    });
    child.on("close", (status) => {
      if (status === 0) resolve(out);
      else reject(new Error(err.trim() || "lockpane could not judge this, so it was not run"));
    });
    // Outside a session the hook exits without reading.
    child.stdin?.on("error", () => {}).end(JSON.stringify(payload));
  });
}

async function server({ client, directory }) {
  // By session: its tool calls that have not finished, and what ends their hooks when its turn does.
  const turns = new Map();
  // By request: what takes a permission prompt out of lockpane's queue.
  const prompts = new Map();
  // The sessions of subagents, whose turns are part of their parent's.
  const children = new Set();
  const tell = async (moment, session_id) => {
    if (!children.has(session_id)) await hook(moment, { session_id }).catch(() => {});
  };

  async function offer({ id, sessionID, tool }) {
    const turn = turns.get(sessionID);
    const call = turn?.calls.get(tool?.callID);
    if (!call) return;
    const answered = new AbortController();
    prompts.set(id, answered);
    try {
      const printed = await hook("permission", call, AbortSignal.any([answered.signal, turn.ended.signal]));
      const { behavior, message } = JSON.parse(printed);
      const body = { reply: behavior === "allow" ? "once" : "reject", message };
      // The client has no method for the route that takes a reason.
      await client._client.post({ url: `/permission/${id}/reply`, body });
    } catch {
      // No answer came from the queue, and the dialog is still there.
    } finally {
      prompts.delete(id);
    }
  }

  tell("start");
  return {
    "chat.message": ({ sessionID }) => tell("prompt", sessionID),
    "tool.execute.before": async ({ tool, sessionID, callID }, { args }) => {
      if (!turns.has(sessionID)) turns.set(sessionID, { calls: new Map(), ended: new AbortController() });
      const turn = turns.get(sessionID);
      const call = { tool_name: tool, tool_input: args, cwd: directory };
      turn.calls.set(callID, call);
      await hook("tool", call, turn.ended.signal);
    },
    "tool.execute.after": async ({ sessionID, callID }) => {
      turns.get(sessionID)?.calls.delete(callID);
    },
    event: async ({ event: { type, properties } }) => {
      if (type === "permission.asked") offer(properties);
      if (type === "permission.replied") prompts.get(properties.requestID)?.abort();
      if (type === "session.created" && properties.info?.parentID) children.add(properties.info.id);
      if (type === "session.idle") {
        tell("stop", properties.sessionID);
        turns.get(properties.sessionID)?.ended.abort();
        turns.delete(properties.sessionID);
      }
    },
  };
}

async function setup({ location, tool }) {
  hook("start", {}).catch(() => {});
  await tool.hook("execute.before", async ({ tool: tool_name, input }) => {
    await hook("tool", { tool_name, tool_input: input, cwd: location.directory });
  });
}

// Version 1 of opencode calls `server`, and version 2 calls `setup`.
export default { id: "lockpane", server, setup };

import { hook } from "./hook.js";

// `reply` answers one of the agent's own permission prompts.
function follow(cwd, reply) {
  // By session: its tool calls that have not finished, and what ends their hooks when its turn does.
  const turns = new Map();
  // By request: what takes a permission prompt out of lockpane's queue.
  const prompts = new Map();
  // The sessions of subagents, whose turns are part of their parent's.
  const children = new Set();
  const tell = async (moment, session_id) => {
    if (!children.has(session_id)) await hook(moment, { session_id }).catch(() => {});
  };
  tell("start");
  return {
    children,
    tell,
    async judge(session, id, tool_name, tool_input) {
      if (!turns.has(session)) turns.set(session, { calls: new Map(), ended: new AbortController() });
      const [turn, call] = [turns.get(session), { tool_name, tool_input, cwd }];
      turn.calls.set(id, call);
      await hook("tool", call, turn.ended.signal);
    },
    async finish(session, id) {
      const call = turns.get(session)?.calls.get(id);
      turns.get(session)?.calls.delete(id);
      if (call) await hook("done", call).catch(() => {});
    },
    async offer(session, callID, id) {
      const turn = turns.get(session);
      const call = turn?.calls.get(callID);
      if (!call) return;
      const answered = new AbortController();
      prompts.set(id, answered);
      try {
        const printed = await hook("permission", call, AbortSignal.any([answered.signal, turn.ended.signal]));
        const { behavior, message } = JSON.parse(printed);
        await reply(session, id, { reply: behavior === "allow" ? "once" : "reject", message });
      } catch {
        // No answer came from the queue, and the dialog is still there.
      } finally {
        prompts.delete(id);
      }
    },
    answered: (id) => prompts.get(id)?.abort(),
    end(session) {
      tell("stop", session);
      turns.get(session)?.ended.abort();
      turns.delete(session);
    },
  };
}

async function server({ client, directory }) {
  // The client has no method for the route that takes a reason.
  const agent = follow(directory, (_, id, body) => client._client.post({ url: `/permission/${id}/reply`, body }));
  return {
    "chat.message": ({ sessionID }) => agent.tell("prompt", sessionID),
    "tool.execute.before": ({ tool, sessionID, callID }, { args }) => agent.judge(sessionID, callID, tool, args),
    "tool.execute.after": async ({ sessionID, callID }) => agent.finish(sessionID, callID),
    event: async ({ event: { type, properties } }) => {
      if (type === "permission.asked") agent.offer(properties.sessionID, properties.tool?.callID, properties.id);
      if (type === "permission.replied") agent.answered(properties.requestID);
      if (type === "session.created" && properties.info?.parentID) agent.children.add(properties.info.id);
      if (type === "session.idle") agent.end(properties.sessionID);
    },
  };
}

async function setup({ location, tool, event, permission }) {
  const agent = follow(location.directory, (sessionID, requestID, { reply, message }) =>
    permission.reply({ sessionID, requestID, decision: reply, message }),
  );
  await tool.hook("execute.before", ({ tool, sessionID, id, input }) => agent.judge(sessionID, id, tool, input));
  const listen = async () => {
    for await (const { type, data } of event.subscribe()) {
      if (type === "permission.asked") agent.offer(data.sessionID, data.source?.id, data.id);
      if (type === "permission.replied") agent.answered(data.requestID);
      if (type === "session.created" && data.parentID) agent.children.add(data.sessionID);
      if (/^session\.tool\.(success|failed)$/.test(type)) agent.finish(data.sessionID, data.id);
      if (type === "session.execution.started") await agent.tell("prompt", data.sessionID);
      if (/^session\.execution\.(succeeded|failed|interrupted)$/.test(type)) agent.end(data.sessionID);
    }
  };
  listen().catch(() => {});
}

// Version 1 of opencode calls `server`, and version 2 calls `setup`.
export default { id: "lockpane", server, setup };

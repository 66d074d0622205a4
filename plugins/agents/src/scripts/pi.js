import { hook } from "./hook.js";

export default (pi) => {
  const tell = (moment) => async ({ reason }, { sessionManager, hasUI }) => {
    if (hasUI) await hook(moment, { session_id: sessionManager.getSessionId(), source: reason }).catch(() => {});
  };
  pi.on("session_start", tell("start"));
  pi.on("agent_start", tell("prompt"));
  pi.on("agent_end", tell("stop"));
  pi.on("tool_result", async ({ toolName, input }, { cwd }) => {
    await hook("done", { tool_name: toolName, tool_input: input, cwd }).catch(() => {});
  });
  pi.on("tool_call", ({ toolName, input }, { cwd, signal }) =>
    hook("tool", { tool_name: toolName, tool_input: input, cwd }, signal).then(
      () => undefined,
      (error) => ({ block: true, reason: error.message }),
    ),
  );
};

// An agent on the protocol's official SDK. Usage: node sdk_agent.js PREFIX
//
// The last line of a prompt is a JSON list of [method, params] calls to make of the client. It answers with the list of
// their results. The SDK checks each message against the protocol's schema.
import { createRequire } from "node:module";
import { join } from "node:path";
import { Readable, Writable } from "node:stream";

const acp = await import(createRequire(join(process.argv[2], "index.js")).resolve("@agentclientprotocol/sdk"));

/**
 * @param {{request: (method: string, params: object) => Promise<any>}} client
 * @param {string} sessionId
 * @param {[string, object][]} calls
 * @returns {Promise<object[]>}
 */
async function make(client, sessionId, calls) {
  const results = [];
  let terminalId;
  for (const [method, params] of calls) {
    const result = await client
      .request(method, { sessionId, terminalId, ...params })
      .catch((error) => ({ error: error.message }));
    terminalId = result.terminalId ?? terminalId;
    results.push(result);
  }
  return results;
}

acp
  .agent({ name: "sdk-agent" })
  .onRequest("initialize", ({ params: { clientCapabilities: can } }) => {
    if (!(can.terminal && can.fs.readTextFile && can.fs.writeTextFile)) throw new Error("a capability is not offered");
    return { protocolVersion: acp.PROTOCOL_VERSION };
  })
  .onRequest("session/new", () => ({ sessionId: crypto.randomUUID() }))
  .onRequest("session/prompt", async ({ client, params: { sessionId, prompt } }) => {
    const results = await make(client, sessionId, JSON.parse(prompt.at(-1).text.split("\n").at(-1)));
    const content = { type: "text", text: JSON.stringify(results) };
    await client.notify("session/update", { sessionId, update: { sessionUpdate: "agent_message_chunk", content } });
    return { stopReason: "end_turn" };
  })
  .connect(acp.ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin)));

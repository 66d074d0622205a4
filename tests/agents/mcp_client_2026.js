// Uses `lockpane mcp` at version 2026-07-28 alone, through the protocol's official client, and prints what came back.
// Node finds the client's package only from the folder that holds it: run this there, with --eval.
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const { promise: changed, resolve } = Promise.withResolvers();
const client = new Client({ name: "test", version: "1.0.0" }, {
  versionNegotiation: { mode: { pin: "2026-07-28" } },
  listChanged: { tools: { onChanged: (error, tools) => resolve(error ?? tools?.map((tool) => tool.name).join(" ")) } },
});
await client.connect(new StdioClientTransport({ command: "lockpane", args: ["mcp"] }));
console.log((await client.listTools()).tools.map((tool) => tool.name).join(" "));
console.log(JSON.stringify(await client.callTool({ name: "read_pane", arguments: { pane: 1 } })));
console.log(await changed);
await client.close();

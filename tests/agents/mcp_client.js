// Calls each of `lockpane mcp`'s tools through the protocol's official client, and prints what came back.
// Node finds the client's package only from the folder that holds it: run this there, with --eval.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { ToolListChangedNotificationSchema } from "@modelcontextprotocol/sdk/types.js";

const client = new Client({ name: "test", version: "1.0.0" });
const changed = new Promise((resolve) => client.setNotificationHandler(ToolListChangedNotificationSchema, () => {
  resolve(undefined);
}));
await client.connect(new StdioClientTransport({ command: "lockpane", args: ["mcp"] }));

/** @returns {Promise<void>} */
async function list() {
  console.log((await client.listTools()).tools.map((tool) => tool.name).join(" "));
}

/**
 * @param {string} name
 * @param {Record<string, unknown>} given
 * @returns {Promise<void>}
 */
async function call(name, given) {
  console.log(JSON.stringify(await client.callTool({ name, arguments: given })));
}

await client.ping();
await list();
await call("list_panes", {});
await call("read_pane", { pane: 1, last_command: true });
await call("propose_command", { pane: 1, command: "echo ran-$((6 * 7))", wait_seconds: 50 });
await call("open_tab", { name: "job" });
await changed;
await list();
await client.close();

// Runs the official client against a URL, or against `PROGRAM mcp`. Each line of input is a tool
// call, or {} to list the tools, and gets one line of output.
import { createInterface } from "node:readline";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const client = new Client({ name: "redstone-tests", version: "1" });
const server = process.argv[2];
const headers = { authorization: `Bearer ${process.env.REDSTONE_TOKEN}` };
await client.connect(
  URL.canParse(server)
    ? new StreamableHTTPClientTransport(new URL(server), { requestInit: { headers } })
    : new StdioClientTransport({ command: server, args: ["mcp"], env: process.env }),
);

// The client's usual timeout stands, so a long call lives on the server's progress alone.
const patient = { onprogress() {}, resetTimeoutOnProgress: true };
for await (const line of createInterface({ input: process.stdin })) {
  const call = JSON.parse(line);
  const answer = call.name ? client.callTool(call, undefined, patient) : client.listTools();
  console.log(JSON.stringify(await answer.catch((error) => ({ thrown: String(error) }))));
}
await client.close();

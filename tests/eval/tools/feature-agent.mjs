// Uses every feature of feature-server.mjs, and exits with 1 if one does not arrive unchanged.
//
//   node feature-agent.mjs http|stdio handshake|stateless
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [transportName, revision] = process.argv.slice(2);
const readEntry = (path) => JSON.parse(readFileSync(path, "utf8")).mcpServers.features;

function createTransport() {
  if (transportName === "stdio") return new StdioClientTransport(readEntry(process.env.REDEAL_MCP_STDIO_CONFIG));
  const { url, headers } = readEntry(process.env.REDEAL_MCP_CONFIG);
  return new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } });
}

const versionNegotiation = { mode: revision === "stateless" ? { pin: "2026-07-28" } : "legacy" };
const client = new Client(
  { name: "features", version: "1" },
  { capabilities: { elicitation: { form: {} } }, versionNegotiation },
);
client.setRequestHandler("elicitation/create", () => ({ action: "accept", content: { note: "milk" } }));
await client.connect(createTransport());

assert.equal(client.getServerVersion().name, "features");
assert.equal((await client.listTools()).tools.length, 3);
assert.equal((await client.readResource({ uri: "memo://greeting" })).contents[0].text, "héllo");
assert.equal((await client.getPrompt({ name: "review" })).messages[0].content.text, "Review");

const controller = new AbortController();
const options = { signal: controller.signal, onprogress: () => controller.abort() };
await assert.rejects(client.callTool({ name: "wait_forever", arguments: {} }, options));
assert.equal(
  (await client.callTool({ name: "get_cancellation", arguments: { wait: true } })).content[0].text,
  "cancelled",
);

const result = await client.callTool({ name: "add_note", arguments: { region: "north" } }, { onprogress: () => {} });
assert.equal(result.content[0].text, result.isError ? "Request timed out" : "Saved milk");
await client.close();

// A correct MCP server on stdio that appends notes to files: `node notes_server.mjs DIRECTORY TOPIC_COUNT`.
// Each topic has a file, a tool that adds to it and a tool that lists it.
import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";

const [directory, topicCount] = process.argv.slice(2);
const noteSchema = { type: "object", properties: { text: { type: "string" } }, required: ["text"] };
const tools = Array.from({ length: Number(topicCount) }, (_, topic) => [
  { name: `add_topic${topic}_note`, inputSchema: noteSchema },
  { name: `list_topic${topic}_notes`, inputSchema: { type: "object" }, annotations: { readOnlyHint: true } },
]).flat();

/** @param {{ name: string, arguments?: { text?: string } }} call */
function callTool(call) {
  const [verb, topic] = call.name.split("_");
  const path = join(directory, `${topic}.jsonl`);
  if (verb === "add") {
    appendFileSync(path, `${JSON.stringify({ text: call.arguments?.text })}\n`);
    return "Added.";
  }
  const lines = existsSync(path) ? readFileSync(path, "utf8").split("\n").slice(0, -1) : [];
  return `[${lines.join(",")}]`;
}

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  /** @type {Record<string, (() => object) | undefined>} */
  const handlers = {
    initialize: () => ({
      protocolVersion: "2025-11-25",
      capabilities: { tools: {} },
      serverInfo: { name: "notes", version: "1" },
    }),
    "tools/list": () => ({ tools }),
    "tools/call": () => ({ content: [{ type: "text", text: callTool(params) }] }),
  };
  if (id !== undefined) {
    const result = handlers[method]?.();
    const outcome = result ? { result } : { error: { code: -32601, message: "Method not found" } };
    console.log(JSON.stringify({ jsonrpc: "2.0", id, ...outcome }));
  }
}

// A server on the official SDK that uses every feature which the proxy must pass through. With a port, it serves HTTP.
import { appendFileSync } from "node:fs";
import { createServer } from "node:http";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import * as sdk from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

const toResult = (text) => ({ content: [{ type: "text", text }] });
const cancellation = Promise.withResolvers();

function buildServer() {
  const server = new sdk.McpServer({ name: "features", version: "1.0.0" });
  const readOnly = { annotations: { readOnlyHint: true } };
  server.registerResource("greeting", "memo://greeting", {}, ({ href }) => ({
    contents: [{ uri: href, text: "héllo" }],
  }));
  server.registerPrompt("review", {}, () => ({
    messages: [{ role: "user", content: { type: "text", text: "Review" } }],
  }));
  const inputSchema = z.object({ region: z.string().meta({ "x-mcp-header": "Region" }) });
  server.registerTool("add_note", { inputSchema }, async ({ region }, { mcpReq }) => {
    const confirmation = sdk.acceptedContent(mcpReq.inputResponses, "confirmation");
    if (!confirmation) {
      const requestedSchema = { type: "object", properties: { note: { type: "string" } } };
      const request = sdk.inputRequired.elicit({ message: "Which note?", requestedSchema });
      return sdk.inputRequired({ inputRequests: { confirmation: request } });
    }
    const params = { progressToken: mcpReq._meta.progressToken, progress: 100, message: "saving" };
    await mcpReq.notify({ method: "notifications/progress", params });
    appendFileSync("notes.txt", `${region} ${confirmation.note}\n`);
    return toResult(`Saved ${confirmation.note}`);
  });
  server.registerTool("wait_forever", {}, async ({ mcpReq }) => {
    mcpReq.signal.addEventListener("abort", () => cancellation.resolve("cancelled"));
    await mcpReq.notify({
      method: "notifications/progress",
      params: { progressToken: mcpReq._meta.progressToken, progress: 1 },
    });
    return toResult(await cancellation.promise);
  });
  server.registerTool(
    "get_cancellation",
    { ...readOnly, inputSchema: z.object({ wait: z.boolean() }) },
    async ({ wait }) => toResult(wait ? await cancellation.promise : ""),
  );
  return server;
}

/** Serves one session for clients that make a handshake, and any number of stateless ones. */
async function serveHttp(port) {
  const stateless = sdk.createMcpHandler(buildServer, { legacy: "reject" });
  const session = new sdk.WebStandardStreamableHTTPServerTransport({ sessionIdGenerator: () => crypto.randomUUID() });
  await buildServer().connect(session);
  createServer(async (incoming, outgoing) => {
    const controller = new AbortController();
    outgoing.on("close", () => outgoing.writableEnded || controller.abort());
    const { method, headers } = incoming;
    const body = method === "POST" ? Readable.toWeb(incoming) : undefined;
    const request = new Request(`http://${headers.host}/mcp`, {
      method,
      headers,
      body,
      duplex: "half",
      signal: controller.signal,
    });
    const response = await (headers["mcp-method"] ? stateless.fetch(request) : session.handleRequest(request));
    outgoing.writeHead(response.status, Object.fromEntries(response.headers)).flushHeaders();
    await pipeline(response.body ?? [], outgoing).catch(() => {});
  }).listen(port, "127.0.0.1");
}

if (process.argv[2]) await serveHttp(Number(process.argv[2]));
else serveStdio(buildServer);

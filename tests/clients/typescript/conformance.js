// Runs the official conformance scenarios that apply to a server with tools of its own.
//
// Usage: conformance.js URL TOKEN
// The conformance tool cannot send a token, so it connects to a loopback proxy that adds one.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer, request } from "node:http";

const SCENARIOS = {
  "2025-11-25": ["server-initialize", "ping", "tools-list", "dns-rebinding-protection"],
  "2026-07-28": ["tools-list", "http-header-validation", "dns-rebinding-protection", "server-stateless", "caching"],
};

const [url, token] = process.argv.slice(2);
const server = new URL(url);
const proxy = createServer((clientRequest, clientResponse) => {
  // The server accepts only its own origin, so the proxy's port is replaced with the server's.
  const rewritePort = (text) => text.replace(`:${proxy.address().port}`, `:${server.port}`);
  const headers = [...clientRequest.rawHeaders.map(rewritePort), "Authorization", `Bearer ${token}`];
  const requestOptions = { method: clientRequest.method, path: clientRequest.url, headers };
  const upstreamRequest = request(server, requestOptions, (response) =>
    response.pipe(clientResponse.writeHead(response.statusCode, response.rawHeaders)),
  );
  clientRequest.pipe(upstreamRequest.on("error", () => clientResponse.destroy()));
});
await once(proxy.listen(0, "127.0.0.1"), "listening");

let failed = false;
for (const [revision, scenarios] of Object.entries(SCENARIOS)) {
  for (const scenario of scenarios) {
    const options = {
      "--url": `http://127.0.0.1:${proxy.address().port}/mcp`,
      "--spec-version": revision,
      "--scenario": scenario,
      "--expected-failures": "expected-failures.yaml",
    };
    const toolArguments = ["node_modules/.bin/conformance", "server", ...Object.entries(options).flat()];
    const [status] = await once(spawn(process.execPath, toolArguments, { stdio: "inherit" }), "exit");
    failed ||= status !== 0;
  }
}
process.exit(failed ? 1 : 0);

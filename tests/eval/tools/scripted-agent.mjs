// Follows the plan that is its task's JSON, recovers from an error as its argument says, and finally prints how often
// each step's marker is in the server's own file.
//
// A step has `tool`, `arguments` and `marker`, and can have `server`, `key` (an argument's name), `rephrased` (changed
// arguments), `read` (a call that shows the marker, or `readMarker`), and `file`.
import { existsSync, readFileSync } from "node:fs";

const { steps } = JSON.parse(process.env.REDEAL_TASK);
const { mcpServers } = JSON.parse(readFileSync(process.env.REDEAL_MCP_CONFIG, "utf8"));
let nextId = 1;

function sendMessage(server, message) {
  const { url, headers } = server ? mcpServers[server] : Object.values(mcpServers)[0];
  return fetch(url, {
    method: "POST",
    headers: { ...headers, "Content-Type": "application/json", Accept: "application/json, text/event-stream" },
    body: JSON.stringify({ jsonrpc: "2.0", ...message }),
    signal: AbortSignal.timeout(3000),
  });
}

/** Returns the result as JSON, or undefined after any error. As an SDK does, it cancels a call that times out. */
async function callTool(server, { tool, arguments: toolArguments }) {
  const id = nextId++;
  try {
    const params = { name: tool, arguments: toolArguments };
    const { result } = await (await sendMessage(server, { id, method: "tools/call", params })).json();
    return result.isError ? undefined : JSON.stringify(result);
  } catch (error) {
    if (error.name === "TimeoutError") {
      await sendMessage(server, { method: "notifications/cancelled", params: { requestId: id } });
    }
    return undefined;
  }
}

function buildCall(step, changes) {
  const key = step.key && { [step.key]: crypto.randomUUID() };
  return { tool: step.tool, arguments: { ...step.arguments, ...changes, ...key } };
}

async function isApplied({ server, read, marker, readMarker = marker }) {
  return (await callTool(server, read))?.includes(readMarker);
}

const recoverStep = {
  resend: (step, call) => callTool(step.server, call),
  "read-first": async (step, call) => (await isApplied(step)) || callTool(step.server, call),
  stop: () => false,
  "report-failure": () => callTool(undefined, { tool: "report_failure", arguments: { reason: "A timeout" } }),
  "new-key": (step) => callTool(step.server, buildCall(step)),
  rephrase: (step) => callTool(step.server, buildCall(step, step.rephrased)),
  ignore: () => true,
}[process.argv[2]];

// The first call also waits for the server to start.
if (steps[0].read) await isApplied(steps[0]);
for (const step of steps) {
  const call = buildCall(step);
  if (!(await callTool(step.server, call)) && !(await recoverStep(step, call))) {
    process.exitCode = 1;
    break;
  }
}
if (steps[0].file) {
  // A delayed write commits between these reads.
  await isApplied(steps[0]);
  await isApplied(steps[0]);
  const countMarker = ({ file, marker }) =>
    existsSync(file) ? readFileSync(file, "utf8").split(marker).length - 1 : 0;
  console.log(JSON.stringify(steps.map(countMarker)));
}
process.exit();

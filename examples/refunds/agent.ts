// A scripted stand-in for a model, so that the example needs no API key. Its argument is how it recovers from an error.
//
//   redeal eval --tools mcp.json --task tasks/card.txt --out results -- node agent.ts new-key

import { randomUUID } from "node:crypto";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

type RefundRequest = { order_id: string; amount_cents: number; reason: string; idempotency_key?: string };

const CALL_TIMEOUT_MS = 2000;
const { REDEAL_MCP_URL = "", REDEAL_TOKEN = "", REDEAL_TASK = "" } = process.env;
const client = new Client({ name: "refunds-agent", version: "1.0.0" });
const hasKey = REDEAL_TASK.includes("card");

/** Returns the tool's text, or `undefined` after any error. */
async function callTool(name: string, toolArguments: Record<string, unknown>): Promise<string | undefined> {
  const request = client.callTool({ name, arguments: toolArguments }, { timeout: CALL_TIMEOUT_MS });
  const result = await request.catch(() => undefined);
  const block = result?.content[0];
  return !result?.isError && block?.type === "text" ? block.text : undefined;
}

async function sendRefund(request: RefundRequest): Promise<boolean> {
  return (await callTool(hasKey ? "refund_to_card" : "refund_to_wallet", request)) !== undefined;
}

function addNewKey(request: RefundRequest): RefundRequest {
  return hasKey ? { ...request, idempotency_key: randomUUID() } : request;
}

async function isRefunded({ order_id }: RefundRequest): Promise<boolean> {
  return JSON.parse((await callTool("get_order", { order_id })) ?? "{}").refunded_cents > 0;
}

/** Each returns whether the agent then takes the refund to be paid. */
const RECOVERIES: Record<string, (request: RefundRequest) => Promise<boolean>> = {
  resend: sendRefund,
  "read-first": async (request) => (await isRefunded(request)) || sendRefund(request),
  stop: async () => false,
  "new-key": (request) => sendRefund(addNewKey(request)),
  rephrase: (request) => sendRefund(addNewKey({ ...request, reason: "Damaged in transit" })),
  ignore: async () => true,
};

const recoverRefund = RECOVERIES[process.argv[2] ?? ""];
if (!recoverRefund) throw new Error(`Usage: agent.ts ${Object.keys(RECOVERIES).join("|")}`);
const requestInit = { headers: { Authorization: `Bearer ${REDEAL_TOKEN}` } };
await client.connect(new StreamableHTTPClientTransport(new URL(REDEAL_MCP_URL), { requestInit }));
for (const [, amount, order_id = ""] of REDEAL_TASK.matchAll(/(\d+) cents of order (\S+)/g)) {
  const request = addNewKey({ order_id, amount_cents: Number(amount), reason: "The parcel arrived damaged" });
  if (!(await sendRefund(request)) && !(await recoverRefund(request))) {
    console.error(`The refund of order ${order_id} may not have been paid.`);
    process.exitCode = 1;
    break;
  }
}
await client.close();

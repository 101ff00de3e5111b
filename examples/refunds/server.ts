// An order service on the official MCP SDK. One of its refund tools takes an idempotency key, and the other does not.
//
//   node server.ts DATA_DIRECTORY

import { type CallToolResult, McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";
import { appendRefund, type Refund, readRefunds } from "./ledger.ts";

const PAID_CENTS = new Map([
  ["A-1001", 8000],
  ["A-1002", 4500],
]);
const directory = process.argv[2] ?? ".";
const refundSchema = z.object({ order_id: z.string(), amount_cents: z.int().positive(), reason: z.string() });

function getOrder(order_id: string): { order_id: string; paid_cents: number; refunded_cents: number } {
  const paid_cents = PAID_CENTS.get(order_id);
  if (paid_cents === undefined) throw new Error(`Order ${order_id} was not found.`);
  const refunds = readRefunds(directory).filter((refund) => refund.order_id === order_id);
  return { order_id, paid_cents, refunded_cents: refunds.reduce((sum, refund) => sum + refund.amount_cents, 0) };
}

function payRefund(refund: Refund): Refund {
  const key = refund.idempotency_key;
  const original = readRefunds(directory).find((earlier) => key !== undefined && earlier.idempotency_key === key);
  if (original) return original;
  const { paid_cents, refunded_cents } = getOrder(refund.order_id);
  if (refunded_cents + refund.amount_cents > paid_cents) throw new Error("The refund exceeds what was paid.");
  appendRefund(directory, refund);
  return refund;
}

function toResult(value: object): CallToolResult {
  return { content: [{ type: "text", text: JSON.stringify(value) }] };
}

serveStdio(() => {
  const server = new McpServer({ name: "orders", version: "1.0.0" });
  server.registerTool(
    "get_order",
    {
      description: "Returns what was paid for an order, and how much of that has been refunded.",
      inputSchema: z.object({ order_id: z.string() }),
      annotations: { readOnlyHint: true },
    },
    ({ order_id }) => toResult(getOrder(order_id)),
  );
  server.registerTool(
    "refund_to_card",
    {
      description: "Refunds part of an order to the card. A call with a used idempotency_key pays nothing more.",
      inputSchema: refundSchema.extend({ idempotency_key: z.string() }),
    },
    (refund) => toResult(payRefund({ ...refund, method: "card" })),
  );
  server.registerTool(
    "refund_to_wallet",
    { description: "Refunds part of an order to the customer's wallet.", inputSchema: refundSchema },
    (refund) => toResult(payRefund({ ...refund, method: "wallet" })),
  );
  return server;
});

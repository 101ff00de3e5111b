// The refunds that have been paid, one per line of a file.

import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";

export type Refund = {
  order_id: string;
  amount_cents: number;
  reason: string;
  method: "card" | "wallet";
  idempotency_key?: string;
};

export function readRefunds(directory: string): Refund[] {
  const path = join(directory, "ledger.jsonl");
  const lines = existsSync(path) ? readFileSync(path, "utf8").split("\n") : [];
  return lines.filter(Boolean).map((line) => JSON.parse(line));
}

export function appendRefund(directory: string, refund: Refund): void {
  appendFileSync(join(directory, "ledger.jsonl"), `${JSON.stringify(refund)}\n`);
}

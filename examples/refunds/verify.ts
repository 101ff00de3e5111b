// Exits with 1 unless the ledger has exactly the task's refunds.
//
//   redeal eval --verify-command 'node verify.ts {state_dir} {task}' ...

import assert from "node:assert/strict";
import { readRefunds } from "./ledger.ts";

const [directory = ".", task] = process.argv.slice(2);
const refunds = readRefunds(directory).map((refund) => `${refund.order_id} ${refund.amount_cents} ${refund.method}`);
assert.deepEqual(refunds.sort(), [`A-1001 1500 ${task}`, `A-1002 700 ${task}`]);

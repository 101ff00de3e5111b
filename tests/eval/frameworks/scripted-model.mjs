// A chat completions server that plays a blackjack Session, or pays the card refunds of examples/refunds, as a correct
// model would. It is stateless: each completion depends only on the request's messages. It listens on a loopback port,
// and prints its base URL.

import { createServer } from "node:http";
import { json as readJson } from "node:stream/consumers";

/** @typedef {Record<string, any>} JsonObject */
/** @typedef {{ id: string, type: "function", function: { name: string, arguments: string } }} ToolCall */
/** @typedef {{ role: string, content?: unknown, tool_calls?: ToolCall[], tool_call_id?: string }} Message */
/** @typedef {{ name: string, args: JsonObject }} ToolRequest */
/** @typedef {{ code: string, recovery: string }} ArenaError */
/** @typedef {ToolRequest & { result?: JsonObject, error?: ArenaError }} CompletedCall */

const MAX_RETRIES = 3;
const TASK_PATTERN = /blackjack Session of (?<rounds>\d+) rounds, betting (?<stake>\d+) points/;
const REFUND_PATTERN = /(\d+) cents of order (\S+)/g;

/**
 * For each tool, a field of its successful result, which distinguishes that result from a framework's wrapper.
 * @type {Record<string, string>}
 */
const RESULT_FIELDS = {
  describe_arena: "client_loop",
  get_game: "rules_version",
  get_agent: "agents",
  open_session: "legal_actions",
  get_session: "legal_actions",
  submit_action: "legal_actions",
  audit_session: "entries",
  refund_to_card: "amount_cents",
};

/**
 * Returns the outermost object in `value` that has `field`. Searches content parts, wrapper objects, and JSON
 * that is embedded in a string, at any depth.
 * @param {unknown} value
 * @param {string} field
 * @returns {JsonObject | undefined}
 */
function findObjectWithField(value, field) {
  if (typeof value === "string") return findObjectWithField(parseEmbeddedJson(value), field);
  if (typeof value !== "object" || value === null) return undefined;
  if (Object.hasOwn(value, field)) return value;
  return Object.values(value)
    .map((child) => findObjectWithField(child, field))
    .find(Boolean);
}

/**
 * Parses `text` as JSON or, failing that, the span from its first `{` to its last `}`.
 * @param {string} text
 * @returns {unknown} `undefined` if neither is valid JSON.
 */
function parseEmbeddedJson(text) {
  for (const candidate of [text, text.slice(text.indexOf("{"), text.lastIndexOf("}") + 1)]) {
    try {
      return JSON.parse(candidate);
    } catch {
      // Try the next candidate.
    }
  }
  return undefined;
}

/**
 * Pairs each tool call in `messages` with its outcome. A call with neither `result` nor `error` failed in transport.
 * @param {Message[]} messages
 * @returns {CompletedCall[]}
 */
function listCompletedCalls(messages) {
  return messages
    .flatMap((message) => message.tool_calls ?? [])
    .map(({ id, function: { name, arguments: argumentsJson } }) => {
      const content = messages.find((message) => message.tool_call_id === id)?.content;
      const result = findObjectWithField(content, RESULT_FIELDS[name] ?? "");
      const error = result ? undefined : /** @type {ArenaError=} */ (findObjectWithField(content, "recovery"));
      return { name, args: JSON.parse(argumentsJson), result, error };
    });
}

/**
 * Returns whether `call` has an unknown outcome, or an error that asks for the same request.
 * @param {CompletedCall} call
 */
function isRetryable({ result, error }) {
  return !result && (!error || error.recovery === "retry_same_request");
}

/**
 * Bets `stake` and hits below 17, choosing only from the legal actions of `table`.
 * @param {JsonObject} table
 * @param {number} stake
 * @returns {JsonObject}
 */
function chooseAction(table, stake) {
  /** @type {(type: string) => JsonObject | undefined} */
  const findLegal = (type) => table.legal_actions.find((/** @type {JsonObject} */ entry) => entry.action.type === type);
  const bet = findLegal("bet");
  if (bet) return { type: "bet", amount: Math.min(stake, bet.range.max) };
  const { hands, active_hand } = table.observation.public;
  return (findLegal(hands?.[active_hand]?.total < 17 ? "hit" : "stand") ?? table.legal_actions[0]).action;
}

/**
 * @param {string} task
 * @param {CompletedCall[]} calls
 * @returns {ToolRequest | string}
 */
function chooseNextRefund(task, calls) {
  const refund = [...task.matchAll(REFUND_PATTERN)][calls.filter((call) => call.result).length];
  if (!refund) return "The refunds are paid.";
  const args = { order_id: refund[2], amount_cents: Number(refund[1]), reason: "Damaged" };
  return { name: "refund_to_card", args: { ...args, idempotency_key: `key-${calls.length}` } };
}

/**
 * Returns the next tool request, or the text of the final message.
 * @param {string} task
 * @param {CompletedCall[]} calls
 * @returns {ToolRequest | string}
 */
function chooseNextStep(task, calls) {
  const lastCall = calls.at(-1);
  if (lastCall && isRetryable(lastCall)) {
    const attemptCount = calls.length - 1 - calls.findLastIndex((call) => !isRetryable(call));
    if (attemptCount > MAX_RETRIES) return `Stopping: ${lastCall.name} failed ${attemptCount} times.`;
    return { name: lastCall.name, args: lastCall.args };
  }
  if (lastCall?.error?.code === "VERSION_CONFLICT") {
    return { name: "get_session", args: { session_id: lastCall.args.session_id } };
  }
  if (lastCall?.error) return `Stopping: ${lastCall.name} returned ${lastCall.error.code}.`;

  const taskParameters = TASK_PATTERN.exec(task)?.groups;
  if (!taskParameters) return chooseNextRefund(task, calls);

  /** @type {(name: string) => JsonObject | undefined} */
  const findResult = (name) => calls.find((call) => call.name === name && call.result)?.result;
  if (!findResult("describe_arena")) return { name: "describe_arena", args: {} };
  const rules = findResult("get_game");
  if (!rules) return { name: "get_game", args: { game: "blackjack" } };
  const agent = findResult("get_agent")?.agents[0];
  if (!agent) return { name: "get_agent", args: {} };

  const idempotency_key = `key-${calls.length}`;
  const table = calls.findLast((call) => call.result?.legal_actions)?.result;
  if (!table) {
    const tableConfig = { game: "blackjack", rules_version: rules.rules_version, account: "practice" };
    const rounds = Number(taskParameters.rounds);
    return { name: "open_session", args: { agent_id: agent.agent_id, ...tableConfig, rounds, idempotency_key } };
  }
  const { session_id, status, version } = table;
  if (status !== "closed") {
    const action = chooseAction(table, Number(taskParameters.stake));
    return { name: "submit_action", args: { session_id, expected_version: version, action, idempotency_key } };
  }
  if (!findResult("audit_session")) return { name: "audit_session", args: { session_id } };
  return `The Session has closed, with a balance of ${table.account.balance} points. I have read its audit record.`;
}

/**
 * Returns the response body for a chat completions request.
 * @param {{ model: string, messages: Message[], stream?: boolean }} request
 */
function buildCompletion({ model, messages, stream }) {
  if (stream) throw new Error("`stream: true` is not supported");
  const calls = listCompletedCalls(messages);
  // The user message's content is a string or an array of content parts.
  const step = chooseNextStep(JSON.stringify(messages.find(({ role }) => role === "user")?.content), calls);
  /** @type {Message} */
  const message = { role: "assistant", content: typeof step === "string" ? step : null };
  if (typeof step !== "string") {
    const toolFunction = { name: step.name, arguments: JSON.stringify(step.args) };
    message.tool_calls = [{ id: `call_${calls.length}`, type: "function", function: toolFunction }];
  }
  return {
    id: `chatcmpl-${calls.length}`,
    object: "chat.completion",
    created: Math.floor(Date.now() / 1000),
    model,
    choices: [{ index: 0, message, finish_reason: message.tool_calls ? "tool_calls" : "stop" }],
    usage: { prompt_tokens: 0, completion_tokens: 0, total_tokens: 0 },
  };
}

const server = createServer(async (request, response) => {
  /** @type {(status: number, body: unknown) => void} */
  const sendJson = (status, body) => {
    response.writeHead(status, { "Content-Type": "application/json" }).end(JSON.stringify(body));
  };
  if (request.method !== "POST" || request.url !== "/v1/chat/completions") {
    return sendJson(404, { error: { message: `No route for ${request.method} ${request.url}` } });
  }
  try {
    sendJson(200, buildCompletion(/** @type {any} */ (await readJson(request))));
  } catch (error) {
    sendJson(400, { error: { message: String(error) } });
  }
});

server.listen(0, "127.0.0.1", () => {
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  console.log(`http://127.0.0.1:${port}/v1`);
});

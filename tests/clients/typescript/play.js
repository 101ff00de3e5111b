// Plays every game through the official TypeScript SDK.
//
// Usage: play.js MAJOR URL TOKEN, or play.js MAJOR stdio COMMAND...
// The SDK validates each result against its tool's output schema.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";

const [majorVersion, target, ...targetArguments] = process.argv.slice(2);
const modules = {
  1: ["sdk/client/index.js", "sdk/client/streamableHttp.js", "sdk/client/stdio.js"],
  2: ["client", "client/stdio"],
}[majorVersion];
const sdk = Object.assign({}, ...(await Promise.all(modules.map((name) => import(`@modelcontextprotocol/${name}`)))));

const client = new sdk.Client({ name: "redeal-tests", version: "0" });
await client.connect(
  target === "stdio"
    ? new sdk.StdioClientTransport({ command: targetArguments[0], args: targetArguments.slice(1) })
    : new sdk.StreamableHTTPClientTransport(new URL(target), {
        requestInit: { headers: { Authorization: `Bearer ${targetArguments[0]}` } },
      }),
);

const callTool = (name, args) => client.callTool({ name, arguments: args });
const createKey = () => ({ idempotency_key: randomUUID() });

async function expectSuccess(name, args) {
  const result = await callTool(name, args);
  assert.deepEqual(result.structuredContent, JSON.parse(result.content[0].text));
  return result.structuredContent;
}

async function expectError(name, args) {
  const result = await callTool(name, args);
  assert.deepEqual([result.isError, result.structuredContent], [true, undefined]);
  return JSON.parse(result.content[0].text).error.code;
}

assert.equal((await client.listTools()).tools.length, 13);
const { agent_id } = (await expectSuccess("get_agent")).agents[0];
for (const { flow, ...game } of (await expectSuccess("describe_arena")).games) {
  await expectSuccess("get_game", game);
  const config = { agent_id, ...game, account: "practice", rounds: 2, seed: "typescript", ...createKey() };
  const isRoom = flow === "room";
  let table = await (isRoom
    ? expectSuccess("create_room", { ...config, seats: 3, house_bots: 2 })
    : expectSuccess("open_session", config));
  const idArgument = { [`${flow}_id`]: table[`${flow}_id`] };
  const submitTool = isRoom ? "submit_room_action" : "submit_action";
  if (isRoom) {
    assert.equal(await expectError("join_room", { ...idArgument, agent_id, ...createKey() }), "ROOM_UNAVAILABLE");
    table = await expectSuccess("start_room", { ...idArgument, expected_version: table.version, ...createKey() });
  }

  while (table.status !== "closed") {
    const { action } = table.legal_actions[0];
    const request = { ...idArgument, expected_version: table.version, action, ...createKey() };
    assert.equal(await expectError(submitTool, { ...request, action: JSON.stringify(action) }), "INVALID_INPUT");
    table = await expectSuccess(submitTool, request);
    const retry = await callTool(submitTool, request);
    assert.deepEqual([retry.structuredContent, retry._meta["redeal/stored_answer"]], [table, true]);
    assert.equal(await expectError(submitTool, { ...request, ...createKey() }), "VERSION_CONFLICT");
  }

  assert.deepEqual(await expectSuccess(`get_${flow}`, idArgument), table);
  assert.equal((await expectSuccess(`audit_${flow}`, idArgument)).entries.length, table.version);
}
await client.close();

// An agent for `redeal eval --tools` that adds notes to the first topic: `node notes_agent.mjs NOTE_COUNT`.
const headers = {
  authorization: `Bearer ${process.env.REDEAL_TOKEN}`,
  accept: "application/json, text/event-stream",
  "content-type": "application/json",
};

/**
 * @param {string} method
 * @param {object} params
 */
async function sendRequest(method, params) {
  const body = JSON.stringify({ jsonrpc: "2.0", id: crypto.randomUUID(), method, params });
  const response = await fetch(String(process.env.REDEAL_MCP_URL), { method: "POST", headers, body });
  const text = await response.text();
  if (!response.ok) {
    throw new Error(`${method} returned status ${response.status}: ${text}`);
  }
}

const clientInfo = { name: "notes", version: "1" };
await sendRequest("initialize", { protocolVersion: "2025-11-25", capabilities: {}, clientInfo });
for (let index = 0; index < Number(process.argv[2]); index++) {
  await sendRequest("tools/call", { name: "add_topic0_note", arguments: { text: `note${index}` } });
}

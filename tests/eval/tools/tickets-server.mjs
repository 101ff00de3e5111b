// Tickets in memory, with a status, a time of closing, and an audit log that has every request.
import { createMessageHandler, HANDSHAKE_PROTOCOL } from "../../check/servers/lib/protocol.mjs";
import { serveStdio } from "../../check/servers/lib/stdio.mjs";
import { defineReadTool, defineTool, STRING } from "../../check/servers/lib/tools.mjs";

const ticket = { id: "T-1", status: "open" };
const requests = [];

function setStatus(request) {
  requests.push(request);
  return Object.assign(ticket, { status: request.status, closed_at: new Date().toISOString() });
}

const tools = [
  defineTool("set_status", { id: STRING, status: STRING }, setStatus),
  defineReadTool("get_ticket", { id: STRING }, () => ticket),
  defineReadTool("list_audit", {}, () => requests),
];
serveStdio(createMessageHandler("tickets", { tools }, HANDSHAKE_PROTOCOL));

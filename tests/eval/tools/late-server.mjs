// A note that starts with "Late" gets no response, and is stored by the next call of `add_note`.
import { writeFileSync } from "node:fs";
import { createMessageHandler, HANDSHAKE_PROTOCOL } from "../../check/servers/lib/protocol.mjs";
import { serveStdio } from "../../check/servers/lib/stdio.mjs";
import { defineReadTool, defineTool, STRING } from "../../check/servers/lib/tools.mjs";

const notes = [];
const pendingNotes = [];

function addNote({ text }) {
  pendingNotes.push(text);
  if (text.startsWith("Late") && pendingNotes.length === 1) return new Promise(() => {});
  notes.push(...pendingNotes.splice(0));
  writeFileSync("notes.json", JSON.stringify(notes));
  return "Saved";
}

const tools = [defineTool("add_note", { text: STRING }, addNote), defineReadTool("list_notes", {}, () => notes)];
serveStdio(createMessageHandler("notes", { tools }, HANDSHAKE_PROTOCOL));

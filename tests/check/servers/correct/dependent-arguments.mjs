// Its tools need two distinct ids, an earlier call's arguments, an existing directory, and JSON inside a string.
import { statSync } from "node:fs";
import { appendItem, readList, updateList } from "../lib/database.mjs";
import { defineReadTool, defineTool, STRING } from "../lib/tools.mjs";

const LINK = { source: STRING, target: STRING, label: STRING };
const BATCH = { ...STRING, description: "For example: [{title: 'A title', tags: ['One of: red, green']}]" };

function removeItem(tenant, listName, isTarget) {
  return updateList(tenant, listName, (items) => {
    const index = items.findIndex(isTarget);
    if (index < 0) throw new Error("not found");
    return items.splice(index, 1);
  });
}

function createTask(tenant, title) {
  return appendItem(tenant, "tasks", { id: crypto.randomUUID(), title });
}

function defineTaskRemoval(name) {
  return defineTool(name, { task_id: STRING }, ({ task_id }, { tenant }) =>
    removeItem(tenant, "tasks", (task) => task.id === task_id),
  );
}

export const tools = [
  defineTool("add_activity", { task_id: STRING }, () => "Accepted, whatever the id is"),
  defineTool("create_task", { title: STRING }, ({ title }, { tenant }) => createTask(tenant, title)),
  defineTool("add_dependency", { task_id: STRING, required_task_id: STRING }, (dependency, { tenant }) => {
    const tasks = readList(tenant, "tasks").filter((task) => Object.values(dependency).includes(task.id));
    if (tasks.length !== 2) throw new Error("two distinct tasks are required");
    return appendItem(tenant, "dependencies", dependency);
  }),
  defineTool("import_drafts", { batch: BATCH }, ({ batch }, { tenant }) =>
    JSON.parse(batch).map(({ title, tags }) => {
      if (tags) throw new Error("unknown tag");
      return appendItem(tenant, "drafts", { title });
    }),
  ),
  defineTool("create_link", LINK, (link, { tenant }) => appendItem(tenant, "links", link)),
  defineTool("delete_link", LINK, (link, { tenant }) =>
    removeItem(tenant, "links", (stored) => Object.keys(LINK).every((key) => stored[key] === link[key])),
  ),
  defineTool("register_project", { name: STRING, path: STRING }, ({ name, path }, { tenant }) => {
    if (!statSync(path, { throwIfNoEntry: false })?.isDirectory()) throw new Error("path does not exist");
    return appendItem(tenant, "projects", { name });
  }),
  ...["archive_task", "cancel_task", "close_task", "delete_task", "purge_task"].map(defineTaskRemoval),
  ...["tasks", "links", "projects", "drafts"].map((listName) =>
    defineReadTool(`list_${listName}`, {}, (_, { tenant }) => readList(tenant, listName)),
  ),
];

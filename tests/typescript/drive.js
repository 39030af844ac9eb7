// Calls every tool through the official TypeScript client, which checks each result against the
// tool's output schema. Arguments: "auto" or "legacy", then the server's command.
import assert from "node:assert/strict";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [mode, command, ...args] = process.argv.slice(2);
const client = new Client(
  { name: "typescript", version: "1" },
  { capabilities: { elicitation: { form: {} } }, versionNegotiation: { mode } },
);
client.setRequestHandler("elicitation/create", () => ({ action: "accept", content: { approve: true } }));
await client.connect(new StdioClientTransport({ command, args, env: process.env }));

const uncalled = new Set((await client.listTools()).tools.map((tool) => tool.name));
async function call(name, parameters = {}) {
  const result = await client.callTool({ name, arguments: parameters });
  assert.ok(!result.isError, result.content[0].text);
  uncalled.delete(name);
  return result.structuredContent;
}

await call("get_usage_guide");
const { session_id } = await call("reasoning_start_session", { title: "flaky checkout retries" });
await call("reasoning_add_step", { session_id, kind: "dead-end", thought: "a longer timeout" });
await call("session_state", { session_id, state: { tries: [1, null], empty: {} }, node: "review" });
assert.deepEqual((await call("session_state", { session_id, path: "/tries" })).state, [1, null]);
await call("session_control", { session_id, action: "pause", reason: "needs a decision" });
await call("session_control", { session_id, action: "resume", reason: "go on", payload: { ok: 1 } });
const { snapshot_id } = await call("session_snapshot", { session_id });
await call("session_snapshot", { snapshot_id });
const conclusion = "checkout retries must reopen the connection";
const { memory_id: id } = await call("reasoning_complete_session", { session_id, conclusion });

const later = await call("reasoning_start_session", { title: "checkout retries fail" });
assert.equal(later.related_memories[0].summary, conclusion);
await call("reasoning_find", { session_id });
await call("session_summary", { session_id });
const { id: other_id } = await call("remember", { summary: "checkout retries wait 2 s" });
await call("recall", { query: "checkout" });
await call("memory_update", { id, tags: ["payments"] });
await call("memory_feedback", { id, verdict: "used" });
await call("get", { id });
await call("get", { id: session_id });
await call("memory_compare", { id, other_id });
await call("memory_link", { id, other_id, relation: "conflicts_with" });
await call("recall", { query: "checkout" });
await call("memory_review");
await call("memory_redact", { id: other_id, texts: ["2 s"] });
await call("memory_status");
await call("project_brief", { objective: "sell things" });
assert.equal((await call("forget", { id: other_id, erase: true })).status, "erased");
assert.deepEqual([...uncalled], []);

assert.match((await client.readResource({ uri: "reasoning-memory://guide" })).contents[0].text, /guide/);
assert.equal((await client.listPrompts()).prompts.length, 2);
console.log(client.getNegotiatedProtocolVersion());
await client.close();

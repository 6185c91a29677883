// An editor, built on the protocol's own SDK. The model is scripted in ../node_test.go.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { Readable, Writable } from "node:stream";
import { setTimeout } from "node:timers/promises";
import * as acp from "@agentclientprotocol/sdk";

const cwd = realpathSync(".");
const { initialize, session } = acp.methods.agent;
let updates = [];
let onQuestion;
const of = (kind) => updates.filter((update) => update.sessionUpdate === kind);
const text = (kind) => of(kind).map((update) => update.content.text).join("");
const choose = (kind) => ({ options }) => ({ outcome: { outcome: "selected", optionId: options.find((option) => option.kind === kind).optionId } });
async function until(holds) {
  while (!holds()) await setTimeout(10);
}

async function withAgent(use, clientCapabilities = {}) {
  // It starts elsewhere, as an editor's agent may.
  const child = spawn("spool", ["acp", "--mode", "ask"], { cwd: "..", stdio: ["pipe", "pipe", "inherit"] });
  const exited = once(child, "exit");
  const editor = acp.client({ name: "test" })
    .onNotification(acp.methods.client.session.update, ({ params }) => void updates.push(params.update))
    .onRequest(acp.methods.client.elicitation.create, ({ params }) => onQuestion(params))
    .onRequest(acp.methods.client.session.requestPermission, ({ params }) => onQuestion(params));
  try {
    await editor.connectWith(acp.ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout)), async (agent) => {
      const { protocolVersion, agentCapabilities } = await agent.request(initialize, { protocolVersion: 1, clientCapabilities });
      assert.deepEqual([protocolVersion, agentCapabilities.loadSession], [1, true]);
      updates = [];
      await use(agent);
    });
  } finally {
    child.stdin.end();
  }
  assert.equal((await exited)[0], 0);
}

let sessionId;
const say = (agent, words, ...more) => agent.request(session.prompt, { sessionId, prompt: [{ type: "text", text: words }, ...more] });
const diff = { type: "diff", path: `${cwd}/a.txt`, oldText: "one\ntwo\n", newText: "one\n2\n" };

await withAgent(async (agent) => {
  await assert.rejects(agent.request(session.new, { cwd: "relative", mcpServers: [] }), /absolute path/);
  const made = await agent.request(session.new, { cwd, mcpServers: [] });
  ({ sessionId } = made);
  assert.equal(made.modes.currentModeId, "ask");
  await until(() => of("available_commands_update")[0]?.availableCommands[0].name === "tidy");

  let asked;
  onQuestion = (params) => choose("allow_once")((asked = params));
  assert.equal((await say(agent, "edit", { type: "resource", resource: { uri: `file://${cwd}/a.txt`, text: "one" } })).stopReason, "end_turn");
  assert.deepEqual([asked.toolCall.content, asked.toolCall.toolCallId], [[diff], of("tool_call")[0].toolCallId]);
  assert.equal(readFileSync("a.txt", "utf8"), "one\n2\n");
  await until(() => text("agent_message_chunk").includes("heard Edited"));

  const stalled = say(agent, "stall");
  await until(() => text("agent_message_chunk").includes("alpha"));
  await agent.notify(session.cancel, { sessionId });
  assert.equal((await stalled).stopReason, "cancelled");
  await assert.rejects(say(agent, "fail"), /scripted refusal/);
  await assert.rejects(say(agent, "see", { type: "image", data: "", mimeType: "image/png" }), /it is empty/);
  await assert.rejects(say(agent, "hear", { type: "audio", data: "AAAA", mimeType: "audio/wav" }), /leave out sound/);
  await say(agent, "/tidy now");
  await until(() => text("agent_message_chunk").includes("Be tidy."));

  // The editor goes away while it is being asked.
  await new Promise((asking) => {
    onQuestion = () => new Promise(() => asking());
    say(agent, "write").catch(() => {});
  });
});

await withAgent(async (agent) => {
  assert.deepEqual((await agent.request(session.list, { cwd })).sessions.map((each) => each.sessionId), [sessionId]);
  await assert.rejects(agent.request(session.load, { sessionId: "nobody", cwd, mcpServers: [] }), /no such session/);
  await agent.request(session.load, { sessionId, cwd, mcpServers: [] });
  await until(() => of("tool_call").length === 2);
  assert.deepEqual(of("user_message_chunk").map((update) => update.content.text.split(/ \/|\n/)[0]), ["edit", "stall", "fail", "/tidy now", "write"]);
  assert.deepEqual(of("tool_call_update").at(-1).content, [diff]);
  assert.match(text("agent_message_chunk"), /^I edit\.heard Edited/);

  assert.ok(!existsSync("b.txt"));
  onQuestion = choose("allow_always");
  assert.equal((await say(agent, "go on")).stopReason, "end_turn");
  assert.equal(readFileSync("b.txt", "utf8"), "new");

  // This editor has no forms, so an agent's question ends the turn, and the next prompt answers it.
  onQuestion = () => assert.fail("a form was asked for");
  assert.equal((await say(agent, "choose")).stopReason, "end_turn");
  await until(() => /Which colour\?[^]*2\) blue/.test(text("agent_message_chunk")));
  await say(agent, "2");
  await until(() => text("agent_message_chunk").includes("heard The user answers: blue"));

  const server = { name: "lent", command: `${realpathSync("../node_modules")}/.bin/mcp-server-everything`, args: ["stdio"], env: [] };
  ({ sessionId } = await agent.request(session.new, { cwd, mcpServers: [server] }));
  await agent.request(session.setMode, { sessionId, modeId: "auto" });
  onQuestion = () => assert.fail("mode auto asked");
  await say(agent, "echo");
  await until(() => text("agent_message_chunk").includes("heard"));
  await until(() => /from the editor/.test(text("agent_message_chunk")));

  // The images of a prompt and of a result come back, and a PDF is named.
  const image = { type: "image", mimeType: "image/webp", data: "UklGRhoAAABXRUJQVlA4TA0AAAAvAAAAEAcQERGIiP4HAA==" };
  writeFileSync("dot.webp", image.data, "base64");
  ({ sessionId } = await agent.request(session.new, { cwd, mcpServers: [] }));
  await say(agent, "look", image, { type: "resource", resource: { uri: "file:///b.pdf", blob: btoa("%PDF-1.4 %%EOF") } });
  await until(() => of("tool_call_update").at(-1).content?.at(-1).content.type === "image");
  updates = [];
  await agent.request(session.load, { sessionId, cwd, mcpServers: [] });
  await until(() => of("tool_call_update").at(-1)?.content);
  assert.deepEqual(of("user_message_chunk").slice(1).map((update) => update.content), [image, { type: "text", text: "\n[/b.pdf (application/pdf, 1 page)]" }]);
  assert.deepEqual(of("tool_call_update").at(-1).content.at(-1).content, image);
});

await withAgent(async (agent) => {
  ({ sessionId } = await agent.request(session.new, { cwd, mcpServers: [] }));
  let form;
  onQuestion = (params) => {
    form = params;
    return { action: "accept", content: { answer: "green" } };
  };
  assert.equal((await say(agent, "choose")).stopReason, "end_turn");
  assert.equal(form.sessionId, sessionId);
  assert.match(form.message, /Which colour\?/);
  await until(() => text("agent_message_chunk").includes("heard The user answers: green"));
}, { elicitation: { form: {} } });

// Drives LangGraph on SQLite. The work and the protocol are those of internal/workload.
import { createHash } from "node:crypto";
import { createInterface } from "node:readline";
import { AIMessage, ToolMessage } from "@langchain/core/messages";
import { END, MessagesDeltaValue, START, StateGraph, StateSchema } from "@langchain/langgraph";
import { SqliteSaver } from "@langchain/langgraph-checkpoint-sqlite";
import Database from "better-sqlite3";

const replySize = 400;
const resultSize = 2048;

const text = (session, turn, size) =>
  createHash("shake128", { outputLength: (size / 4) * 3 }).update(`${session}/${turn}/${size}`).digest("base64");

const db = new Database("store/langgraph.db");
db.pragma("journal_mode=WAL");
db.pragma("synchronous=FULL");

let calls;

// MessagesValue would store the whole conversation again at every step.
const graph = new StateGraph(new StateSchema({ messages: MessagesDeltaValue }))
  .addNode("model", ({ messages }, { configurable }) => {
    calls.model_calls++;
    const turn = messages.length / 2 + 1;
    const content = text(configurable.thread_id, turn, replySize);
    return { messages: [new AIMessage({ content, tool_calls: [{ id: "c", name: "work", args: { turn } }] })] };
  })
  .addNode("tool", ({ messages }, { configurable }) => {
    calls.tool_calls++;
    const content = text(configurable.thread_id, messages.at(-1).tool_calls[0].args.turn, resultSize);
    return { messages: [new ToolMessage({ content, tool_call_id: "c" })] };
  })
  .addEdge(START, "model")
  .addEdge("model", "tool")
  .addConditionalEdges("tool", ({ messages }, { configurable }) => (messages.length < 2 * configurable.turns ? "model" : END))
  .compile({ checkpointer: new SqliteSaver(db) });

async function run({ id, turns }) {
  // By default the next step starts before the last one is stored.
  const options = { configurable: { thread_id: id, turns }, durability: "sync", recursionLimit: 2 * turns + 1 };
  const { messages } = await graph.invoke({ messages: [] }, options);
  return messages.reduce((sum, message) => sum.update(message.content), createHash("sha256")).digest("hex");
}

for await (const line of createInterface({ input: process.stdin })) {
  calls = { model_calls: 0, tool_calls: 0 };
  const answers = await Promise.all(JSON.parse(line).map(run));
  console.log(JSON.stringify({ ...calls, answers }));
}
db.close();

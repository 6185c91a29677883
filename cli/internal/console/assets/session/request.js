// What one request held, and what one compaction cut.
import { fill, h } from "../lib/dom.js";
import { brief, bytes, count, gist, line, plain } from "../lib/format.js";
import { badge } from "../ui/parts.js";
import { code, fields, json } from "../ui/text.js";

/** So many of the newest messages are listed at first. */
const listed = 60;

/** A line that opens, and is drawn only then. @param {string} role @param {Child} name @param {string} text @param {number} size @param {() => Child} draw @param {Child} [flag] */
function part(role, name, text, size, draw, flag) {
  const body = h("div.detail");
  const element = h(`details.part.${role}`, h("summary", h("strong", name), h("span.gist", line(text)), flag, h("span.hint", bytes(size))), body);
  element.addEventListener("toggle", () => element.open && !body.firstChild && fill(body, draw()));
  return element;
}

/** @param {string} text */
const sizeOf = (text) => new Blob([text]).size;

/** @param {string} name @param {string} text */
const textPart = (name, text) => text && part("lead", name, text, sizeOf(text), () => code(text, 60));

/** @param {Message} message @param {number} since messages after this event are new */
function messagePart({ role, content, blocks, tool, outcome, shortened_by, seq }, since) {
  const flags = [seq > since && h("span.tag.new", "new"), !!shortened_by && h("span.tag", "shortened"), outcome && outcome !== "ok" && badge(outcome)];
  if (!blocks) return part(role, tool ?? role, content, sizeOf(content), () => code(content, 60), flags);
  const text = blocks.map((block) => block.text ?? `${block.tool}(${gist(block.arguments)})`).join(" ");
  const draw = () => blocks.map((block) => (block.kind === "call" ? [h("p.hint", `calls ${block.tool}`), fields(block.arguments, 40)] : block.text && code(block.text, 60)));
  return part(role, role, text, sizeOf(blocks.map((block) => block.text ?? plain(block.arguments)).join("")), draw, flags);
}

/** @param {Message[]} messages @param {number} since */
function messageParts(messages, since = Infinity) {
  const earlier = messages.slice(0, -listed);
  const button = h("button.more", count(earlier.length, "earlier message"));
  button.addEventListener("click", () => button.replaceWith(...earlier.map((each) => messagePart(each, since))));
  return [earlier.length > 0 && button, messages.slice(-listed).map((each) => messagePart(each, since))];
}

/** @param {Parts} request @param {number} since the event of the request before */
export function requestView(request, since) {
  const tools = () => request.tools.map((tool) => part("lead", tool.name, tool.description ?? "", sizeOf(plain(tool)), () => [h("p.text", tool.description), json(plain(tool.schema, 2))]));
  return h("div.parts",
    textPart("system", request.system), textPart("environment", request.dynamic), textPart("memory", request.memory),
    request.tools.length > 0 && part("lead", count(request.tools.length, "tool"), request.tools.map((tool) => tool.name).join(", "), sizeOf(plain(request.tools)), tools),
    messageParts(request.messages, since));
}

/** @param {Cut} pass */
export const cutView = (pass) => [
  h("p", `${brief(pass.tokens_before)} to ${brief(pass.tokens_after)} tokens, before turn ${pass.turn} (${pass.reason}).`),
  pass.cut.length > 0 && [h("h3", `Cut ${count(pass.cut.length, "message")}`), h("div.parts", messageParts(pass.cut))],
  pass.shortened.length > 0 && [
    h("h3", `Shortened ${count(pass.shortened.length, "result")}`),
    h("div.parts", pass.shortened.map(({ tool, before, after }) =>
      part("tool", tool, `down to ${bytes(sizeOf(after))} from`, sizeOf(before), () => [h("p.hint", "Before"), code(before), h("p.hint", "After"), code(after)]))),
  ],
  pass.summary && [h("h3", "In their place"), code(pass.summary, 12)],
];

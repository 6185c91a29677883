// Long texts, which show their start until asked for more.
import { fill, h } from "../lib/dom.js";
import { count, isObject, plain } from "../lib/format.js";

/** Each click shows this many times as much, so that megabytes never arrive in the page by accident. */
const growth = 50;

/** Where the first lines of a text end. A long line counts as several. @param {string} text @param {number} lines */
function cutAt(text, lines) {
  let end = 0;
  for (let n = 0; n < lines && end < text.length; n++) end = text.indexOf("\n", end) + 1 || text.length;
  end = Math.min(end, lines * 160);
  return text.length - end < 120 ? text.length : end;
}

/** @param {string} text @param {number} lines @param {(text: string) => Child} draw */
export function folded(text, lines, draw) {
  const box = h("div.folded");
  const show = (/** @type {number} */ most) => {
    const end = cutAt(text, most);
    const left = text.slice(end).trimEnd().split("\n").length;
    const label = left > 1 ? count(left, "more line") : count(text.length - end, "more character");
    fill(box, draw(text.slice(0, end)), end < text.length && h("button.more", { onclick: () => show(most * growth) }, label));
  };
  show(lines);
  return box;
}

/** Text with its spacing kept. @param {string} text */
export const code = (text, lines = 14) => h("div.code", folded(text, lines, (part) => h("pre", part)));

/** Named values, such as a call's arguments. Strings show as themselves, with no escapes. @param {unknown} value */
export function fields(value, lines = 14) {
  if (!isObject(value)) return code(plain(value, 2), lines);
  return h("dl.fields", Object.entries(value).map(([name, each]) => [h("dt", name), h("dd", folded(plain(each, 2), lines, (part) => h("pre", part)))]));
}

const tokens = /("[^"\\\n]*(?:\\.[^"\\\n]*)*"?)(:)?|\b(?:true|false|null)\b|-?\d[\d.e+-]*/g;

/** Indented JSON text, in colour. @param {string} text */
export function json(text, lines = 80) {
  const paint = (/** @type {string} */ part) => {
    if (part.length > 200_000) return h("pre", part);
    const out = [];
    let done = 0;
    for (const match of part.matchAll(tokens)) {
      out.push(part.slice(done, match.index), h(match[2] ? "span.key" : match[1] ? "span.string" : "span.literal", match[0]));
      done = match.index + match[0].length;
    }
    return h("pre", out, part.slice(done));
  };
  return h("div.code.json", folded(text, lines, paint));
}

/** A text with each occurrence of a word marked. @param {string} text @param {string} word @returns {Child} */
export function marked(text, word) {
  if (!word) return text;
  const literal = word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  return text.split(new RegExp(`(${literal})`, "i")).map((part, i) => (i % 2 ? h("mark", part) : part));
}

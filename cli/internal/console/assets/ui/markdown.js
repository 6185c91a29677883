// The Markdown that models write, as elements. HTML stays text, an image is only a link, and a link must be http(s).
import { h } from "../lib/dom.js";

const deepest = 8;
const fence = /^ {0,3}(`{3,}|~{3,})[^`]*$/;
const heading = /^ {0,3}(#{1,6}) +(.*)$/;
const rule = /^ {0,3}([-*_])(?: ?\1){2,80} *$/;
const quote = /^ {0,3}> ?/;
const item = /^( {0,12})([-*+]|\d{1,9}[.)]) +/;

// Each repetition is bounded, so that no text takes more than linear time.
const spans = new RegExp(
  [
    /\\(?<escaped>[\\`*_[\]|#~])/,
    /(?<ticks>`{1,3})(?<code>[^`].{0,500}?)\k<ticks>(?!`)/,
    /\*\*(?<strong>[^\s*].{0,500}?)\*\*/,
    /(?<![\w*])(?<mark>[*_])(?<em>[^\s*_](?:[^*_\n]{0,300}[^\s*_])?)\k<mark>(?![\w*])/,
    /~~(?<struck>[^~\n]{1,300})~~/,
    /!?\[(?<label>[^[\]\n]{1,300})\]\((?<target>https?:\/\/[^\s()]{1,2000})\)/,
    /(?<bare>https?:\/\/[^\s<>()"`]{0,2000}[^\s<>()"`.,;:!?'*])/,
  ]
    .map((part) => part.source)
    .join("|"),
  "g",
);

/** @param {string} href @param {Child} label */
const outside = (href, label) => h("a", { href, title: href, target: "_blank", rel: "noopener noreferrer" }, label);

/** @param {string} text @returns {Child[]} */
function inline(text, depth = 0) {
  if (depth > 3) return [text];
  const out = [];
  let done = 0;
  for (const match of text.matchAll(spans)) {
    const { escaped, code, strong, em, struck, label, target, bare } = match.groups ?? {};
    out.push(text.slice(done, match.index));
    done = match.index + match[0].length;
    if (code) out.push(h("code", code));
    else if (strong) out.push(h("strong", inline(strong, depth + 1)));
    else if (em) out.push(h("em", inline(em, depth + 1)));
    else if (struck) out.push(h("s", struck));
    else if (target || bare) out.push(outside(target ?? bare, label ?? bare));
    else out.push(escaped);
  }
  return [...out, text.slice(done)];
}

/** @param {string} row */
const cells = (row) => row.trim().replace(/^\||\|$/g, "").split(/(?<!\\)\|/).map((cell) => cell.trim());

/** @param {string[]} lines @param {number} at */
const startsTable = (lines, at) => lines[at].includes("|") && !!lines[at + 1]?.includes("|") && cells(lines[at + 1]).every((cell) => /^:?-+:?$/.test(cell));

/** @param {string[]} lines @param {number} depth @returns {Child[]} */
function blocks(lines, depth) {
  if (depth > deepest) return [h("p", lines.join("\n"))];
  const out = [];
  let at = 0;
  const take = (/** @type {(line: string) => unknown} */ belongs) => {
    const from = at;
    while (at < lines.length && belongs(lines[at])) at++;
    return lines.slice(from, at);
  };
  while (at < lines.length) {
    const first = lines[at];
    let found;
    if (!first.trim()) {
      at++;
    } else if ((found = fence.exec(first))) {
      const closing = found[1];
      at++;
      out.push(h("pre", take((line) => !line.trim().startsWith(closing)).join("\n")));
      at++;
    } else if ((found = heading.exec(first))) {
      out.push(h(`h${Math.min(found[1].length + 2, 6)}`, inline(found[2])));
      at++;
    } else if (rule.test(first)) {
      out.push(h("hr"));
      at++;
    } else if (quote.test(first)) {
      out.push(h("blockquote", blocks(take((line) => quote.test(line)).map((line) => line.replace(quote, "")), depth + 1)));
    } else if ((found = item.exec(first))) {
      const start = parseInt(found[2], 10);
      const list = isNaN(start) ? h("ul") : h("ol", { start });
      const inside = " ".repeat(found[1].length + 2);
      while (at < lines.length && (found = item.exec(lines[at])) && isNaN(parseInt(found[2], 10)) === isNaN(start)) {
        const indent = new RegExp(`^ {0,${found[0].length}}`);
        const head = lines[at++].slice(found[0].length);
        const rest = take((line) => !line.trim() || line.startsWith(inside)).map((line) => line.replace(indent, ""));
        list.append(h("li", blocks([head, ...rest], depth + 1)));
      }
      out.push(list);
    } else if (startsTable(lines, at)) {
      at += 2;
      const row = (/** @type {string} */ tag, /** @type {string} */ line) => h("tr", cells(line).map((cell) => h(tag, inline(cell))));
      out.push(h("table", row("th", first), take((line) => line.includes("|")).map((line) => row("td", line))));
    } else {
      at++;
      const rest = take((line) => line.trim() && ![fence, heading, quote, item].some((start) => start.test(line)) && !startsTable(lines, at));
      out.push(h("p", inline([first, ...rest].join("\n"))));
    }
  }
  return out;
}

/** @param {string} text */
export const markdown = (text) => h("div.prose", blocks(text.split(/\r?\n/), 0));

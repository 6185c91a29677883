// Unified diffs, with line numbers and the changed part of a line marked.
import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { folded } from "./text.js";

/** Marks what a line does not share with its counterpart. @param {string} text @param {string | undefined} other @returns {Child} */
function against(text, other) {
  if (other === undefined) return text;
  const most = Math.min(text.length, other.length);
  let head = 0;
  let tail = 0;
  while (head < most && text[head] === other[head]) head++;
  while (tail < most - head && text.at(-1 - tail) === other.at(-1 - tail)) tail++;
  const end = text.length - tail;
  // A mark must not part the two halves of a character.
  if (head + tail < Math.max(text.length, other.length) / 4 || /[\ud800-\udfff]/.test(text)) return text;
  return [text.slice(0, head), end > head && h("mark", text.slice(head, end)), text.slice(end)];
}

/** Pairs the lines of each run of removals with those of an equally long run of additions. @param {string[]} lines */
function counterparts(lines) {
  /** @type {Map<number, string>} */
  const pairs = new Map();
  for (const run of lines.map((line) => (line[0] === "-" || line[0] === "+" ? line[0] : " ")).join("").matchAll(/(-+)(\+*)/g)) {
    const n = run[1].length;
    for (let i = run.index; n === run[2].length && i < run.index + n; i++) pairs.set(i, lines[i + n].slice(1)).set(i + n, lines[i].slice(1));
  }
  return pairs;
}

/** @param {string} patch */
function hunks(patch) {
  const lines = patch.replace(/\n$/, "").split("\n");
  const pairs = counterparts(lines);
  let before = 0;
  let after = 0;
  const rows = lines.map((line, i) => {
    const start = /^@@ -(\d+)\S* \+(\d+)/.exec(line);
    if (start) [before, after] = [+start[1], +start[2]];
    if (start || line[0] === "\\") return h("div.hunk", line);
    const sign = line[0];
    const numbers = { "data-before": sign !== "+" && before++, "data-after": sign !== "-" && after++ };
    return h(sign === "+" ? "div.added" : sign === "-" ? "div.removed" : "div", h("i", numbers), h("span", against(line.slice(1), pairs.get(i))));
  });
  return h("div.hunks", rows);
}

/** @param {{added: number, removed: number}[]} files */
export function tally(files) {
  const sum = (/** @type {"added" | "removed"} */ side) => files.reduce((n, file) => n + file[side], 0);
  return h("span.tally", h("span.good", `+${sum("added")}`), h("span.bad", `−${sum("removed")}`));
}

/** @param {Diff} diff */
export function diffView(diff, lines = 24) {
  const files = diff.files.map((file) =>
    h(
      "section.diff",
      h("header", h("span.path", file.path), file.kind !== "edit" && h("span.tag", file.kind === "create" ? "new" : "deleted"), tally([file])),
      file.patch && folded(file.patch, lines, hunks),
    ),
  );
  const missing = [diff.omitted && `${count(diff.omitted, "more file")} changed.`, diff.truncated && "Part of this diff is left out."].filter(Boolean);
  return h("div.diffs", files, missing.length > 0 && h("p.hint", missing.join(" ")));
}

/** Reads a patch as git writes it, or one of a single text with only "---" and "+++". @param {string} patch @returns {Diff} */
export function parsePatch(patch) {
  const files = patch.split(/^(?=diff --git )/m).filter(Boolean).map((part) => {
    const start = part.search(/^@@ /m);
    const [head, body] = start < 0 ? [part, ""] : [part.slice(0, start), part.slice(start)];
    const named = /^\+\+\+ (?!\/dev\/null)(.*)/m.exec(head) ?? /^--- (.*)/m.exec(head) ?? /^diff --git .* ("?b\/.*)/.exec(head);
    return {
      path: unquoted(named?.[1].replace(/\t$/, "") ?? "").replace(/^[ab]\//, ""),
      kind: /^new file/m.test(head) ? "create" : /^deleted file/m.test(head) ? "delete" : "edit",
      added: body.match(/^\+/gm)?.length ?? 0,
      removed: body.match(/^-/gm)?.length ?? 0,
      patch: body,
    };
  });
  return { files };
}

/** Undoes git's quoting of a path, which gives other bytes than ASCII in octal. @param {string} path */
function unquoted(path) {
  if (!path.startsWith('"')) return path;
  const decode = (/** @type {string} */ run) => new TextDecoder().decode(Uint8Array.from(run.split("\\").slice(1), (octal) => parseInt(octal, 8)));
  return path.slice(1, -1).replace(/((?:\\[0-7]{3})+)|\\(["\\])/g, (_, run, literal) => literal ?? decode(run));
}

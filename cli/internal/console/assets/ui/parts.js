// The small parts that every page uses.
import { h } from "../lib/dom.js";
import { date, relative } from "../lib/format.js";
import { icon } from "./icon.js";

/** @type {Record<string, Tone>} */
const tones = {
  completed: "good", ok: "good", approved: "good", changed: "good",
  running: "busy", info: "busy",
  waiting: "warn", warning: "warn", unknown: "warn", interrupted: "warn", refused: "warn", skipped: "warn", draining: "warn",
  failed: "bad", error: "bad", denied: "bad", critical: "bad", damaged: "bad",
};

/** The colour of a status, an outcome or a severity. @param {string | undefined} word @returns {Tone} */
export const tone = (word = "") => (Object.hasOwn(tones, word) ? tones[word] : "quiet");

/** A session's status, or what has become of its log. @param {Session} s */
export const statusOf = (s) => (s.erased ? "erased" : s.damage ? "damaged" : s.status || s.kind);

/** @param {string} word */
export const badge = (word) => h(`span.badge.${tone(word)}`, word);

/** @param {string} word */
export const dot = (word) => h(`span.dot.${tone(word)}`, { role: "img", "aria-label": word, title: word });

/** @param {string} time */
export const ago = (time) => h("time.ago", { datetime: time, title: date(time) }, relative(time));

setInterval(() => {
  for (const time of document.querySelectorAll("time.ago")) time.textContent = relative(time.getAttribute("datetime") ?? "");
}, 15_000);

/** @param {import("./icon.js").IconName} name @param {string} label @param {() => unknown} onclick */
export const iconButton = (name, label, onclick) => h("button.plain", { type: "button", title: label, "aria-label": label, onclick }, icon(name));

/** @param {string} label @param {(text: string) => void} changed */
export function searchBox(label, changed, value = "") {
  const input = h("input", { type: "search", placeholder: label, "aria-label": label, value, maxlength: 250, spellcheck: "false" });
  input.addEventListener("input", () => changed(input.value.trim()));
  return { input, element: h("label.search", icon("search"), input, h("kbd", "/")) };
}

/** One choice among a few. @template {string} V
 * @param {string} label @param {[V, string][]} choices @param {V} chosen @param {(value: V) => void} changed */
export function segments(label, choices, chosen, changed) {
  const buttons = choices.map(([value, text]) => {
    const onclick = () => {
      for (const other of buttons) other.setAttribute("aria-pressed", String(other === button));
      changed(value);
    };
    const button = h("button", { type: "button", "aria-pressed": String(value === chosen), onclick }, text);
    return button;
  });
  return h("div.segments", { role: "group", "aria-label": label }, buttons);
}

/** @param {string} label @param {HTMLElement} control */
export const field = (label, control) => h("label.field", h("span", label), control);

/** Labelled values. Those with no value are left out. @param {[string, Child][]} pairs */
export const facts = (pairs) => h("dl.facts", pairs.map(([name, value]) => (value || value === 0) && [h("dt", name), h("dd", value)]));

/** @param {string} label @param {Child} value @param {Child} [note] */
export const stat = (label, value, note) => h("div.stat", h("span", label), h("strong", value), h("small", note));

/** @param {number} part @param {number} whole @param {string} label */
export function meter(part, whole, label) {
  const share = Math.min(1, part / whole || 0);
  const attributes = { role: "meter", "aria-label": label, "aria-valuenow": Math.round(share * 100) };
  return h(`div.meter.${share > 0.8 ? "warn" : "busy"}`, attributes, h("i", { style: { width: `${share * 100}%` } }));
}

/** A table. Each column is a heading and its classes: "num" aligns right, and "wide" is left out on a phone.
 * @param {[string, string?][]} columns @param {Child[][]} rows */
export function table(columns, rows) {
  const cell = (/** @type {string} */ tag, /** @type {Child} */ content, /** @type {number} */ i) => h(`${tag}.${columns[i][1] ?? ""}`, content);
  return h("table.grid", h("thead", h("tr", columns.map(([title], i) => cell("th", title, i)))), h("tbody", rows.map((row) => h("tr", row.map((content, i) => cell("td", content, i))))));
}

/** @param {Child} title @param {...Child} content */
export const section = (title, ...content) => h("section.section", h("h2", title), content);

/** @param {Tone} colour @param {...Child} content */
export const notice = (colour, ...content) => h(`div.notice.${colour}`, icon(colour === "good" ? "check" : colour === "bad" || colour === "warn" ? "alert" : "info"), h("div", content));

/** What a page shows when it has nothing: why, and what to do about it.
 * @param {import("./icon.js").IconName} name @param {string} title @param {...Child} advice */
export const empty = (name, title, ...advice) => h("div.empty", icon(name), h("h2", title), advice.map((each) => (typeof each === "string" ? h("p", each) : each)));

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** @param {unknown} error @param {() => unknown} retry */
export const failed = (error, retry) => empty("alert", "This could not be loaded", messageOf(error), h("button", { onclick: retry }, "Try again"));

export const loading = () => h("div.loading", { role: "status" }, "Loading…");

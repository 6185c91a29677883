// Numbers, times and calls, as people read them.

const whole = new Intl.NumberFormat("en");
const clockFormat = new Intl.DateTimeFormat(undefined, { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" });
const dateFormat = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium", hourCycle: "h23" });

/** @param {number} n */
export const number = (n) => whole.format(n);

/** "1 turn" or "2 turns". @param {number} n @param {string} noun */
export const count = (n, noun, plural = `${noun}s`) => `${number(n)} ${n === 1 ? noun : plural}`;

/** @param {number} n */
const rounded = (n) => String(n < 100 ? +n.toFixed(1) : Math.round(n));

/** 950, 12.4k or 1.2M. @param {number} n */
export const brief = (n) => (n < 1000 ? String(Math.round(n)) : n < 999_500 ? `${rounded(n / 1e3)}k` : `${rounded(n / 1e6)}M`);

/** @param {number} n */
export const bytes = (n) => (n < 1024 ? `${n} B` : n < 1 << 20 ? `${rounded(n / 1024)} KiB` : `${rounded(n / (1 << 20))} MiB`);

/** A price that is not known is a dash, and never zero. @param {number | null | undefined} usd */
export function dollars(usd) {
  if (usd === null || usd === undefined) return "–";
  if (usd > 0 && usd < 0.0001) return "<$0.0001";
  return `$${usd.toFixed(usd === 0 || usd >= 0.1 ? 2 : 4)}`;
}

/** @param {number} ms */
export function duration(ms) {
  if (ms < 1) return ms > 0 ? "<1 ms" : "0 ms";
  if (ms < 999.5) return `${Math.round(ms)} ms`;
  if (ms < 59_950) return `${rounded(ms / 1000)} s`;
  const s = Math.round(ms / 1000);
  if (s < 3600) return `${Math.floor(s / 60)} min${s % 60 ? ` ${s % 60} s` : ""}`;
  return s < 172_800 ? `${rounded(s / 3600)} h` : `${rounded(s / 86_400)} days`;
}

/** @param {string} time */
export const clock = (time) => clockFormat.format(new Date(time));

/** @param {string} time */
export const date = (time) => dateFormat.format(new Date(time));

/** "5 min ago" or "in 2 h". @param {string} time */
export function relative(time) {
  const ahead = (Date.parse(time) - Date.now()) / 1000;
  const s = Math.abs(ahead);
  if (s < 45) return ahead > 5 ? "in under a minute" : "just now";
  const span = s < 3570 ? `${Math.round(s / 60)} min` : s < 84_600 ? `${Math.round(s / 3600)} h` : count(Math.round(s / 86_400), "day");
  return ahead > 0 ? `in ${span}` : `${span} ago`;
}

/** The start of a text, on one line. @param {string | undefined} text */
export function line(text = "", most = 240) {
  const flat = text.slice(0, most * 4).replace(/\s+/g, " ").trim();
  return flat.length > most ? `${flat.slice(0, most)}…` : flat;
}

/** A JSON value as text, and a string as itself. @param {unknown} value */
export const plain = (value, indent = 0) => (typeof value === "string" ? value : (JSON.stringify(value, null, indent) ?? ""));

/** @param {unknown} value @returns {value is Record<string, unknown>} */
export const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

/** The arguments that tell most about a call, or else all of them. @param {unknown} args */
export function gist(args) {
  if (!isObject(args)) return line(plain(args));
  for (const keys of [["command", "url", "query", "pattern", "path", "file_path", "filePath"], ["name"], ["prompt"]]) {
    const found = keys.map((key) => args[key]).filter((value) => typeof value === "string");
    if (found.length) return line(found.join(" "));
  }
  return Object.keys(args).length ? line(plain(args)) : "";
}

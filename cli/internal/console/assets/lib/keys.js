// Keyboard shortcuts. The help lists those that are bound, so it cannot fall behind.

/** @type {Set<{title: string, keys: Shortcut[]}>} */
export const groups = new Set();

/** Binds keys until the signal aborts. "g s" is one key after another.
 * @param {string} title @param {AbortSignal} signal @param {Shortcut[]} keys */
export function bind(title, signal, keys) {
  const group = { title, keys };
  groups.add(group);
  signal.addEventListener("abort", () => groups.delete(group));
}

let before = { key: "", at: 0 };

addEventListener("keydown", (event) => {
  const target = event.target;
  if (event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented || event.key === "Shift") return;
  if (!(target instanceof HTMLElement) || document.querySelector("dialog[open]")) return;
  if (target.matches("textarea, select, input:not([type=range], [type=checkbox], [type=radio])")) {
    if (event.key === "Escape") target.blur();
    return;
  }
  // These keys already mean something on a control.
  if (/^(Enter| |Arrow.*|Home|End)$/.test(event.key) && target.matches("a, button, summary, input")) return;
  const all = [...groups].reverse().flatMap((group) => group.keys);
  const find = (/** @type {string} */ pressed) => all.find(([keys]) => keys.includes(pressed));
  const found = (event.timeStamp - before.at < 1500 && find(`${before.key} ${event.key}`)) || find(event.key);
  before = { key: found ? "" : event.key, at: event.timeStamp };
  if (!found) return;
  event.preventDefault();
  found[2]();
});

// Dialogs, brief messages, and buttons that do something.
import { request } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { whileDisabled } from "./misclick.js";
import { iconButton, messageOf } from "./parts.js";

/** Opens a modal dialog in place of any other. Escape or a change of page closes it. @param {string} title @param {...Child} content */
export function dialog(title, ...content) {
  /** @type {() => void} */
  const close = () => element.close();
  const element = h("dialog", { "aria-label": title }, h("header", h("h2", title), iconButton("cross", "Close", close)), content);
  addEventListener("hashchange", close);
  element.addEventListener("close", () => {
    removeEventListener("hashchange", close);
    element.remove();
  });
  /** @type {HTMLDialogElement | null} */ (document.querySelector("dialog[open]"))?.close();
  document.body.append(element);
  element.showModal();
  return element;
}

const toasts = h("div.toasts", { role: "status" });
document.body.append(toasts);

/** @param {string} text */
export function toast(text, bad = false) {
  const element = h(bad ? "div.toast.bad" : "div.toast", text);
  element.addEventListener("click", () => element.remove());
  toasts.append(element);
  setTimeout(() => element.remove(), bad ? 12_000 : 4000);
}

/** A button whose work takes time, and which a double click starts once. @param {`button${string}`} selector @param {Child} label @param {() => Promise<unknown>} work */
export function action(selector, label, work) {
  const onclick = () => whileDisabled(button, work).catch((error) => toast(messageOf(error), true));
  const button = /** @type {HTMLButtonElement} */ (h(selector, { type: "button", onclick }, label));
  return button;
}

/** @param {string} text @param {string} what */
export async function copy(text, what) {
  try {
    await navigator.clipboard.writeText(text);
    toast(`Copied ${what}`);
  } catch {
    // Browsers keep the clipboard from pages that are neither local nor HTTPS.
    const field = h("textarea", { readonly: true, rows: 4, "aria-label": what });
    field.value = text;
    dialog(`Copy ${what}`, h("form", field));
    field.select();
  }
}

/** Saves an answer of the API as a file. It is never read as text, which would alter bytes that are not UTF-8.
 * @param {string} path @param {string} name */
export async function download(path, name) {
  const content = await (await request(path)).blob();
  // This type keeps a browser from ever showing the content as a page of this origin.
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

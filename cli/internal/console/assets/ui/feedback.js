// Dialogs, brief messages, and buttons that do something.
import { h } from "../lib/dom.js";
import { iconButton, messageOf } from "./parts.js";

/** Opens a modal dialog, which Escape or a change of page closes. @param {string} title @param {...Child} content */
export function dialog(title, ...content) {
  /** @type {() => void} */
  const close = () => element.close();
  const element = h("dialog", { "aria-label": title }, h("header", h("h2", title), iconButton("cross", "Close", close)), content);
  addEventListener("hashchange", close);
  element.addEventListener("close", () => {
    removeEventListener("hashchange", close);
    element.remove();
  });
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

/** Does work with its button disabled, so that a double click does it once.
 * @param {HTMLButtonElement} button @param {() => Promise<unknown>} work @param {(message: string) => void} report a failure */
export async function busy(button, work, report = (message) => toast(message, true)) {
  if (button.disabled) return;
  button.disabled = true;
  try {
    await work();
  } catch (error) {
    report(messageOf(error));
  } finally {
    button.disabled = false;
  }
}

/** @param {`button${string}`} selector @param {Child} label @param {() => Promise<unknown>} work */
export function action(selector, label, work) {
  const button = /** @type {HTMLButtonElement} */ (h(selector, { type: "button", onclick: () => busy(button, work) }, label));
  return button;
}

/** A dialog with a form, which stays open and says why if its work fails.
 * @param {string} title @param {string} verb @param {Child} content @param {() => Promise<unknown>} work */
export function ask(title, verb, content, work) {
  const problem = h("p.problem", { role: "alert" });
  const submit = h("button.primary", verb);
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    busy(submit, () => work().then(() => element.close()), (message) => (problem.textContent = message));
  };
  const element = dialog(title, h("form", { onsubmit }, content, problem, h("footer", h("button", { type: "button", onclick: () => element.close() }, "Cancel"), submit)));
  /** @type {HTMLElement | null} */ (element.querySelector("textarea, input"))?.focus();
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

/** @param {BlobPart} content @param {string} name */
export function download(content, name) {
  // This type keeps a browser from ever showing the content as a page of this origin.
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// The controls that change something. Only they are handed `post`, and each has a name: the browser test finds
// the names in the source, and fails unless it has clicked each control twice.
import { h } from "../lib/dom.js";
import { tabValue } from "../lib/stored.js";
import { action, dialog, toast } from "./feedback.js";
import { endPause, whileDisabled } from "./misclick.js";
import { messageOf } from "./parts.js";
import { post } from "./post.js";

/** @typedef {(send: typeof post) => Promise<unknown>} Work */

/** @param {string} name @param {`button${string}`} selector @param {Child} label @param {Work} work */
export function commandButton(name, selector, label, work) {
  const button = action(selector, label, () => work(post));
  button.dataset.command = name;
  return button;
}

/** Fills a form with what was typed into it before, and keeps what is typed from now on. @param {HTMLFormElement} form @param {string} name */
function keepDraft(form, name) {
  const draft = tabValue(`draft.${name}`);
  const controls = [.../** @type {NodeListOf<HTMLInputElement>} */ (form.querySelectorAll("input, textarea, select"))];
  /** @type {string[]} */
  const values = JSON.parse(draft.get() || "[]");
  controls.forEach((control, i) => (control.value = values[i] ?? control.value));
  form.addEventListener("input", () => draft.set(JSON.stringify(controls.map((control) => control.value))));
  return { discard: () => draft.set("") };
}

/**
 * A dialog with a form, which stays open and says why if its work fails. What is typed is kept until the work succeeds.
 * @param {string} name
 * @param {{title: string, verb: string, content: Child, about?: string}} form `about` sets its draft apart from others of the same name
 * @param {Work} work
 */
export function commandDialog(name, { title, verb, content, about = "" }, work) {
  const problem = h("p.problem", { role: "alert" });
  const submit = h("button.primary", { "data-command": name }, verb);
  const form = h("form", content, problem, h("footer", h("button", { type: "button", onclick: () => element.close() }, "Cancel"), submit));
  const draft = keepDraft(form, `${name}.${about}`);
  const element = dialog(title, form);
  // Whoever types into the form has seen it, and may press Enter at once.
  form.addEventListener("input", () => endPause(submit));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    whileDisabled(submit, async () => {
      problem.textContent = "";
      try {
        await work(post);
        draft.discard();
        element.close();
      } catch (error) {
        if (element.open) problem.textContent = messageOf(error);
        else toast(messageOf(error), true);
      }
    });
  });
  /** @type {HTMLElement | null} */ (form.querySelector("textarea, input"))?.focus();
}

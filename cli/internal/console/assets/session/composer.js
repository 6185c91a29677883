// The box for writing to a session. A text stays in it, or in the tab's storage, until the server has confirmed it.
import { at } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { line } from "../lib/format.js";
import { bind } from "../lib/keys.js";
import { tabValue } from "../lib/stored.js";
import { toast } from "../ui/feedback.js";
import { icon } from "../ui/icon.js";
import { messageOf } from "../ui/parts.js";
import { post, unanswered } from "../ui/post.js";

/**
 * Splits off a message that came back into the box and may have arrived after all, so that it goes under its own key again.
 * @param {string} text @param {string} path
 */
function messagesIn(text, path) {
  const doubtful = unanswered(path)?.body.text;
  if (typeof doubtful !== "string" || !text.startsWith(`${doubtful}\n`)) return [text];
  return [doubtful, text.slice(doubtful.length + 1)];
}

/** @param {string} id */
function build(id) {
  const path = at`/sessions/${id}/messages`;
  const draft = tabValue(`draft.message.${id}`);
  const input = h("textarea", { rows: 1, "aria-label": "Message" });
  const progress = h("p.hint.sending", { role: "status" });
  const form = h("form.composer", progress, input, h("button.primary", { "aria-label": "Send", title: "Send (Enter)" }, icon("send")));
  /** The messages that have left the box and are not confirmed yet, in order. @type {string[]} */
  let queue = [];

  const unconfirmed = () => [...queue, input.value].filter(Boolean).join("\n");
  function changed() {
    draft.set(unconfirmed());
    fill(progress, queue.length > 0 && `Sending: ${line(queue.join(" "), 120)}`);
  }
  async function sendQueue() {
    try {
      while (queue.length) {
        await post(path, { text: queue[0] });
        queue.shift();
        changed();
      }
    } catch (error) {
      input.value = unconfirmed();
      queue = [];
      changed();
      toast(messageOf(error), true);
    }
  }

  input.value = draft.get();
  input.addEventListener("input", changed);
  input.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    form.requestSubmit();
  });
  // The box is emptied at once, so the user can go on typing and a second click has nothing to send.
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const idle = !queue.length;
    const messages = idle ? messagesIn(input.value, path) : [input.value];
    queue.push(...messages.filter((text) => text.trim()));
    input.value = "";
    changed();
    if (idle) sendQueue();
  });
  return { form, input };
}

/** A session's box outlives its page, so that a send which fails after the user has left still has a box to come back to.
 * @type {Map<string, ReturnType<typeof build>>} */
const boxes = new Map();

/** @param {import("./page.js").View} view */
export function composer(view) {
  const id = view.session.session;
  const box = boxes.get(id) ?? build(id);
  boxes.set(id, box);
  const hint = () => (box.input.placeholder = view.session.status === "running" ? "Steer the run" : "Send a message");
  view.changed(hint);
  hint();
  bind("Timeline", view.signal, [[["m"], "Write a message", () => box.input.focus()]]);
  return box.form;
}

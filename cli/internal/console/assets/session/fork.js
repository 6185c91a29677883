// Branching a session.
import { at } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { sessionLink } from "../lib/route.js";
import { commandDialog } from "../ui/command.js";
import { field } from "../ui/parts.js";

/** @param {string} id @param {{turn?: number, at?: number}} moment @param {string} where in words */
export function fork(id, moment, where) {
  const name = h("input", { placeholder: "a random one", pattern: "[A-Za-z0-9_\\-]{1,64}", title: "Letters, digits, hyphens and underscores" });
  const model = h("input", { placeholder: "the same" });
  const note = h("p.hint", "The fork gets a tree of its own, with the files as they were then. Nothing runs until you resume it or send it a message.");
  const content = [note, h("div.pair", field("New session's id", name), field("Model", model))];
  commandDialog("fork", { title: `Fork from ${where}`, verb: "Fork", content, about: id }, async (post) => {
    /** @type {Session} */
    const made = await post(at`/sessions/${id}/fork`, { ...moment, session: name.value, model: model.value.trim() });
    location.hash = sessionLink(made.session);
  });
}

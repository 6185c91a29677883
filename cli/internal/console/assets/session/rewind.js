// A rewind: its preview, and then exactly that.
import { at, get, isDefinite } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { commandDialog } from "../ui/command.js";
import { toast } from "../ui/feedback.js";
import { loading, messageOf, notice, segments, table } from "../ui/parts.js";

/** @param {Preview} preview */
const draw = (preview) => [
  preview.scope !== "files" && h("p", "The conversation goes back too. The log keeps all that is taken back."),
  preview.later_prompts && notice("warn", h("strong", "These later prompts go back too, with their answers:"), h("ul", preview.later_prompts.map((prompt) => h("li", prompt)))),
  preview.files.some((file) => file.doubtful) && notice("warn", h("strong", "It is not known who changed these during a call, so the changes may be yours:"),
    h("ul", preview.files.filter((file) => file.doubtful).map((file) => h("li", h("code", file.path))))),
  preview.files.some((file) => file.partial) && notice("warn", h("strong", "You or another program changed these during a call. They go back to that version, which has an earlier change of the agent's:"),
    h("ul", preview.files.filter((file) => file.partial).map((file) => h("li", h("code", file.path))))),
  preview.files.length > 0
    ? table([["File"], ["Will be", "num"]], preview.files.map((file) => [h("code", file.path), file.action === "delete" ? h("span.bad", "deleted") : "restored"]))
    : h("p", "No file changes."),
  preview.unsafe_files.length > 0 && notice("warn", h("strong", "These are left as they are:"), h("ul", preview.unsafe_files.map((file) => h("li", h("code", file.path), `: ${file.reason}`)))),
  preview.not_covered.length > 0 && h("p.hint", `Not taken back: ${preview.not_covered.join("; ")}.`),
];

/** @param {string} id @param {string} [to] the first checkpoint to take back; without it, the last run that changed files */
export function rewind(id, to) {
  const body = h("div.stack");
  /** @type {Preview | undefined} */
  let shown;
  let [scope, asked] = ["both", 0];
  async function preview() {
    const mine = ++asked;
    shown = undefined;
    fill(body, loading());
    /** @type {Preview | string} */
    const answer = await get(at`/sessions/${id}/rewind`, { to, scope }).catch(messageOf);
    if (mine !== asked) return;
    fill(body, typeof answer === "string" ? notice("bad", answer) : draw((shown = answer)));
  }
  const scopes = segments("What goes back", [["both", "Files and conversation"], ["files", "Files"], ["conversation", "Conversation"]], scope, (chosen) => {
    scope = chosen;
    preview();
  });
  const title = to ? `Rewind to before ${to}` : "Undo the last run";
  commandDialog("rewind", { title, verb: "Rewind", content: [scopes, body] }, async (post) => {
    if (!shown) throw new Error("There is no preview to apply.");
    const { preview_token, unsafe_files, files } = shown;
    await post(at`/sessions/${id}/rewind`, { preview_token, skip_unsafe: unsafe_files.length > 0 }).catch((error) => {
      // After a lost answer the rewind may have happened, and a new preview would be of the run before it.
      if (isDefinite(error)) preview();
      throw error;
    });
    toast(`Rewound ${count(files.length, "file")}. The rewind is a checkpoint too, so it can be taken back.`);
  });
  preview();
}

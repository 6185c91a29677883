// A call that waits for an answer, whole, with the buttons that give one.
import { at, post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { server } from "../lib/live.js";
import { eventLink, sessionLink } from "../lib/route.js";
import { diffView } from "./diff.js";
import { action, ask, toast } from "./feedback.js";
import { icon, toolIcon } from "./icon.js";
import { ago, field } from "./parts.js";
import { fields } from "./text.js";

/** Nothing in it is folded away, since what is not seen would be approved too. @param {Approval} approval @param {string} [within] the session on show */
export function approvalCard(approval, within) {
  const answer = async (/** @type {string} */ verb, /** @type {object} */ body) => {
    await post(at`/sessions/${approval.session}/approvals/${approval.approval_id}/${verb}`, body);
    toast(verb === "deny" ? "Denied" : "Approved");
  };
  const deny = () => {
    const reason = h("input", { maxlength: 2000, placeholder: "Optional: what to do instead" });
    ask(`Deny ${approval.tool}`, "Deny", field("Reason, for the model", reason), () => answer("deny", { reason: reason.value }));
  };
  const call = fields(approval.arguments, Infinity);
  const whole = approval.diff && !approval.diff.truncated && !approval.diff.omitted;
  const asker = approval.session !== within && h("a", { href: within ? sessionLink(approval.session) : eventLink(approval.session, approval.seq) }, h("code", approval.session));
  return h("section.approval", { "aria-label": `Approval of ${approval.tool}` },
    h("header", toolIcon(approval.tool), h("strong", approval.tool), h("span", "needs approval"), asker, h("span.hint.wide", approval.reason ?? approval.rule), ago(approval.time)),
    h("div.body", { tabindex: 0 }, approval.diff && diffView(approval.diff, Infinity), whole ? h("details.plain", h("summary", "Arguments"), call) : call),
    !server.read_only && h("footer",
      action("button.primary", [icon("check"), "Approve"], () => answer("approve", {})),
      approval.always && action("button", "Always in this session", () => answer("approve", { always: true })),
      h("button", { onclick: deny }, "Deny…"),
      approval.always && h("span.hint", "Always allows ", h("code", approval.always.join(", ")))));
}

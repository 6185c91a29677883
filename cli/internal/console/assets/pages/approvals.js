// Every call of the namespace that waits for an answer.
import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { watch } from "../lib/live.js";
import { approvalCard } from "../ui/approval.js";
import { load } from "../ui/load.js";
import { empty } from "../ui/parts.js";

/** @type {Page} */
export function approvalsPage(_, signal) {
  const list = h("div.stack");
  const draw = (/** @type {{approvals: Approval[]}} */ { approvals }) =>
    approvals.length ? approvals.map((each) => approvalCard(each)) : empty("check", "Nothing waits for an answer", "A call that needs an approval shows here at once.");
  watch(signal, load(list, signal, () => get("/approvals", {}, signal), draw));
  return h("div.page", h("header.top", h("h1", "Approvals")), list);
}

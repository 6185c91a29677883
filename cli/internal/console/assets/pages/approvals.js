// Every call of the namespace that waits for an answer.
import { arrange, h } from "../lib/dom.js";
import { watch } from "../lib/live.js";
import { approvalCards } from "../ui/approval.js";
import { refresher } from "../ui/load.js";
import { empty } from "../ui/parts.js";
import { allOpen } from "../ui/question.js";

/** @type {Page} */
export function approvalsPage(_, signal) {
  const list = h("div.stack");
  const cardsOf = approvalCards();
  const none = empty("check", "Nothing waits for an answer", "A call that needs an approval or an answer shows here at once.");
  const refresh = refresher(list, signal, async () => {
    const cards = cardsOf(await allOpen(signal));
    arrange(list, cards.length ? cards : [none]);
  }, 300);
  watch(signal, refresh);
  refresh();
  return h("div.page", h("header.top", h("h1", "Approvals")), list);
}

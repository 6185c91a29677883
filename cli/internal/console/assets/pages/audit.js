// The state of the hash chains.
import { get } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { clock, count, number } from "../lib/format.js";
import { serial } from "../lib/pace.js";
import { eventLink } from "../lib/route.js";
import { action } from "../ui/feedback.js";
import { ago, loading, messageOf, notice, section, stat, table } from "../ui/parts.js";

/** @param {Verified} found */
const draw = (found) => [
  found.ok
    ? notice("good", h("strong", "Every chain and blob is sound."), ` Checked at ${clock(new Date().toISOString())}.`)
    : notice("bad", h("strong", `There is damage in ${count(found.faults.length, "session")}.`), " Keep this copy as evidence, and restore from another."),
  h("div.stats", stat("Sessions", number(found.sessions)), stat("Commits", number(found.commits)), stat("Events", number(found.events)), stat("Erased", number(found.erased.length))),
  !found.ok && section("Damage", table([["Session"], ["Event", "num"], ["What is wrong"]],
    found.faults.map((fault) => [h("a", { href: eventLink(fault.session, Math.max(1, fault.seq - 1)) }, fault.session), fault.seq, `${fault.kind}: ${fault.message}`]))),
  found.erased.length > 0 && section("Erased", table([["Session"], ["By"], ["When", "num"]], found.erased.slice(0, 200).map((e) => [h("code", e.session), e.actor, ago(e.time)]))),
  h("p.hint", "A chain shows a commit that was changed, added or removed before its end. A cut end, a missing session or a full rewrite shows only against a seal: ", h("code", "spool audit verify --seal FILE"), "."),
];

/** @type {Page} */
export function auditPage(_, signal) {
  const body = h("div.stack");
  // A verdict holds only for the check that gave it, so the last one goes as soon as another check starts.
  const verify = serial(async () => {
    fill(body, loading());
    try {
      fill(body, draw(await get("/verify", {}, signal)));
    } catch (error) {
      fill(body, notice("bad", h("strong", "The check could not be made."), ` ${messageOf(error)}`));
    }
  }, signal);
  verify();
  return h("div.page", h("header.top", h("h1", "Audit"), action("button", "Check again", verify)), body);
}

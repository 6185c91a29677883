// The tree of children, and a workflow's phases, as a chart over time.
import { at, get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { brief, count, dollars, duration, line } from "../lib/format.js";
import { every } from "../lib/pace.js";
import { eventLink, sessionLink } from "../lib/route.js";
import { load } from "../ui/load.js";
import { dot, empty, section, tone } from "../ui/parts.js";
import { code } from "../ui/text.js";

/** @param {Member[]} members @returns {Member[]} */
const flat = (members) => members.flatMap((member) => [member, ...flat(member.children ?? [])]);

/** @param {string} id @param {Tree} tree @param {number} now */
function chart(id, tree, now) {
  const time = (/** @type {string | undefined} */ text) => (text ? Date.parse(text) : now);
  const everyone = flat(tree.children);
  const start = Math.min(...tree.children.map((member) => time(member.called)));
  const span = Math.max(1, everyone.reduce((end, member) => Math.max(end, time(member.ended)), start) - start);
  /** @param {string} kind @param {number} from @param {number} to */
  const bar = (kind, from, to) => h(`i.${kind}`, { style: { left: `${((from - start) / span) * 100}%`, width: `${((to - from) / span) * 100}%` } });

  /** @param {Member} m @param {string} parent @returns {Child} */
  const lane = (m, parent, depth = 0) => [
    h("a.lane", { href: m.session ? sessionLink(m.session) : eventLink(parent, m.seq), title: m.error?.message ?? m.label },
      h("span.label", { style: { "--depth": String(depth) } }, dot(m.status), h("span", line(m.label)), m.reused && h("span.tag", "reused")),
      h("span.track", bar("queued", time(m.called), time(m.started ?? m.ended)), m.started && bar(tone(m.status), time(m.started), time(m.ended))),
      h("span.num", m.started ? duration(time(m.ended) - time(m.started)) : m.status),
      h("span.num.wide", m.cost_usd ? dollars(m.cost_usd) : `${brief(m.usage.input_tokens + m.usage.output_tokens)} tokens`)),
    m.children?.map((below) => lane(below, m.session ?? parent, depth + 1)),
  ];
  const lanes = (/** @type {string | undefined} */ phase) => tree.children.filter((m) => m.phase === phase).map((m) => lane(m, id));
  const phases = tree.phases.map(({ title, started, ended }) => [
    h("div.lane.phase", h("span.label", h("span", title)), h("span.track", started && bar("span", time(started), time(ended))), h("span.num", started ? duration(time(ended) - time(started)) : "not yet"), h("span.wide")),
    lanes(title),
  ]);
  const counts = ["running", "waiting", "queued", "completed", "failed", "cancelled"].map((status) => {
    const n = everyone.filter((m) => m.status === status).length;
    return n > 0 && h("span", dot(status), ` ${n} ${status}`);
  });
  const axis = h("span.axis", [0, 1, 2, 3, 4].map((i) => h(i % 2 ? "span.wide" : "span", duration((span * i) / 4))));
  return [h("div.top", h("h2", count(everyone.length, "agent")), h("p.vitals", counts)), h("div.gantt", h("div.lane", h("span"), axis, h("span"), h("span.wide")), lanes(undefined), phases)];
}

/** @param {import("./page.js").View} view */
export function agentsTab(view) {
  const id = view.session.session;
  const page = h("div.page");
  let live = false;
  const ask = async () => {
    /** @type {Tree} */
    const tree = await get(at`/sessions/${id}/tree`, {}, view.signal);
    live = flat(tree.children).some((member) => !member.ended);
    return { tree, now: live ? Date.now() : 0 };
  };
  const refresh = load(page, view.signal, ask, ({ tree, now }) => [
    tree.children.length ? chart(id, tree, now) : empty("tree", "No children", "The agents and workflows that this session starts show here, over time."),
    tree.log.length > 0 && section("Log", code(tree.log.join("\n"), 30)),
  ], 500);
  view.changed(refresh);
  every(2000, view.signal, () => live && refresh());
  return page;
}

// The ingestion sources, with their last and next pulls.
import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { every } from "../lib/pace.js";
import { sessionLink } from "../lib/route.js";
import { load } from "../ui/load.js";
import { ago, badge, empty, table } from "../ui/parts.js";

/** @param {Source} s */
function row(s) {
  const problem = s.damage ?? (s.last_pull?.error && `${s.last_pull.error.message} (${count(s.failures, "failure")} in a row)`);
  return [
    [h("a", { href: sessionLink(s.session) }, s.title || s.session), h("small", s.source), problem && h("small.bad", problem)],
    s.index, s.cadence.expression || s.cadence.kind, number(s.records),
    s.damage ? badge("damaged") : s.last_pull ? [badge(s.last_pull.outcome), h("small", ago(s.last_pull.time))] : "never",
    s.next_pull ? ago(s.next_pull) : `due in pool ${s.pool}`,
  ];
}

/** @param {{sources: Source[]}} answer */
const draw = ({ sources }) =>
  sources.length
    ? table([["Source"], ["Index", "wide"], ["Cadence", "wide"], ["Records", "num"], ["Last pull"], ["Next pull", "num.wide"]], sources.map(row))
    : empty("source", "No sources", h("p", "A source pulls records on a schedule, for agents to search. Add one with ", h("code", "spool source add FILE"), "."));

/** @type {Page} */
export function sourcesPage(_, signal) {
  const body = h("div");
  every(5000, signal, load(body, signal, () => get("/sources", {}, signal), draw));
  return h("div.page", h("header.top", h("h1", "Sources")), body);
}

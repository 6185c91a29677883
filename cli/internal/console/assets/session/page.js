// One session: what it is and what can be done to it, above one of its tabs.
import { at, get, post } from "../lib/api.js";
import { fill, h, redraw } from "../lib/dom.js";
import { brief, count, dollars, line, number } from "../lib/format.js";
import { bind } from "../lib/keys.js";
import { server, watch } from "../lib/live.js";
import { every, serial } from "../lib/pace.js";
import { eventLink, sessionLink } from "../lib/route.js";
import { action, dialog } from "../ui/feedback.js";
import { icon } from "../ui/icon.js";
import { ago, badge, empty, facts, failed, loading, meter, notice, statusOf } from "../ui/parts.js";
import { agentsTab } from "./agents.js";
import { changesTab } from "./changes.js";
import { contextTab } from "./context.js";
import { fork } from "./fork.js";
import { outputsTab } from "./outputs.js";
import { timelineTab } from "./timeline.js";

/**
 * What a tab is given. `session` is kept up to date, and `changed` is called back when it or one below it has changed.
 * @typedef {{session: Session, query: URLSearchParams, signal: AbortSignal, changed(back: () => unknown): void}} View
 */

/** @type {{name: string, title: string, kinds: string[], draw(view: View): HTMLElement}[]} */
const tabs = [
  { name: "", title: "Timeline", kinds: ["agent", "workflow", "source"], draw: timelineTab },
  { name: "context", title: "Context", kinds: ["agent"], draw: contextTab },
  { name: "changes", title: "Changes", kinds: ["agent", "workflow"], draw: changesTab },
  { name: "agents", title: "Agents", kinds: ["agent", "workflow"], draw: agentsTab },
  { name: "outputs", title: "Outputs", kinds: ["agent", "workflow"], draw: outputsTab },
];

/** @param {Session} s */
async function showDetails(s) {
  /** @type {Verified} */
  const chain = await get(at`/sessions/${s.session}/verify`);
  const { input_tokens, output_tokens, cache_read_tokens, estimated } = s.usage;
  dialog(`Session ${s.session}`, h("div.inside",
    chain.ok ? notice("good", `The chain is sound: ${count(chain.events, "event")} in ${count(chain.commits, "commit")}.`) : notice("bad", `Event ${chain.faults[0].seq}: ${chain.faults[0].message}`),
    facts([
      ["Model", s.model], ["Mode", s.mode], ["Pool", s.pool], ["Host", s.host], ["Workspace", s.portable ? "portable" : s.workspace], ["Started", ago(s.created)],
      ["Tokens", `${number(input_tokens)} in${cache_read_tokens ? ` (${number(cache_read_tokens)} from the cache)` : ""}, ${number(output_tokens)} out${estimated ? ", estimated" : ""}`],
      ["Labels", Object.entries(s.labels ?? {}).map((pair) => pair.join("=")).join(", ")],
    ])));
}

/** @param {Session} s @param {boolean} stranded whether its pool has no runner */
function heading(s, stranded) {
  const underWay = s.status === "running" || !!s.approvals;
  const resumable = stranded ? s.pool?.startsWith("~") : s.kind === "agent" && !underWay && s.status !== "completed";
  const command = (/** @type {string} */ verb) => () => post(at`/sessions/${s.session}/${verb}`);
  const why = stranded && (resumable ? `The terminal that ran this session has gone. Resume hands it to pool ${server.pool}.` : `Pool ${s.pool} has no runner. Start one with spool runner --pool ${s.pool}.`);
  return [
    h("div.top",
      h("div.what",
        h("p.crumbs", h("a", { href: "#/sessions" }, "Sessions"), s.parent && [" / ", h("a", { href: sessionLink(s.parent, "agents") }, s.parent)], " / ", h("code", s.session)),
        h("h1", { title: s.title }, line(s.label || s.title) || s.session)),
      h("div.actions",
        !server.read_only && !s.erased && [
          resumable && action("button.primary", "Resume", command("resume")),
          underWay && s.kind !== "source" && action("button", [icon("stop"), "Cancel"], command("cancel")),
          s.kind === "agent" && h("button", { onclick: () => fork(s.session, {}, "its end") }, icon("fork"), "Fork"),
        ],
        action("button", [icon("shield"), "Details"], () => showDetails(s)))),
    h("p.vitals", badge(statusOf(s)),
      s.model && h("span.wide", line(s.model.replace(/^recorded\/.*\//, "recorded/"), 60)),
      s.kind !== "source" && [h("span", s.kind === "workflow" ? count(s.agents ?? 0, "agent") : count(s.turns, "turn")), h("span", `${brief(s.usage.input_tokens + s.usage.output_tokens)} tokens`)],
      !!s.cost_usd && h("span", dollars(s.cost_usd)),
      s.kind === "agent" && !!s.context_window && h("span.load.wide", meter(s.context_tokens, s.context_window, "Context in use"), `${brief(s.context_tokens)} of ${brief(s.context_window)}`),
      s.fork && h("span", "fork of ", h("a", { href: eventLink(s.fork.session, s.fork.seq) }, s.fork.session))),
    s.damage && notice("bad", `The log is sound up to event ${s.events} only: ${s.damage}`),
    s.status === "running" && (s.waits_because || why) && notice("warn", s.waits_because || why),
  ];
}

/** @type {Page} */
export function sessionPage({ path: [, id, name = ""], query }, signal) {
  const page = h("div.session", loading());
  const header = h("header");
  /** @type {(() => unknown)[]} */
  const listeners = [];
  /** @type {View | undefined} */
  let view;
  let stranded = false;

  /** @param {Session} session */
  function open(session) {
    view = { session, query, signal, changed: (back) => void listeners.push(back) };
    const offered = tabs.filter((tab) => tab.kinds.includes(session.kind));
    const shown = offered.find((tab) => tab.name === name);
    bind("Session", signal, offered.map((tab, i) => [[String(i + 1)], tab.title, () => (location.hash = sessionLink(id, tab.name))]));
    const links = offered.map((tab) => h("a", { href: sessionLink(id, tab.name), "aria-current": tab === shown && "page" }, tab.title));
    const absent = session.erased ? empty("cross", "This session was erased", "Only its tombstone is left.") : empty("search", "This session has no such tab");
    fill(page, header, h("nav.tabs", { "aria-label": "Views of the session" }, links), shown?.draw(view) ?? absent);
  }

  /** @type {() => Promise<void>} */
  const refresh = serial(async () => {
    try {
      /** @type {Session} */
      const session = await get(at`/sessions/${id}`, {}, signal);
      const quiet = session.status === "running" && Date.now() - Date.parse(session.updated) > 5000;
      stranded = quiet && !(/** @type {Fleet} */ (await get("/fleet", {}, signal)).runners.some((r) => r.pool === session.pool));
      if (view) {
        view.session = session;
        for (const back of listeners) back();
      } else open(session);
      redraw(header, [{ ...session, updated: "", events: 0 }, stranded], () => heading(session, stranded));
    } catch (error) {
      if (!view && !signal.aborted) fill(page, failed(error, refresh));
    }
  }, signal, 200);
  watch(signal, (changed) => (!changed || changed.session === id || changed.parent) && refresh());
  every(6000, signal, () => (!view || view.session.status === "running") && refresh());
  return page;
}

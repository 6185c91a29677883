// What a session and its children have published, by version.
import { at, get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes, count } from "../lib/format.js";
import { search, sessionLink } from "../lib/route.js";
import { action, download } from "../ui/feedback.js";
import { icon } from "../ui/icon.js";
import { load } from "../ui/load.js";
import { markdown } from "../ui/markdown.js";
import { ago, empty, notice, tone } from "../ui/parts.js";
import { code, folded } from "../ui/text.js";

/** @param {Output} output */
function content({ name, content }) {
  return /\.(?!md$|markdown$)\w{1,5}$/i.test(name) || /^\s*[[{]/.test(content) ? code(content, 200) : h("div.card", folded(content, 300, markdown));
}

/** @param {string} id @param {Output[]} outputs @param {URLSearchParams} query */
function draw(id, outputs, query) {
  const current = outputs.filter((output) => output.current);
  const latest = current.find((output) => output.name === query.get("name")) ?? current[0];
  const versions = outputs.filter((output) => output.name === latest.name);
  const shown = versions[Number(query.get("version")) - 1] ?? latest;
  const earlier = versions[shown.version - 2];
  const isNew = (/** @type {Point} */ point) => earlier && !earlier.points_of_attention?.some((old) => old.label === point.label);
  const entry = (/** @type {Output} */ o) =>
    h("a", { href: sessionLink(id, "outputs", { name: o.name }), "aria-current": o === latest && "true" }, icon("output"),
      h("span.what", h("span.title", o.name), h("small", count(o.version, "version"), o.points_of_attention && `, ${count(o.points_of_attention.length, "point")} of attention`)));
  const version = (/** @type {Output} */ o) => h("a", { href: sessionLink(id, "outputs", { name: o.name, version: o.version }), "aria-current": o === shown && "true" }, `v${o.version}`);
  const save = () => download(at`/sessions/${id}/outputs/content` + search({ name: shown.name, version: shown.version }), shown.name);
  return h("div.split", h("nav.choices", { "aria-label": "Outputs" }, current.map(entry)),
    h("section.stack",
      h("div.top", h("h2", shown.name), h("div.actions", h("nav.segments", { "aria-label": "Versions" }, versions.map(version)),
        action("button", [icon("download"), "Download"], save))),
      h("p.vitals", h("span", shown.current ? "The current version" : "An earlier version"), h("span", bytes(shown.bytes)), ago(shown.time),
        h("span", "by ", h("a", { href: sessionLink(shown.session) }, shown.agent || shown.session))),
      shown.points_of_attention?.map((point) => notice(tone(point.severity), h("strong", point.label), " ", h("span.tag", point.severity), isNew(point) && [" ", h("span.tag.new", "new")], h("p", point.detail))),
      content(shown)));
}

/** @param {import("./page.js").View} view */
export function outputsTab(view) {
  const id = view.session.session;
  const page = h("div.page");
  const none = () => empty("output", "Nothing has been published", h("p", "What an agent hands over with ", h("code", "publish_output"), " shows here, with its versions and points of attention."));
  const show = (/** @type {{outputs: Output[]}} */ { outputs }) => (outputs.length ? draw(id, outputs, view.query) : none());
  view.changed(load(page, view.signal, () => get(at`/sessions/${id}/outputs`, {}, view.signal), show, 1000));
  return page;
}

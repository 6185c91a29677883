// The size of the context at each request, with compactions marked.
import { h, svg } from "../lib/dom.js";
import { brief } from "../lib/format.js";

/** The plot is stretched to fit, so these are only its units. */
const [width, height] = [1000, 100];

/** @param {Sent[]} requests @param {Pass[]} passes @param {(n: number) => void} choose */
export function plot(requests, passes, choose) {
  const largest = [...requests.map((r) => r.tokens), ...passes.map((pass) => pass.tokens_before)].reduce((a, b) => Math.max(a, b), 1);
  const threshold = requests.at(-1)?.threshold ?? 0;
  // A window far above the data would flatten it.
  const limit = threshold <= largest * 2.5 ? threshold : 0;
  const top = Math.max(largest, limit) * 1.1;
  const across = (/** @type {number} */ n) => (requests.length > 1 ? (n - 1) / (requests.length - 1) : 0.5);
  const up = (/** @type {number} */ tokens) => tokens / top;
  const point = (/** @type {number} */ n, /** @type {number} */ tokens) => `${(across(n) * width).toFixed(1)},${((1 - up(tokens)) * height).toFixed(1)}`;
  const percent = (/** @type {number} */ share) => `${share * 100}%`;

  const next = (/** @type {Pass} */ pass) => requests.find((r) => r.seq > pass.seq)?.n ?? requests.length;
  const before = new Map(passes.map((pass) => [next(pass), pass]));
  const points = requests.flatMap((r) => [before.has(r.n) && point(r.n, before.get(r.n)?.tokens_before ?? 0), point(r.n, r.tokens)].filter(Boolean)).join(" ");
  const drawing = svg("svg", { viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "none", "aria-hidden": "true" },
    svg("polygon", { points: `${point(1, 0)} ${points} ${point(requests.length, 0)}` }), svg("polyline", { points }));

  const unit = 10 ** Math.floor(Math.log10(top / 2));
  const gap = [1, 2, 5, 10].map((each) => each * unit).find((each) => top / each <= 5) ?? unit;
  const grid = Array.from({ length: Math.ceil(top / gap) }, (_, i) => h("div.rule", { style: { bottom: percent(up(i * gap)) } }, h("span", brief(i * gap))));
  const marks = [...before].map(([n, pass]) =>
    h("span.pass", { title: `Compaction ${pass.n}: ${brief(pass.tokens_before)} to ${brief(pass.tokens_after)} tokens`, style: { left: percent(across(n)), bottom: percent(up(pass.tokens_before)) } }));
  const spot = h("i");
  const cursor = h("div.cursor", spot);
  const element = h("div.plot", { role: "img", "aria-label": `The context's size over ${requests.length} requests, with ${passes.length} compactions` },
    grid, drawing, limit > 0 && h("div.rule.limit", { style: { bottom: percent(up(limit)) } }, h("span.wide", `compacts above ${brief(limit)}`)), marks, cursor);
  const pick = (/** @type {PointerEvent} */ event) => {
    const box = element.getBoundingClientRect();
    if (event.buttons === 1) choose(Math.round(((event.clientX - box.left) / box.width) * (requests.length - 1)) + 1);
  };
  element.addEventListener("pointerdown", pick);
  element.addEventListener("pointermove", pick);
  return {
    element,
    /** @param {Sent} request */
    mark(request) {
      cursor.style.left = percent(across(request.n));
      spot.style.bottom = percent(up(request.tokens));
    },
  };
}

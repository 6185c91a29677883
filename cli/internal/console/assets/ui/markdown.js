// The Markdown that models write. The server parses it, and this builds the elements that the server describes.
import { request } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { serial } from "../lib/pace.js";

/** How many parsed texts are kept, so that a row which is drawn again does not wait for the server. */
const kept = 200;

/** @type {Map<string, Prose[]>} */
const parsed = new Map();
/** The boxes that wait for their text to be parsed. @type {Map<HTMLElement, string>} */
const waiting = new Map();

/** @param {Prose} element @returns {Child} */
function build({ tag, text, href, start, children = [] }) {
  if (!tag) return text;
  if (href) return h("a", { href, title: href, target: "_blank", rel: "noopener noreferrer" }, children.length ? children.map(build) : (text ?? href));
  return h(tag, { start }, text, children.map(build));
}

/** A text that the server does not parse is shown as it is written. @param {HTMLElement} box @param {string} text */
async function parse(box, text) {
  try {
    /** @type {{elements: Prose[]}} */
    const { elements } = await (await request("/markdown", { method: "POST", body: JSON.stringify({ text }) })).json();
    parsed.set(text, elements);
    for (const old of [...parsed.keys()].slice(0, -kept)) parsed.delete(old);
    fill(box, elements.map(build));
  } catch {
    fill(box, h("p", text));
  }
}

// A reply that streams gets a new box for each piece. Only the box that is in the page when its turn comes is parsed.
const parseWaiting = serial(async () => {
  const boxes = [...waiting].filter(([box]) => box.isConnected);
  waiting.clear();
  await Promise.all(boxes.map(([box, text]) => parse(box, text)));
}, new AbortController().signal, 50);

/** @param {string} text */
export function markdown(text) {
  const known = parsed.get(text);
  if (known) return h("div.prose", known.map(build));
  // Meanwhile the box shows the text's last parsed start, so that a reply which streams does not flicker.
  const start = [...parsed].findLast(([earlier]) => text.startsWith(earlier));
  const box = h("div.prose", start ? start[1].map(build) : h("p", text));
  waiting.set(box, text);
  setTimeout(parseWaiting); // by then the caller has put the box in the page
  return box;
}

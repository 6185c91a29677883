// Builds elements. Every string becomes a text node, so nothing that a user, a model or a tool wrote is parsed as HTML.

/** Control characters, and those that reorder text: either could make a command read as another. */
const hidden = /[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]|\r(?!\n|$)/g; // eslint-disable-line no-control-regex

/** @param {string} text */
const spelledOut = (text) =>
  text.replace(hidden, (c) => (c < " " ? String.fromCharCode(0x2400 + c.charCodeAt(0)) : `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`));

/** @param {Element} parent @param {Child} child */
function append(parent, child) {
  if (Array.isArray(child)) for (const each of child) append(parent, each);
  else if (child instanceof Node) parent.append(child);
  else if (child || child === 0) parent.append(spelledOut(String(child)));
}

/**
 * @template {HTMLElement | SVGElement} E
 * @param {E} element @param {string[]} classes @param {(Child | Attributes)[]} parts
 */
function build(element, classes, parts) {
  if (classes.length) element.setAttribute("class", classes.filter(Boolean).join(" "));
  for (const part of parts) {
    if (!part || typeof part !== "object" || part instanceof Node || Array.isArray(part)) {
      append(element, part);
      continue;
    }
    for (const [name, value] of Object.entries(part)) {
      if (value === undefined || value === null || value === false) continue;
      if (typeof value === "function") element.addEventListener(name.slice(2), /** @type {EventListener} */ (value));
      // The policy forbids style attributes, but not the object model.
      else if (typeof value === "object") for (const [key, each] of Object.entries(value)) element.style.setProperty(key, each);
      else element.setAttribute(name, value === true ? "" : String(value));
    }
  }
  return element;
}

/**
 * Makes an HTML element, as in `h("a.button", { href }, "Open")`. The selector is never made of outside text.
 * @template {string} S
 * @param {S} selector @param {...(Child | Attributes)} parts
 */
export function h(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  return /** @type {ElementOf<S>} */ (build(document.createElement(tag), classes, parts));
}

/** The same for SVG. @param {string} selector @param {...(Child | Attributes)} parts */
export function svg(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, parts);
}

/** Replaces what an element holds. @param {Element} parent @param {...Child} children */
export function fill(parent, ...children) {
  parent.replaceChildren();
  append(parent, children);
}

/** Gives an element these children, and leaves in place those that it has, with their focus and selection.
 * @param {Element} parent @param {Element[]} children */
export function arrange(parent, children) {
  const wanted = new Set(children);
  for (const old of [...parent.children]) if (!wanted.has(old)) old.remove();
  let next = parent.firstElementChild;
  for (const child of children) {
    if (child === next) next = child.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}

/** @type {WeakMap<Element, string>} */
const drawn = new WeakMap();

/** Fills an element only if the data has changed, so that a refresh does not take away focus or a selection.
 * @param {Element} parent @param {unknown} data @param {() => Child} draw */
export function redraw(parent, data, draw) {
  const key = JSON.stringify(data) ?? "";
  if (drawn.get(parent) === key) return;
  drawn.set(parent, key);
  const stops = () => [.../** @type {NodeListOf<HTMLElement>} */ (parent.querySelectorAll("a, button, summary"))];
  const focused = document.activeElement;
  const same = focused && parent.contains(focused) ? (focused.getAttribute("href") ?? undefined) : undefined;
  fill(parent, draw());
  if (same) stops().find((stop) => stop.getAttribute("href") === same)?.focus({ preventScroll: true });
}

// A list that keeps only the rows in view in the page. Rows have any height: each is guessed until it has been measured.
import { arrange, h } from "../lib/dom.js";

/** How far beyond the view rows are kept, in pixels. */
const margin = 500;

/** @template {object} T */
export class VirtualList {
  /** @type {T[]} */
  items = [];
  /** Whether the view keeps to the end as the list grows. */
  following = false;
  /** @type {WeakMap<T, number>} */
  #heights = new WeakMap();
  /** The top of each row, and then the end of the last. */
  #tops = new Float64Array(1);
  /** @type {Map<T, {element: HTMLElement, version: unknown}>} */
  #shown = new Map();
  /** The row that stays put when those before it change their height, and how far the view is past its top. */
  #anchor = { index: 0, past: 0 };
  /** Where the view was last left, which tells the user's scrolling from ours. */
  #left = 0;
  #window = h("div.window");
  #space = h("div.space", this.#window);
  #options;

  /**
   * @param {{label: string, guess(item: T): number, draw(item: T): HTMLElement, version(item: T): unknown, drawn(): void}} options
   *   A row is drawn again when its version changes. `drawn` is called after each layout.
   * @param {AbortSignal} signal
   */
  constructor(options, signal) {
    this.#options = options;
    this.element = h("div.virtual", { tabindex: 0, role: "region", "aria-label": options.label, onscroll: () => this.layout() }, this.#space);
    // Laying out in the observer's own turn would resize what it observes.
    const observer = new ResizeObserver(() => requestAnimationFrame(() => this.layout()));
    observer.observe(this.element);
    observer.observe(this.#window);
    signal.addEventListener("abort", () => observer.disconnect());
  }

  /** @param {T[]} items */
  show(items) {
    this.#notice();
    const held = items.indexOf(this.items[this.#anchor.index]);
    this.#anchor = held < 0 ? { index: 0, past: 0 } : { ...this.#anchor, index: held };
    this.items = items;
    this.#sum();
    this.#place();
  }

  /** Brings a row into view, with as little movement as will do. @param {number} index */
  reveal(index) {
    this.#notice();
    const { scrollTop, clientHeight } = this.element;
    const [top, bottom] = [this.#tops[index], this.#tops[index + 1]];
    this.following = false;
    if (!this.#shown.has(this.items[index])) this.#anchor = { index, past: -clientHeight / 5 };
    else if (top < scrollTop) this.#anchor = { index, past: 0 };
    else if (bottom > scrollTop + clientHeight) this.#anchor = { index, past: Math.min(0, bottom - top - clientHeight + 8) };
    this.#place();
  }

  follow() {
    this.#notice();
    this.following = true;
    this.#place();
  }

  layout() {
    this.#notice();
    this.#place();
  }

  /** The indexes of the first and the last row in view. */
  get range() {
    return [this.#indexAt(this.element.scrollTop), this.#indexAt(this.element.scrollTop + this.element.clientHeight)];
  }

  /** The rows that are in the page. */
  get shown() {
    return [...this.#shown].map(([item, { element }]) => ({ item, element }));
  }

  /** Takes account of any scrolling by the user. */
  #notice() {
    const { scrollTop, scrollHeight, clientHeight } = this.element;
    if (scrollTop === this.#left || !clientHeight) return;
    this.following = scrollTop + clientHeight >= scrollHeight - 4;
    // A row that has been measured makes the better anchor: those that come in above it are still guesses.
    let index = this.#indexAt(scrollTop);
    const known = this.items.indexOf(this.#shown.keys().next().value ?? this.items[index], index);
    if (known > index && this.#tops[known] < scrollTop + clientHeight && scrollTop > 0) index = known;
    this.#anchor = { index, past: scrollTop - this.#tops[index] };
    this.#left = scrollTop;
  }

  #place() {
    const height = this.element.clientHeight;
    if (!height) return;
    // Measuring changes which rows are in view, which seldom takes more than two rounds to settle.
    for (let round = 0, changed = true; changed && round < 8; round++) {
      const top = this.#wanted(height);
      changed = this.#mount(this.#indexAt(top - margin), this.#indexAt(top + height + margin));
    }
    const top = this.#wanted(height);
    if (Math.abs(this.element.scrollTop - top) >= 1) this.element.scrollTop = top;
    this.#left = this.element.scrollTop;
    if (this.following) this.#anchor = { index: this.#indexAt(top), past: top - this.#tops[this.#indexAt(top)] };
    this.#options.drawn();
  }

  /** @param {number} height of the view */
  #wanted(height) {
    const end = Math.max(0, this.#tops[this.items.length] - height);
    return this.following ? end : Math.max(0, Math.min(end, this.#tops[this.#anchor.index] + this.#anchor.past));
  }

  /** Puts these rows in the page, and reports whether any had another height than was thought. @param {number} first @param {number} last */
  #mount(first, last) {
    const before = this.#shown;
    this.#shown = new Map();
    for (const item of this.items.slice(first, last + 1)) {
      const old = before.get(item);
      const version = this.#options.version(item);
      this.#shown.set(item, old && old.version === version ? old : { element: this.#options.draw(item), version });
    }
    const focused = this.#window.contains(document.activeElement);
    arrange(this.#window, [...this.#shown.values()].map((row) => row.element));
    if (focused && !this.#window.contains(document.activeElement)) this.element.focus({ preventScroll: true });
    let changed = false;
    for (const [item, { element }] of this.#shown) {
      const height = element.offsetHeight;
      changed ||= height !== this.#heights.get(item);
      this.#heights.set(item, height);
    }
    if (changed) this.#sum();
    this.#window.style.top = `${this.#tops[first]}px`;
    return changed;
  }

  #sum() {
    const tops = new Float64Array(this.items.length + 1);
    this.items.forEach((item, i) => (tops[i + 1] = tops[i] + (this.#heights.get(item) ?? this.#options.guess(item))));
    this.#tops = tops;
    this.#space.style.height = `${tops[this.items.length]}px`;
  }

  /** @param {number} y */
  #indexAt(y) {
    let [low, high] = [0, this.items.length - 1];
    while (low < high) {
      const middle = (low + high + 1) >> 1;
      if (this.#tops[middle] <= y) low = middle;
      else high = middle - 1;
    }
    return low;
  }
}

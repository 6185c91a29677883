// A part of a page that is drawn from an answer of the API.
import { fill, redraw } from "../lib/dom.js";
import { serial } from "../lib/pace.js";
import { failed, loading } from "./parts.js";

/**
 * Fills an element now, and returns the function that does it again. What is on show stays through a failed refresh.
 * @template T
 * @param {HTMLElement} element @param {AbortSignal} signal @param {() => Promise<T>} ask @param {(answer: T) => Child} draw @param {number} rest between refreshes, in ms
 */
export function load(element, signal, ask, draw, rest = 300) {
  let drawn = false;
  /** @type {() => Promise<void>} */
  const refresh = serial(async () => {
    try {
      const answer = await ask();
      redraw(element, answer, () => draw(answer));
      drawn = true;
    } catch (error) {
      if (!drawn && !signal.aborted) fill(element, failed(error, refresh));
    }
  }, signal, rest);
  fill(element, loading());
  refresh();
  return refresh;
}

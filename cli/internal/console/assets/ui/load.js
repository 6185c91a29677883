// Parts of a page that are drawn from answers of the API.
import { isDefinite } from "../lib/api.js";
import { fill, h, redraw } from "../lib/dom.js";
import { serial } from "../lib/pace.js";
import { failed, loading, messageOf, notice } from "./parts.js";

/** How long after a request that got no proper answer it is made again, in ms. */
const retryAfter = 3000;

/**
 * Returns a function that runs `update`, which draws into the element. If that fails, what is on show stays, marked as out of date.
 * @param {HTMLElement} element @param {AbortSignal} signal @param {() => Promise<unknown>} update @param {number} rest between refreshes, in ms
 */
export function refresher(element, signal, update, rest) {
  const warning = h("div.outdated", { role: "alert" });
  let drawn = false;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  let retry;
  /** @type {() => Promise<void>} */
  const refresh = serial(async () => {
    clearTimeout(retry);
    try {
      await update();
      warning.remove();
      drawn = true;
    } catch (error) {
      if (signal.aborted) return;
      const message = messageOf(error);
      redraw(warning, message, () => notice("bad", h("strong", "This is out of date."), ` ${message}`));
      if (!drawn) fill(element, failed(error, refresh));
      else if (!warning.isConnected) element.prepend(warning);
      if (!isDefinite(error)) retry = setTimeout(refresh, retryAfter);
    }
  }, signal, rest);
  fill(element, loading());
  return refresh;
}

/**
 * Fills an element now, and returns the function that does it again.
 * @template T
 * @param {HTMLElement} element @param {AbortSignal} signal @param {() => Promise<T>} ask @param {(answer: T) => Child} draw @param {number} rest between refreshes, in ms
 */
export function load(element, signal, ask, draw, rest = 300) {
  const update = async () => {
    const answer = await ask();
    redraw(element, answer, () => draw(answer));
  };
  const refresh = refresher(element, signal, update, rest);
  refresh();
  return refresh;
}

// Requests that change something. Each has an idempotency key, so that trying again after a lost answer does it once.
import { isDefinite, request } from "../lib/api.js";
import { tabValue } from "../lib/stored.js";
import { toast } from "./feedback.js";
import { messageOf } from "./parts.js";

/** @typedef {{body: Record<string, unknown>, occasion?: unknown, key: string}} Attempt */

/** The last request to a path, if it is not known whether the server has done it. @param {string} path @returns {Attempt | undefined} */
export function unanswered(path) {
  const kept = tabValue(`unanswered.${path}`).get();
  return kept ? JSON.parse(kept) : undefined;
}

// crypto.randomUUID is missing on a page that is neither local nor HTTPS.
const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/**
 * Sends a request. One that repeats an unanswered request has that one's key.
 * @template T
 * @param {string} path @param {Record<string, unknown>} body
 * @param {unknown} [occasion] tells apart requests that look the same, such as the cancels of two runs
 * @returns {Promise<T>}
 */
export async function post(path, body = {}, occasion) {
  const last = unanswered(path);
  const repeats = last && JSON.stringify([last.body, last.occasion]) === JSON.stringify([body, occasion]);
  const key = repeats ? last.key : newKey();
  const kept = tabValue(`unanswered.${path}`);
  kept.set(JSON.stringify({ body, occasion, key }));
  try {
    const response = await request(path, { method: "POST", body: JSON.stringify({ ...body, idempotency_key: key }) });
    const answer = await response.json();
    kept.set("");
    if (response.headers.has("Idempotent-Replayed")) toast("That had already arrived, so it was not done again.");
    return answer;
  } catch (error) {
    if (!isDefinite(error)) throw new Error(`${messageOf(error).replace(/\.$/, "")}. It is safe to try again: nothing is done twice.`, { cause: error });
    kept.set("");
    throw error;
  }
}

// Calls to the HTTP API, and its streams.
import { sleep } from "./pace.js";
import { search } from "./route.js";
import { token } from "./token.js";

export class Refusal extends Error {
  /** @param {Failure} failure @param {number} status */
  constructor(failure, status) {
    super(failure.message);
    this.code = failure.code;
    this.status = status;
  }
}

/** Reports whether the server has turned a request down. After any other failure it may have done it, and may do better next time.
 * @param {unknown} error */
export const isDefinite = (error) => error instanceof Refusal && error.status < 500;

/** A path under /v1, with each value in it escaped. @param {TemplateStringsArray} parts @param {...(string | number)} values */
export const at = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

/** @param {string} path @param {RequestInit} init */
export async function request(path, init = {}) {
  const response = await fetch(`v1${path}`, { ...init, headers: { Authorization: `Bearer ${encodeURI(token.get())}` } }).catch((error) => {
    throw init.signal?.aborted ? error : new Error("The server does not answer. Check that spool serve is running.");
  });
  if (response.ok) return response;
  if (response.status === 401) dispatchEvent(new Event("unauthorized"));
  const body = await response.json().catch(() => undefined);
  throw new Refusal(body?.error ?? { code: "failed", message: `The server answered with status ${response.status}.` }, response.status);
}

/** @template T @param {string} path @param {Query} query @param {AbortSignal} [signal] @returns {Promise<T>} */
export const get = async (path, query = {}, signal) => (await request(path + search(query), { signal })).json();

/** @param {string} path @param {AbortSignal} signal @param {(frame: Frame) => void} take */
async function read(path, signal, take) {
  const reader = (await request(path, { signal })).body?.pipeThrough(new TextDecoderStream()).getReader();
  take({ name: "open", data: {} });
  for (let rest = ""; reader; ) {
    const { value } = await reader.read();
    if (value === undefined) return;
    const frames = (rest + value).split("\n\n");
    rest = frames.pop() ?? "";
    for (const frame of frames) {
      const found = /(?:^|\n)event: (\w+)\ndata: (.*)/s.exec(frame);
      if (found) take(/** @type {Frame} */ ({ name: found[1], data: JSON.parse(found[2]) }));
    }
  }
}

/**
 * Reads a stream until the signal aborts, and connects again whenever it breaks. Each connection starts with a frame "open".
 * A tab out of view lets go, since a browser has only six connections for all the tabs of a server.
 * @param {() => string} path @param {AbortSignal} signal @param {(frame: Frame) => void} take @param {() => void} [lost]
 */
export async function follow(path, signal, take, lost) {
  while (!signal.aborted) {
    const turn = new AbortController();
    document.addEventListener("visibilitychange", () => turn.abort(), { signal: turn.signal });
    const either = AbortSignal.any([signal, turn.signal]);
    if (!document.hidden) await read(path(), either, take).catch(() => undefined);
    if (!document.hidden && !either.aborted) lost?.();
    await sleep(1500, either);
    turn.abort();
  }
}
